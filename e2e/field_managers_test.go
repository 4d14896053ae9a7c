package e2e

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestEditsByConsolesAndWindowsToolsAreTakenBack(t *testing.T) {
	for _, manager := range []string{"GoogleCloudConsole", "kapp.exe", "helm.exe", "kubectl.exe"} {
		t.Run(manager, func(t *testing.T) {
			e := setup(t)
			input := markedConfigMap("settings", "1", "")
			applyShop(e, input).Exits(0)
			e.Patch(manager, "configmap/settings", "{data: {v: edited}}")
			applyShop(e, input).Exits(0)
			expectField(t, e, "configmap/settings", ".data.v", "1")
		})
	}
}

func TestTakeoverFromKappOnWindowsRemovesItsFields(t *testing.T) {
	e := setup(t)
	deployAsKappBinary(t, e, "kapp.exe", "shop", oldFrontend)
	applyShop(e, oldFrontend, "--overwrite-ownership").Exits(0)
	applyShop(e, strings.Replace(oldFrontend, ", b: two", "", 1)).Exits(0)
	expectField(t, e, "configmap/settings", ".data", `{"a":"one"}`)
}

func TestReplicasAreTakenBackOnceKEDAIsGone(t *testing.T) {
	e := setup(t)
	input := webWorkload("Deployment", "replicas: 2,")
	applyShop(e, input).Exits(0)
	_, err := e.Cluster.Client.AppsV1().Deployments(e.Namespace).Patch(t.Context(), "web", types.MergePatchType,
		[]byte(`{"spec":{"replicas":1}}`), metav1.PatchOptions{FieldManager: "keda"}, "scale")
	if err != nil {
		t.Fatal(err)
	}
	// KEDA scales through an HPA of its own, for as long as the ScaledObject exists.
	e.Apply("keda", webAutoscaler)
	applyShop(e, input, "--dry-run").Exits(0).Says("autoscaler|HPA")

	e.Delete("horizontalpodautoscaler/web")
	applyShop(e, input).Exits(0)
	expectField(t, e, "deployment/web", ".spec.replicas", "2")
}

func accountPullingWith(secret string) string {
	return "{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}, imagePullSecrets: [{name: " + secret + "}]}"
}

func TestPullSecretThatOpenShiftAddsIsKept(t *testing.T) {
	// The controller's name depends on the version of OpenShift.
	for name, manager := range map[string]string{
		"controller manager": "openshift-controller-manager",
		"image registry":     "openshift.io/image-registry-pull-secrets_service-account-controller",
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			expectPullSecrets := func(own string) {
				t.Helper()
				expectSet(t, "pull Secrets", strings.Fields(e.Field("serviceaccount/app", ".imagePullSecrets[*].name")), own, "app-dockercfg-x7k2p")
			}
			applyShop(e, accountPullingWith("registry")).Exits(0)
			e.Patch(manager, "serviceaccount/app", "{imagePullSecrets: [{name: registry}, {name: app-dockercfg-x7k2p}]}")

			applyShop(e, accountPullingWith("registry")).Exits(0)
			expectPullSecrets("registry")
			e.Pipe(accountPullingWith("registry"), "diff", "shop", "-f", "-", "--exit-code").Exits(0)

			applyShop(e, accountPullingWith("mirror")).Exits(0)
			expectPullSecrets("mirror")
			applyShop(e, accountPullingWith("mirror")).Exits(0)
			expectNoWrite(t, e)
		})
	}
}

func TestPullSecretThatAnotherControllerAddsIsAConflict(t *testing.T) {
	e := setup(t)
	applyShop(e, accountPullingWith("registry")).Exits(0)
	e.Patch("injector", "serviceaccount/app", "{imagePullSecrets: [{name: registry}, {name: injected}]}")
	applyShop(e, accountPullingWith("registry")).Exits(1).Says("imagePullSecrets", "injector", "--force-conflicts")
	expectNoWrite(t, e)
}
