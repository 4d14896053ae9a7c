package main

import (
	"crypto/sha256"
	"encoding/hex"
)

// #App is nine objects: those below, and the four of storage.cue.
#App: {
	config:    #Config
	name:      string
	namespace: string
	version:   string

	let Name = name
	let Namespace = namespace
	let podLabels = {"app.kubernetes.io/name": Name}

	let nginxConfig = """
		server {
			listen 8080;
			location /        { return 200 "\(config.greeting)\\n"; }
			location /healthz { return 200; }
			location /media/  { root /srv; }
			location /data/   { root /srv; }
		}
		server {
			listen 8081;
			location / { stub_status; }
		}

		"""

	objects: [string]: {
		metadata: {
			name:      *Name | string
			namespace: Namespace
			labels: {podLabels, "app.kubernetes.io/version": version}
		}
		...
	}

	objects: configMap: {
		apiVersion: "v1"
		kind:       "ConfigMap"
		data: "default.conf": nginxConfig
	}

	for use in ["data", "media"] {
		let storage = #Storage & {
			claimName:      "\(config.claim)-\(use)"
			claimNamespace: Namespace
			size:           config.storage.size
			directory:         config.storage.path
		}
		objects: "\(use)Volume": storage.volume
		objects: "\(use)Claim":  storage.claim
	}

	objects: deployment: {
		apiVersion: "apps/v1"
		kind:       "Deployment"
		spec: {
			replicas: config.replicas
			selector: matchLabels: podLabels
			template: {
				metadata: labels: podLabels
				// A new configuration rolls the pods.
				metadata: annotations: "checksum/config": hex.Encode(sha256.Sum256(nginxConfig))
				spec: containers: [{
					name:  "app"
					image: config.image
					ports: [{name: "http", containerPort: 8080}, {name: "status", containerPort: 8081}]
					readinessProbe: {httpGet: {path: "/healthz", port: "http"}, periodSeconds: 2}
					resources: requests: {cpu: "10m", memory: "32Mi"}
					volumeMounts: [
						{name: "config", mountPath: "/etc/nginx/conf.d"},
						{name: "data", mountPath: "/srv/data"},
						{name: "media", mountPath: "/srv/media"},
					]
				}]
				spec: volumes: [
					{name: "config", configMap: name: Name},
					{name: "data", persistentVolumeClaim: claimName: "\(config.claim)-data"},
					{name: "media", persistentVolumeClaim: claimName: "\(config.claim)-media"},
				]
			}
		}
	}

	objects: service: {
		apiVersion: "v1"
		kind:       "Service"
		spec: selector: podLabels
		spec: ports: [{name: "http", port: 80, targetPort: "http"}]
	}

	objects: statusService: {
		apiVersion: "v1"
		kind:       "Service"
		metadata: name: "\(Name)-status"
		spec: selector: podLabels
		spec: ports: [{name: "status", port: 8081, targetPort: "status"}]
	}

	objects: ingress: {
		apiVersion: "networking.k8s.io/v1"
		kind:       "Ingress"
		spec: rules: [{
			host: config.host
			http: paths: [{
				path:     "/"
				pathType: "Prefix"
				backend: service: {name: Name, port: name: "http"}
			}]
		}]
	}
}
