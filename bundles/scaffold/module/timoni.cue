package main

// Values from values.cue and from the user must fit the schema in config.cue.
values: #Config

timoni: {
	apiVersion: "v1alpha1"

	instance: #Instance & {
		config: values
		// The tool fills these in.
		release: {
			name:      string @tag(name)
			namespace: string @tag(namespace)
			version:   string @tag(mv, var=moduleVersion)
		}
	}

	// Each list is applied, and is ready, before the next begins.
	apply: app: [instance.deployment, instance.service]
}
