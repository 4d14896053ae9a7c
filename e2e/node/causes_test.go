//go:build node

package node

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"berth.dev/berth/e2e/harness"
	"berth.dev/berth/e2e/rig"
)

// app is a workload of one container, which runs a shell script.
type app struct {
	kind, image, script string
	// spec, pod and container are further fields, each with a comma after it.
	spec, pod, container string
	// beside holds further objects.
	beside string
}

func (a app) yaml() string {
	head := "apiVersion: apps/v1, kind: Deployment, spec: {selector: {matchLabels: {app: web}},"
	if a.kind == "Job" {
		head = "apiVersion: batch/v1, kind: Job, spec: {"
	}
	return fmt.Sprintf(`%s
---
{metadata: {name: web}, %s %s template: {metadata: {labels: {app: web}}, spec: {%s terminationGracePeriodSeconds: 0,
  containers: [{%s name: app, image: %q, command: [sh, -c, %q]}]}}}}
`, a.beside, head, a.spec, a.pod, a.container, cmp.Or(a.image, harness.RealImage), cmp.Or(a.script, "exec sleep 3600"))
}

const (
	probe      = "readinessProbe: {exec: {command: [cat, /up]}, periodSeconds: 1, timeoutSeconds: 60},"
	secret     = "{apiVersion: v1, kind: Secret, metadata: {name: database}, stringData: {url: correct-horse-battery}}"
	fromSecret = "env: [{name: URL, valueFrom: {secretKeyRef: {name: %s, key: %s}}}],"
	claim      = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
	mountClaim = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],"
)

// fault is a deploy that does not come up. says is printed while berth waits,
// and logs, if set, in the report.
type fault struct {
	app

	given, input string
	says, logs   string
	// heals says that the cause never fails the run, which ends only by its timeout.
	heals bool
}

func faults() map[string]fault {
	return map[string]fault{
		"image pull": {app: app{image: "localhost/absent:1"}, says: `cannot pull image "localhost/absent:1": \w`},
		"image name": {app: app{image: "Not/An:Image:"}, says: "invalid image name"},
		"crash loop": {
			app:  app{script: "echo cannot reach $URL; exit 3", container: probe + fmt.Sprintf(fromSecret, "database", "url"), beside: secret},
			says: "container app exited with code 3", logs: `│ cannot reach \*\*\*`,
		},
		"crash after start": {app: app{script: "sleep 2; echo no licence; exit 4"}, says: "container app exited with code 4", logs: "│ no licence"},
		"init container": {
			app:  app{pod: "initContainers: [{name: migrate, image: " + harness.RealImage + `, command: [sh, -c, "echo no schema; exit 5"]}],`},
			says: "init container migrate exited with code 5", logs: "│ no schema",
		},
		"probe":     {app: app{container: probe}, says: "Readiness probe failed: .*/up", heals: true},
		"secret":    {app: app{container: fmt.Sprintf(fromSecret, "databse", "url")}, given: secret, says: `"databse" .*did you mean "database"`},
		"key":       {app: app{container: fmt.Sprintf(fromSecret, "database", "ulr"), beside: secret}, says: `key ulr .*did you mean "url"`},
		"configmap": {app: app{pod: "volumes: [{name: c, configMap: {name: settings}}],", container: "volumeMounts: [{name: c, mountPath: /c}],"}, says: `ConfigMap "settings" does not exist`},
		"account":   {app: app{pod: "serviceAccountName: robot,"}, says: `serviceaccount "robot" not found`},
		"no room":   {app: app{container: "resources: {requests: {cpu: 999}},"}, says: "Insufficient cpu", heals: true},
		"quota":     {given: "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: 0}}}", says: "cannot create pods: .*quota"},
		"pod security": {
			given: "{apiVersion: v1, kind: Namespace, metadata: {name: $NS, labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: privileged}}}",
			says:  "cannot create pods: violates PodSecurity",
		},
		"storage class": {app: app{pod: mountClaim, beside: fmt.Sprintf(claim, "golden")}, says: `StorageClass "golden" does not exist`, heals: true},
		"job": {
			app:  app{kind: "Job", script: "echo table exists; exit 3", spec: "backoffLimit: 0,", pod: "restartPolicy: Never,"},
			says: "container app exited with code 3", logs: "│ table exists",
		},
		"load balancer": {input: "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, ports: [{port: 80}]}}", says: "no address assigned", heals: true},
		"webhook": {
			given: `{apiVersion: v1, kind: Service, metadata: {name: hook}, spec: {selector: {app: hook}, ports: [{port: 443}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS}, webhooks: [{name: check.example.com,
  admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: $NS, name: hook}},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}, rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]}`,
			says: `(?s)failed calling webhook "check.example.com".*Service/hook:? +has no endpoints`,
		},
		"operator": {
			input: `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$NS.example.com}, spec: {group: $NS.example.com,
  scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, subresources: {status: {}},
    schema: {openAPIV3Schema: {type: object, properties: {status: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}]}}
---
{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: a}}`,
			says: "no controller has reported", heals: true,
		},
	}
}

