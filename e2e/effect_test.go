package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"berth.dev/berth/e2e/rig"
)

const deploymentWrites = `{apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments]}`

func deploymentWith(container string) string {
	return strings.Replace(webWorkload("Deployment", ""), "image: app", container, 1)
}

// mutateWith serves a webhook that answers with the JSON patch that mutate returns, if any.
func mutateWith(t *testing.T, e *rig.Env, rule string, mutate func(*admissionv1.AdmissionRequest) string) {
	t.Helper()
	serveAdmission(t, e, "Mutating", rule, func(request *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse) {
		if patch := mutate(request); patch != "" {
			response.Patch, response.PatchType = []byte(patch), new(admissionv1.PatchTypeJSONPatch)
		}
	})
}

func revertSpec(request *admissionv1.AdmissionRequest) string {
	var old struct {
		Spec json.RawMessage `json:"spec"`
	}
	if json.Unmarshal(request.OldObject.Raw, &old) != nil || old.Spec == nil {
		return ""
	}
	return fmt.Sprintf(`[{"op": "replace", "path": "/spec", "value": %s}]`, old.Spec)
}

func TestServiceStopsBeingHeadlessOnlyByForce(t *testing.T) {
	e := setup(t)
	const service = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {%s ports: [{port: 80}]}}"
	applyShop(e, fmt.Sprintf(service, "clusterIP: None,")).Exits(0)
	applyShop(e, fmt.Sprintf(service, "")).Exits(1).Says(`spec\.clusterIP cannot be changed; pass --force`)
	expectNoWrite(t, e)
	applyShop(e, fmt.Sprintf(service, ""), "--force").Exits(0).Says("^recreated")
	if ip := e.Field("service/web", ".spec.clusterIP"); ip == "None" {
		t.Error("the Service is still headless")
	}
}

func TestServiceAccountThatLeavesTheInputIsNoLongerUsed(t *testing.T) {
	e := setup(t)
	e.Apply("test", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}")
	applyShop(e, probedWorkload("Deployment", "web", "app", "", "serviceAccountName: robot,")).Exits(0)
	for _, image := range []string{"app", "app:2"} {
		applyShop(e, probedWorkload("Deployment", "web", image, "", "")).Exits(0)
		expectField(t, e, "deployment/web", ".spec.template.spec.serviceAccountName", "default")
	}
}

func TestChangeThatAWebhookRevertsIsRefused(t *testing.T) {
	e := setup(t)
	const before = "image: app:1, env: [{name: A, value: a}], resources: {requests: {cpu: 200m}}"
	applyShop(e, deploymentWith(before)).Exits(0)
	mutateWith(t, e, deploymentWrites, revertSpec)
	for _, tt := range []struct{ old, changed, field string }{
		{"app:1", "app:2", `containers\[0\]\.image`},
		{"app:1", "other:1", `containers\[0\]\.image`},
		{"value: a", "value: b", `env\[0\]\.value`},
		{"value: a}", "value: a}, {name: B}", `env\[1\]\.name`},
		{"env: [{name: A, value: a}],", "", `containers\[0\]\.env`},
		{"200m", "100m", `requests\.cpu`},
	} {
		applyShop(e, deploymentWith(strings.Replace(before, tt.old, tt.changed, 1))).Exits(1).Says(tt.field+" does not take effect", "webhook")
		expectNoWrite(t, e)
	}
}

func TestImageThatIsRevertedOnlyInTheRealWriteFailsTheRun(t *testing.T) {
	e := setup(t)
	applyShop(e, deploymentWith("image: app:1")).Exits(0)
	mutateWith(t, e, deploymentWrites, func(request *admissionv1.AdmissionRequest) string {
		if *request.DryRun {
			return ""
		}
		return revertSpec(request)
	})
	for range 2 {
		applyShop(e, deploymentWith("image: app:2")).Exits(1).Says("image does not take effect")
	}
}

func TestOrdinaryMutationPasses(t *testing.T) {
	e := setup(t)
	mutateWith(t, e, deploymentWrites, func(request *admissionv1.AdmissionRequest) string {
		_, rest, found := strings.Cut(string(request.Object.Raw), `app:`)
		if !found || !strings.Contains(string(request.Object.Raw), `"cpu"`) {
			return ""
		}
		const container = "/spec/template/spec/containers/0"
		return fmt.Sprintf(`[{"op": "replace", "path": "%s/image", "value": "mirror.example.com/app:%c"},
			{"op": "replace", "path": "%[1]s/resources/requests/cpu", "value": "250m"}]`, container, rest[strings.IndexAny(rest, "12")])
	})
	input := func(tag, cpu string) string {
		return deploymentWith("image: app:" + tag + ", resources: {requests: {cpu: " + cpu + ", memory: 1024Mi}}, env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]")
	}
	applyShop(e, input("1", "100m")).Exits(0)
	applyShop(e, input("2", "100m")).Exits(0)
	if trials := e.Requests().DryRuns().Resource("deployments"); len(trials) != 1 {
		t.Errorf("one dry run is enough:\n%s", trials)
	}
	applyShop(e, input("2", "110m")).Exits(0)
	expectField(t, e, "deployment/web", ".spec.template.spec.containers[0].image", "mirror.example.com/app:2")
}

func TestTakeoverIsValidatedWithoutTheOldToolsFields(t *testing.T) {
	const (
		value     = "image: app, env: [{name: A, value: a}], readinessProbe: {tcpSocket: {port: 80}}"
		valueFrom = "image: app, env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}], readinessProbe: {exec: {command: [ok]}}"
	)
	for name, tt := range map[string]struct{ before, after, value string }{"to valueFrom": {value, valueFrom, ""}, "to value": {valueFrom, value, "a"}} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			e.Apply("kubectl", deploymentWith(tt.before))
			applyShop(e, deploymentWith(tt.after+", ports: [{containerPort: 70000}]"), "--overwrite-ownership").Exits(1).Says("containerPort").NeverSays("valueFrom")
			expectNoWrite(t, e)
			e.Pipe(deploymentWith(tt.after), "diff", "shop", "-f", "-", "--overwrite-ownership").Says(`[-+] +valueFrom:`).NeverSays(`- +image:`)
			applyShop(e, deploymentWith(tt.after), "--overwrite-ownership").Exits(0).Says("^adopted")
			expectField(t, e, "deployment/web", ".spec.template.spec.containers[0].env[0].value", tt.value)
		})
	}
}

func TestConfigMapThatAWebhookHoldsIsRefused(t *testing.T) {
	e := setup(t)
	const input = "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {mode: %s}}"
	applyShop(e, fmt.Sprintf(input, "old")).Exits(0)
	mutateWith(t, e, `{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [configmaps]}`, func(request *admissionv1.AdmissionRequest) string {
		if request.Operation != admissionv1.Update {
			return ""
		}
		return `[{"op": "replace", "path": "/data/mode", "value": "old"}]`
	})
	applyShop(e, fmt.Sprintf(input, "new")).Exits(1).Says(`data\.mode does not take effect`)
	expectNoWrite(t, e)
}
