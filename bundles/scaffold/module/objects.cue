package main

#Instance: {
	config: #Config
	release: {name: string, namespace: string, version: string}

	let podLabels = {"app.kubernetes.io/name": release.name}
	let objectMetadata = {
		name:      release.name
		namespace: release.namespace
		labels: {podLabels, "app.kubernetes.io/version": release.version}
	}

	deployment: {
		apiVersion: "apps/v1"
		kind:       "Deployment"
		metadata:   objectMetadata
		spec: {
			replicas: config.replicas
			selector: matchLabels: podLabels
			template: metadata: labels: podLabels
			template: spec: containers: [{
				name:      "app"
				image:     config.image
				resources: config.resources
				ports: [{name: "http", containerPort: config.port}]
				readinessProbe: httpGet: {path: "/", port: "http"}
				securityContext: {
					runAsNonRoot:             true
					allowPrivilegeEscalation: false
					capabilities: drop: ["ALL"]
					seccompProfile: type: "RuntimeDefault"
				}
				if len(config.env) > 0 {
					env: [for key, text in config.env {name: key, value: text}]
				}
			}]
		}
	}

	service: {
		apiVersion: "v1"
		kind:       "Service"
		metadata:   objectMetadata
		spec: selector: podLabels
		spec: ports: [{name: "http", port: 80, targetPort: "http"}]
	}
}
