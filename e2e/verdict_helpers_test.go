package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"berth.dev/berth/e2e/rig"
)

// probedWorkload is a Deployment, StatefulSet or DaemonSet whose pods have a
// readiness probe, and so need no time to settle. spec and podSpec are further
// fields, each with a comma after it.
func probedWorkload(kind, name, image, spec, podSpec string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: %s
metadata: {name: %s}
spec: {%[4]s selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}}, spec: {%[5]s
  containers: [{name: app, image: %[3]q, readinessProbe: {tcpSocket: {port: 80}}}]}}}
`, kind, name, image, spec, podSpec)
}

func oneOffJob(name, image, spec string) string {
	return fmt.Sprintf(`---
apiVersion: batch/v1
kind: Job
metadata: {name: %s}
spec: {%s backoffLimit: 0, template: {metadata: {labels: {app: %[1]s}}, spec: {restartPolicy: Never, containers: [{name: app, image: %[3]s}]}}}
`, name, spec, image)
}

func barePod(name, image, restartPolicy string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Pod
metadata: {name: %s, labels: {app: %[1]s}}
spec: {restartPolicy: %[3]s, containers: [{name: app, image: %[2]s, readinessProbe: {tcpSocket: {port: 80}}}]}
`, name, image, restartPolicy)
}

// installKind adds a custom kind that takes any spec and, if it reports, any status.
func installKind(e *rig.Env, group, kind string, reports bool) {
	plural := strings.ToLower(kind) + "s"
	status, subresources := "", ""
	if reports {
		status, subresources = ", status: {type: object, x-kubernetes-preserve-unknown-fields: true}", "status: {}"
	}
	e.Apply("test", fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s, annotations: {api-approved.kubernetes.io: "unapproved, for tests"}}
spec:
  group: %[2]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[1]s}
  versions:
  - {name: v1, served: true, storage: true, subresources: {%[5]s}, schema: {openAPIV3Schema: {type: object,
      properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true}%[4]s}}}}
`, plural, group, kind, status, subresources))
	e.List(plural+"."+group, "") // waits for discovery
}

// endlessGrace keeps a slow test from failing what it holds pending. A later --grace overrides it.
const endlessGrace = "--grace=1h"

// startApply applies manifests as the instance "app", in the background, with a report in JSON.
func startApply(e *rig.Env, manifests string, flags ...string) *rig.Process {
	return e.Start(append([]string{"apply", "app", "-f", e.Write("app.yaml", manifests), "-o", "json", endlessGrace}, flags...)...)
}

func applyAndReport(e *rig.Env, code int, manifests string, flags ...string) rig.Report {
	return startApply(e, manifests, flags...).Wait().Exits(code).Report()
}

func statusReport(e *rig.Env, code int, flags ...string) rig.Report {
	return e.Berth(append([]string{"status", "app", "-o", "json", endlessGrace}, flags...)...).Exits(code).Report()
}

// untilItsTimeout runs berth to its --timeout. A run that was too slow to print
// all the patterns by then is repeated with twice the time.
func untilItsTimeout(e *rig.Env, args []string, patterns ...string) rig.Result {
	for timeout := 2 * time.Second; ; timeout *= 2 {
		result := e.Berth(append(args, "--timeout="+timeout.String())...)
		missing := func(pattern string) bool { return !regexp.MustCompile(pattern).MatchString(result.Stderr) }
		if timeout > rig.Patience/2 || !slices.ContainsFunc(patterns, missing) {
			return result.Says(patterns...)
		}
	}
}

// awaitAge returns once an object's last write is older than age, by the rounded time in it.
func awaitAge(e *rig.Env, ref string, age time.Duration) {
	e.Eventually(func() error {
		for _, entry := range e.Get(ref).GetManagedFields() {
			if entry.Time != nil && time.Since(entry.Time.Time) <= age {
				return fmt.Errorf("%s has just been written by %s", ref, entry.Manager)
			}
		}
		return nil
	})
}

// wantVerdict matches a pattern against "STATE REASON: MESSAGE", followed by a
// line "KIND/NAME: MESSAGE" for each cause and then that cause's logs.
func wantVerdict(t *testing.T, report rig.Report, ref, pattern string) {
	t.Helper()
	obj := report.Object(ref)
	lines := []string{fmt.Sprintf("%s %s: %s", obj.State, obj.Reason, obj.Message)}
	for _, cause := range obj.Causes {
		lines = append(append(lines, fmt.Sprintf("%s/%s: %s", cause.Kind, cause.Name, cause.Message)), cause.Logs...)
	}
	if got := strings.Join(lines, "\n"); !regexp.MustCompile("(?s)^" + pattern).MatchString(got) {
		t.Errorf("%s does not match %q:\n%s", ref, pattern, got)
	}
}

// setContainer writes the status of a "manual" pod as a kubelet would. $NOW is the time.
func setContainer(e *rig.Env, pod string, ready bool, fields string) {
	condition := map[bool]string{true: "True", false: "False"}[ready]
	e.SetStatus(pod, strings.ReplaceAll(fmt.Sprintf(`{phase: Running, conditions: [{type: Ready, status: %q, lastTransitionTime: $NOW}],
  containerStatuses: [{name: app, image: manual, imageID: "", ready: %t, %s}]}`, condition, ready, fields),
		"$NOW", `"`+time.Now().UTC().Format(time.RFC3339)+`"`))
}

const containerUp = "restartCount: 0, state: {running: {startedAt: $NOW}}"
