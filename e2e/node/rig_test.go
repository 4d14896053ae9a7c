//go:build node

package node

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/e2e/harness"
)

func TestRigSeesARealCrashAndItsLog(t *testing.T) {
	e := setup(t)
	e.Apply("test", `
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  containers:
  - {name: app, image: `+harness.RealImage+`, command: [sh, -c, "echo the answer is $((6 * 7)); exit 3"]}
`)
	e.AwaitField("pod/app", ".status.containerStatuses[0].state.terminated.exitCode", "3")
	log, err := e.Cluster.Client.CoreV1().Pods(e.Namespace).GetLogs("app", &corev1.PodLogOptions{}).DoRaw(t.Context())
	if err != nil || string(log) != "the answer is 42\n" {
		t.Errorf("log = %q, %v", log, err)
	}
}

func TestRigProbesOverTheNetwork(t *testing.T) {
	e := setup(t)
	e.Apply("test", `
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  containers:
  - name: app
    image: `+harness.RealImage+`
    command: [httpd, -f, -p, "8080"]
    readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
`)
	e.AwaitField("pod/app", ".status.containerStatuses[0].ready", "true")
}
