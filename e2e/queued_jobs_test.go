package e2e

import (
	"encoding/json"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/e2e/rig"
)

const inQueue = "labels: {kueue.x-k8s.io/queue-name: batch}"

// installJobQueue does what Kueue does to a Job that names a queue: a webhook suspends it as it is created.
func installJobQueue(t *testing.T, e *rig.Env) {
	t.Helper()
	const createdJobs = "{apiGroups: [batch], apiVersions: [v1], operations: [CREATE], resources: [jobs]}"
	serveAdmission(t, e, "Mutating", createdJobs, func(request *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse) {
		var obj metav1.PartialObjectMetadata
		if err := json.Unmarshal(request.Object.Raw, &obj); err != nil {
			t.Error(err)
		}
		if obj.Kind == "Job" && obj.Labels["kueue.x-k8s.io/queue-name"] == "batch" {
			response.PatchType, response.Patch = new(admissionv1.PatchTypeJSONPatch), []byte(`[{"op": "add", "path": "/spec/suspend", "value": true}]`)
		}
	})
}

func admitJob(e *rig.Env, ref string) { e.Patch("kueue", ref, "{spec: {suspend: false}}") }

func TestJobThatAQueueSuspendsIsAwaited(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct{ annotations, spec string }{
		"Helm hook":         {annotations: "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded"},
		"Argo CD hook":      {annotations: "argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/hook-delete-policy: HookSucceeded"},
		"early wave":        {annotations: `berth.dev/wave: "-1"`},
		"input says to run": {annotations: `berth.dev/wave: "-1"`, spec: "suspend: false,"},
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			installJobQueue(t, e)
			jobs := openJobLedger(t, e)
			input := settingsAt(1) + jobRunning("migrate", "name: migrate, "+inQueue+", annotations: {"+tt.annotations+"}", tt.spec)
			run := startApply(e, input)
			run.AwaitOutput(`Job/migrate.* pending.*(?i:suspend|queue)`)
			expectEqual(t, "the run went on without its Job", e.Exists("configmap/settings"), false)

			admitJob(e, "job/migrate")
			run.Wait().Exits(0)
			expectSettingsAt(t, e, 1)
			applyAndReport(e, 0, input)
			jobs.expectCreated("migrate")
			expectEqual(t, "completions", jobs.completions(), map[string]int{"migrate": 1})
		})
	}
}

func TestStatusTellsAQueuedJobFromOneThatTheInputSuspends(t *testing.T) {
	e := setup(t)
	installJobQueue(t, e)
	input := jobRunning("app", "name: queued, "+inQueue, "") + jobRunning("app", "name: held", "suspend: true,")
	applyAndReport(e, 0, input, "--wait=false")
	report := statusReport(e, 4)
	expectSet(t, "pending", report.InState("pending"), "Job/queued")
	expectSet(t, "paused", report.InState("paused"), "Job/held")

	admitJob(e, "job/queued")
	expectSet(t, "paused", statusReport(e, 0, "--wait").InState("paused"), "Job/held")
	expectSet(t, "paused", applyAndReport(e, 0, input).InState("paused"), "Job/held")
}
