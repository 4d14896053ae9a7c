// Package apps generates small applications in bulk, for tests and the benchmark.
package apps

import (
	"cmp"
	"fmt"
	"strings"
)

// ObjectsPerApp counts an application's ServiceAccount, ConfigMap, Secret,
// Service and Deployment.
const ObjectsPerApp = 5

// Image is what every Deployment runs unless told otherwise.
const Image = "registry.example/app:1"

// Set describes applications that differ only in their names. Their objects
// name no namespace.
type Set struct {
	Count int
	// FirstImage replaces Image in the first Deployment alone.
	FirstImage string
	// NoPods scales every Deployment to zero.
	NoPods bool
}

// Name is the name of all five objects of application i, counted from zero.
func Name(i int) string { return fmt.Sprintf("app-%d", i) }

// YAML is the whole set as one stream of documents.
func (s Set) YAML() string {
	replicas := 1
	if s.NoPods {
		replicas = 0
	}
	var b strings.Builder
	image := cmp.Or(s.FirstImage, Image)
	for i := range s.Count {
		fmt.Fprintf(&b, application, Name(i), image, replicas)
		image = Image
	}
	return b.String()
}

const application = `---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: %[1]s
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: %[1]s
data:
  LOG_LEVEL: info
---
apiVersion: v1
kind: Secret
metadata:
  name: %[1]s
stringData:
  API_TOKEN: token-of-%[1]s
---
apiVersion: v1
kind: Service
metadata:
  name: %[1]s
spec:
  selector: {app: %[1]s}
  ports:
  - {name: http, port: 80, protocol: TCP, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: %[1]s
spec:
  replicas: %[3]d
  selector:
    matchLabels: {app: %[1]s}
  template:
    metadata:
      labels: {app: %[1]s}
    spec:
      serviceAccountName: %[1]s
      containers:
      - name: app
        image: %[2]q
        ports:
        - {name: http, containerPort: 8080, protocol: TCP}
        envFrom:
        - configMapRef: {name: %[1]s}
        - secretRef: {name: %[1]s}
        readinessProbe:
          httpGet: {path: /ready, port: http}
`
