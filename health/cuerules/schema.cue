// #HealthCheck judges the objects of one kind, or of a whole group.
#HealthCheck: {
	// The core group is "".
	group!: string
	kind?:  string

	// The live object. An expression on a field that it lacks is false.
	#object: {...}

	// The first of these that is true decides; with none, it is pending.
	paused?:     bool
	inProgress?: bool
	failed?:     bool
	current!:    bool

	message?: string
	...
}

// #HealthCheckForCondition goes by one condition for ready and one for failed.
#HealthCheckForCondition: #HealthCheck & {
	conditionType:       *"Ready" | string
	failedConditionType: *"Stalled" | string

	#object: {...}

	let generation = "\(#object.metadata.generation)"
	let listed = [if (#object.status.conditions & [...]) != _|_ {#object.status.conditions}, []][0]
	let holds = {
		for wanted in [conditionType, failedConditionType] {
			let same = [for c in listed if c.type != _|_ if c.type == wanted {c}]
			(wanted): [
				for i, c in same if i == len(same)-1 if c.status != _|_ {
					c.status == "True" && [if ("\(c.observedGeneration)" != generation) != _|_ {"\(c.observedGeneration)" == generation}, true][0]
				},
				false,
			][0]
		}
	}

	inProgress: "\(#object.status.observedGeneration)" =~ "^-?[0-9]+$" && "\(#object.status.observedGeneration)" != generation
	failed:     holds[failedConditionType]
	current:    holds[conditionType]
}
