package main

// values is what users may set: see config.cue.
values: #Config

timoni: {
	apiVersion: "v1alpha1"
	instance: #App & {
		config:    values
		name:      string @tag(name)
		namespace: string @tag(namespace)
		version:   string @tag(mv, var=moduleVersion)
	}
	apply: app: [for object in instance.objects {object}]
}
