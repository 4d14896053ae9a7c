package main

import (
	"example.com/checks"
	"example.com/shop/templates"
)

values: templates.#Config

timoni: {
	apiVersion: "v1alpha1"
	instance: templates.#Instance & {
		config: values
		config: {
			name:          string @tag(name)
			namespace:     string @tag(namespace)
			moduleVersion: string @tag(mv, var=moduleVersion)
			kubeVersion:   string @tag(kv, var=kubeVersion)
		}
	}
	apply: setup: [instance.secret]
	apply: app: [null, {apiVersion: "v1", kind: "List", items: [instance.app]}]

	healthChecks: checks.#Library
	healthChecks: till: #HealthCheckForCondition & {group: "shop.example.com", kind: "Till", conditionType: "Open"}
	healthChecks: shelf: #HealthCheck & {
		#object: {...}
		group:   "shop.example.com"
		kind:    "Shelf"
		current: #object.status.stocked >= instance.config.replicas
	}
}
