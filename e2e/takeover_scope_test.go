package e2e

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/e2e/rig"
)

// The old app has five objects: three in its frontend, and two in its database.
var (
	oldFrontend, _, _ = strings.Cut(legacyApp, "---\napiVersion: apps/v1\nkind: StatefulSet")
	oldDatabase       = legacyApp[len(oldFrontend):] + secretWith("password, namespace: $NS", "stringData: {password: generated-at-install}")
)

// oldTool deploys manifests as another tool does, and returns that tool's record, if it keeps one.
type oldTool func(t *testing.T, e *rig.Env, name, manifests string) (record string)

func deployAsHelm(t *testing.T, e *rig.Env, name, manifests string) string {
	t.Helper()
	return likeHelm(t, e, name, "deployed", strings.TrimPrefix(manifests, "---\n"))
}

func deployAsKapp(t *testing.T, e *rig.Env, name, manifests string) string {
	t.Helper()
	return deployAsKappBinary(t, e, "kapp", name, manifests)
}

// deployAsKappBinary takes the name of kapp's executable, since that becomes its field manager.
func deployAsKappBinary(t *testing.T, e *rig.Env, manager, name, manifests string) string {
	t.Helper()
	createAs(t, e, manager, strings.TrimPrefix(manifests, "---\n"), func(obj *unstructured.Unstructured) {
		kind := obj.GroupVersionKind()
		obj.SetLabels(map[string]string{"kapp.k14s.io/app": e.Namespace, "kapp.k14s.io/association": "v1.0"})
		obj.SetAnnotations(map[string]string{"kapp.k14s.io/identity": fmt.Sprintf("v1;%s/%s/%s/%s;%s", e.Namespace, kind.Group, kind.Kind, obj.GetName(), obj.GetAPIVersion())})
	})
	e.Apply(manager, `{apiVersion: v1, kind: ConfigMap, metadata: {name: `+name+`, labels: {kapp.k14s.io/is-app: ""}}, data: {spec: '{"labelKey": "kapp.k14s.io/app", "labelValue": "$NS",
  "usedGKs": [{"Kind": "ConfigMap"}, {"Kind": "Secret"}, {"Kind": "Service"}, {"Group": "apps", "Kind": "Deployment"}, {"Group": "apps", "Kind": "StatefulSet"}]}'}}`)
	return "configmap/" + name
}

func deployAsKubectl(t *testing.T, e *rig.Env, _, manifests string) string {
	t.Helper()
	createAs(t, e, "kubectl-create", strings.TrimPrefix(manifests, "---\n"), func(*unstructured.Unstructured) {})
	return ""
}

func TestPartialTakeoverLeavesTheOldAppsOtherObjects(t *testing.T) {
	for _, tt := range []struct {
		name, oldName, namespace string
		deploy                   oldTool
		keepsRecord              bool
	}{
		{"Helm under another name", "platform", "$NS", deployAsHelm, true},
		// A piped render knows nothing of the cluster, so it may lack objects that the chart would have.
		{"Helm under the same name", "shop", "$NS", deployAsHelm, false},
		{"kapp under another name", "platform", "$NS", deployAsKapp, true},
		{"kapp in another namespace", "shop", "$NS-other", deployAsKapp, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			e := setup(t)
			record := tt.deploy(t, e, tt.oldName, oldFrontend+oldDatabase)
			e.Write("frontend.yaml", oldFrontend)
			run := func(command string) rig.Result {
				t.Helper()
				result := e.Berth(append(strings.Fields(command), "-n", tt.namespace)...).Exits(0)
				expectUndeleted(t, e, "statefulset/db", "secret/password")
				return result
			}
			listed := []string{`StatefulSet/(\S+/)?db`, `Secret/(\S+/)?password`}

			expectSet(t, "to prune", run("diff shop -f frontend.yaml --overwrite-ownership -o json").Report().WithAction("pruned"))
			run("apply shop -f frontend.yaml --overwrite-ownership --dry-run").Says(listed...)
			run("apply shop -f frontend.yaml --overwrite-ownership").Says(listed...)
			expectEqual(t, "instance of the Deployment", instanceOf(e, "deployment/web"), "shop")
			if tt.keepsRecord {
				expectUndeleted(t, e, record)
			}

			run("apply shop -f frontend.yaml")
			e.Write("frontend.yaml", strings.Replace(oldFrontend, "a: one", "a: changed", 1))
			run("apply shop -f frontend.yaml --overwrite-ownership")
			run("delete shop --include-protected")
			expectDeleted(t, e, "deployment/web")
		})
	}
}

func TestPartialTakeoverByABundleLeavesTheOldAppsOtherObjects(t *testing.T) {
	e := setup(t)
	deployAsHelm(t, e, "platform", oldFrontend+oldDatabase)
	byBundleDelete.deploy(e, "---\n"+oldFrontend, "--overwrite-ownership")
	expectUndeleted(t, e, "statefulset/db", "secret/password")
	byBundleDelete.remove(e).Exits(0)
	expectUndeleted(t, e, "statefulset/db", "secret/password")
}

func TestTakeoverOfAKappAppOfTheSameNamePrunesItsOtherObjects(t *testing.T) {
	e := setup(t)
	record := deployAsKapp(t, e, "shop", oldFrontend+oldDatabase)
	report := applyShop(e, oldFrontend, "--overwrite-ownership", "-o", "json").Exits(0).Report()
	expectSet(t, "pruned", report.WithAction("pruned"), "StatefulSet/db", "Secret/password")
	expectDeleted(t, e, "statefulset/db", "secret/password", record)
}

func TestAdoptionAloneDoesNotMakeAnInstallAnUpgrade(t *testing.T) {
	const defaultAccount = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, automountServiceAccountToken: false}\n"
	hook := func(event string) string {
		return markedConfigMap(event+", labels: {hook: ran}", "1", "helm.sh/hook: "+event)
	}
	settings, web := markedConfigMap("settings", "1", ""), probedWorkload("Deployment", "web", "app", "", "")
	for _, tt := range []struct {
		name, adopted, event string
		deploy               oldTool
	}{
		{"default ServiceAccount", defaultAccount, "install", nil},
		{"hand-made ConfigMap", settings, "install", deployAsKubectl},
		{"hand-made Deployment", web, "upgrade", deployAsKubectl},
		{"kapp app", settings, "upgrade", deployAsKapp},
	} {
		t.Run(tt.name, func(t *testing.T) {
			e := setup(t)
			if tt.deploy != nil {
				tt.deploy(t, e, "shop", tt.adopted)
			}
			input := tt.adopted + hook("pre-install") + hook("post-install") + hook("pre-upgrade") + hook("post-upgrade")
			planned := applyShop(e, input, "--overwrite-ownership", "--dry-run", "-o", "json").Exits(0).Report()
			expectSet(t, "to create", planned.WithAction("created"), "ConfigMap/pre-"+tt.event, "ConfigMap/post-"+tt.event)
			applyShop(e, input, "--overwrite-ownership").Exits(0)
			expectSet(t, "hooks that ran", namesOf(e, "configmaps", "hook=ran"), "pre-"+tt.event, "post-"+tt.event)
		})
	}
}
