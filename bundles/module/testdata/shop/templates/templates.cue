package templates

import "strings"

#Config: {
	name!:          string
	namespace!:     string
	moduleVersion!: string
	kubeVersion!:   string

	replicas: *1 | int & >0
	share:    *2.0 | number
	policy:   *"Always" | "Never"
	image: {
		repository!: string
		tag!:        string
	}
	ports: [...{name!: string, number!: int}]
	probe?: null | {path!: string, seconds?: int}
	env: [string]: string
	env: MODE:     *"live" | string
	password: *"unset-at-first" | string & strings.MinRunes(12)
	licence:  *"" | string @secret()
	extra: {...}
}

#Secret: {
	#config:    #Config
	apiVersion: "v1"
	kind:       "Secret"
	metadata: {name: #config.name, namespace: #config.namespace}
	data: password:  '\(#config.password)'
	stringData: url: "db://\(strings.ToUpper(#config.password))" & !~"!"
}

#App: {
	#config:    #Config
	apiVersion: "shop.example.com/v1"
	kind:       "Till"
	metadata: {name: #config.name, namespace: #config.namespace}
	spec: {
		image:    "\(#config.image.repository):\(#config.image.tag)"
		replicas: #config.replicas
		share:    #config.share
		ports:    #config.ports
		env: [for key, value in #config.env {"\(key)=\(value)"}]
		versions: [#config.moduleVersion, #config.kubeVersion]
		extra: #config.extra & {limit?: int}
	}
}

#Instance: {
	config: #Config
	secret: #Secret & {#config: config}
	app: #App & {#config: config}
}