const (
	// grace is short to save time.
	grace = "--grace=5s"
	// endlessSettling outlasts a busy kubelet, however late it notices a crash.
	endlessSettling = "--settle=1h"
)

// eventuallySays runs berth until it exits with code and prints pattern, since
// one run may fall between two of a container, or time out before it has looked.
func eventuallySays(e *rig.Env, code int, pattern string, args ...string) {
	e.Eventually(func() error {
		if result := e.Berth(args...); result.Code != code || !regexp.MustCompile(pattern).MatchString(result.Stdout) {
			return fmt.Errorf("want exit code %d and a match for %#q from %s", code, pattern, result)
		}
		return nil
	})
}

func TestCauseIsNamed(t *testing.T) {
	t.Parallel()
	for name, tt := range faults() {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			e.Apply("test", tt.given)
			run := e.Start("apply", "app", "-f", e.Write("app.yaml", cmp.Or(tt.input, tt.yaml())), grace, endlessSettling)
			run.AwaitOutput(tt.says)
			if tt.heals {
				run.Signal(syscall.SIGTERM)
				run.Wait().Exits(143)
				e.Berth("status", "app", "--grace=0s").Exits(4).Says(tt.says)
				return
			}
			run.Wait().Exits(3).Says(tt.logs).NeverSays("correct-horse")
			eventuallySays(e, 3, tt.says, "status", "app", grace, endlessSettling)
		})
	}
}

func TestFinalizerThatHoldsAnObjectIsNamed(t *testing.T) {
	e := setup(t)
	e.Write("app.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, finalizers: [example.com/keep]}}")
	e.Berth("apply", "app", "-f", "app.yaml").Exits(0)
	e.Delete("configmap/settings")
	eventuallySays(e, 4, "pending.*example.com/keep", "apply", "app", "-f", "app.yaml", "--timeout=5s")
	e.Berth("status", "app").Exits(4).Says("example.com/keep")
}

func TestSoundAppsThatLookOddPass(t *testing.T) {
	t.Parallel()
	const lateClass = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: example.com/none, volumeBindingMode: WaitForFirstConsumer}\n---\n"
	tests := map[string]struct {
		app

		says string
	}{
		"late-binding claim": {app{beside: lateClass + fmt.Sprintf(claim, "$NS")}, "binds at first use"},
		"zero TTL":           {app{kind: "Job", script: "true", spec: "ttlSecondsAfterFinished: 0,", pod: "restartPolicy: Never,"}, "completed"},
		"paused":             {app{spec: "paused: true,"}, "has not rolled out"},
		"slow starter": {app{
			container: `readinessProbe: {exec: {command: [sh, -c, "echo >> /tries; test $(wc -l < /tries) -gt 12"]}, periodSeconds: 1, timeoutSeconds: 60},`,
		}, "Readiness probe failed"},
		"restarts once": {app{
			script: "test -e /state/ran && exec sleep 3600; touch /state/ran; sleep 1; exit 1",
			pod:    "volumes: [{name: state, emptyDir: {}}],", container: "volumeMounts: [{name: state, mountPath: /state}],",
		}, "^app ready"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			e.Berth("apply", "app", "-f", e.Write("app.yaml", tt.yaml()), grace).Exits(0).Says(tt.says)
			e.Berth("status", "app", "--wait", grace).Exits(0)
		})
	}
}

func TestLogsAreFollowedAcrossRestarts(t *testing.T) {
	e := setup(t)
	counting := app{
		script: "echo x >> /state/runs; echo first; echo run $(wc -l < /state/runs) of $URL; sleep 3; exit 1", beside: secret,
		pod: "volumes: [{name: state, emptyDir: {}}],", container: "volumeMounts: [{name: state, mountPath: /state}]," + fmt.Sprintf(fromSecret, "database", "url"),
	}
	e.Berth("apply", "app", "-f", e.Write("app.yaml", counting.yaml()), "--wait=false").Exits(0)
	follow := e.Start("logs", "app", "--follow")
	follow.AwaitOutput(`(?s)run \d+ of \*\*\*.*run \d+ of \*\*\*`)
	follow.Signal(syscall.SIGINT)
	if out := follow.Wait().Exits(130).NeverSays("correct-horse").Stdout; strings.Count(out, "run 1 ") > 1 {
		t.Errorf("a line came twice:\n%s", out)
	}
	eventuallySays(e, 0, `^web-\S+/app run \d+ of \*\*\*\n$`, "logs", "app", "--tail=1")
}
