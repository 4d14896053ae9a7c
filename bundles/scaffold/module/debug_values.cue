@if(debug)

package main

// "berth mod vet --debug" uses these, to reach what the defaults leave out.
values: {
	replicas: 2
	env: LOG_LEVEL: "debug"
	resources: limits: memory: "128Mi"
}
