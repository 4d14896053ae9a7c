package e2e

import (
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"berth.dev/berth/e2e/rig"
)

const (
	replaceLabels = `[{"op": "add", "path": "/metadata/labels", "value": {"team": "platform"}}]`
	addLabel      = `[{"op": "add", "path": "/metadata/labels/team", "value": "platform"}]`
)

// mutateWeb has a webhook patch the ConfigMap and the Deployment named web.
func mutateWeb(t *testing.T, e *rig.Env, patch string, inDryRuns bool) {
	t.Helper()
	const rule = `{apiGroups: ["", apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps, deployments]}`
	serveAdmission(t, e, "Mutating", rule, func(request *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse) {
		if request.Name == "web" && (inDryRuns || !*request.DryRun) {
			response.Patch, response.PatchType = []byte(patch), new(admissionv1.PatchTypeJSONPatch)
		}
	})
}

func TestWebhookThatReplacesTheLabelsIsNamedAsTheCause(t *testing.T) {
	for _, tt := range []struct {
		name, kind, before, input string
		inDryRuns                 bool
	}{
		{name: "ConfigMap", kind: "ConfigMap", input: markedConfigMap("web", "1", ""), inDryRuns: true},
		{name: "Deployment", kind: "Deployment", input: probedWorkload("Deployment", "web", "app", "", ""), inDryRuns: true},
		{name: "not in a dry run", kind: "ConfigMap", input: markedConfigMap("web", "1", "")},
		{name: "update", kind: "ConfigMap", before: markedConfigMap("web", "1", ""), input: markedConfigMap("web", "2", "")},
	} {
		t.Run(tt.name, func(t *testing.T) {
			e := setup(t)
			applyShop(e, remainder+tt.before).Exits(0)
			mutateWeb(t, e, replaceLabels, tt.inDryRuns)

			applyShop(e, remainder+tt.input, "--timeout", "30s").Exits(1).
				Says(tt.kind+`/(\S+/)?web`, `(?i)\blabels?\b`, `(?i)\b(webhooks?|admission)\b`).NeverSays("was deleted")
			if result := e.Berth("delete", "shop"); result.Code == 0 && e.Exists(tt.kind+"/web") {
				t.Errorf("what berth wrote is left behind by %s", result)
			}
		})
	}
}

func TestWebhookThatAddsALabelIsHarmless(t *testing.T) {
	e := setup(t)
	mutateWeb(t, e, addLabel, true)
	input := markedConfigMap("web", "1", "") + probedWorkload("Deployment", "web", "app", "", "")
	applyShop(e, input).Exits(0)
	expectField(t, e, "configmap/web", ".metadata.labels.team", "platform")
	applyShop(e, input).Exits(0)
	expectNoWrite(t, e)
	e.Berth("delete", "shop").Exits(0)
	expectDeleted(t, e, "configmap/web", "deployment/web")
}
