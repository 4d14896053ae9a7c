// The definitions that timoni puts in scope of a module's own package.

#Timoni: {
	apiVersion: "v1alpha1"
	instance: {...}
	apply: [string]: [...]
	healthChecks?: [string]: #HealthCheck
	kubeMinorVersion?: int
}

#HealthCheck: {
	#object: {...}
	group!:      string
	kind?:       string
	inProgress?: bool
	failed?:     bool
	current!:    bool
	...
}

#HealthCheckForCondition: #HealthCheck & {
	// What is read must be open: a field missing from a closed struct is an error.
	#object: {
		metadata?: {...}
		status?: {conditions?: [...{...}], ...}
		...
	}
	conditionType:       *"Ready" | string
	failedConditionType: *"Stalled" | string

	// The conditions that are true of the current generation.
	let holding = [
		for condition in #object.status.conditions
		if condition.status == "True"
		let observed = [for key, value in condition if key == "observedGeneration" {value}]
		if len([for generation in observed if generation != #object.metadata.generation {generation}]) == 0 {
			condition.type
		},
	]

	inProgress: #object.status.observedGeneration != #object.metadata.generation
	failed: len([for name in holding if name == failedConditionType {name}]) > 0
	current: len([for name in holding if name == conditionType {name}]) > 0
}
