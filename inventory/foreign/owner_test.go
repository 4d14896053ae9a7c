package foreign

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestOwnerOfWhatRealToolsWrote(t *testing.T) {
	for file, want := range map[string]string{
		"timoni":         `timoni instance "someapp/someapp"`,
		"helm":           `Helm release "helm/shop"`,
		"kapp":           `kapp app labelled "1798942901363695545"`,
		"kubectl-client": "kubectl",
		"kubectl-server": "kubectl",
		"applyset":       `kubectl ApplySet "applyset-KKO8bWU4B8fB_cvC_a6D4nTxN52DNeNDu-Y4gATBOvA-v1"`,
	} {
		t.Run(file, func(t *testing.T) {
			live := load(t, file, "Deployment")[0]
			owner, _ := OwnerOf(live)
			equal(t, owner.String(), want)
			equal(t, owner.Tool.Reconciles(), false)
			for manager := range managersOf(live) {
				equal(t, slices.Contains(owner.Managers, manager), true)
			}
			// Only the app's own labels and the controller's annotation stay.
			for key := range live.GetLabels() {
				equal(t, slices.Contains(owner.Labels, key), key != "app.kubernetes.io/name" && key != "app.kubernetes.io/version")
			}
			for key := range live.GetAnnotations() {
				equal(t, slices.Contains(owner.Annotations, key), key != "deployment.kubernetes.io/revision")
			}
			_, inherited := OwnerOf(load(t, file, "ReplicaSet")[0])
			equal(t, inherited, false)
		})
	}
}

func TestOwnerOf(t *testing.T) {
	const helm = "annotations: {meta.helm.sh/release-name: shop, meta.helm.sh/release-namespace: web}"
	for metadata, want := range map[string]string{
		"labels: {app.kubernetes.io/managed-by: Helm, app.kubernetes.io/instance: shop}":                                  "",
		"managedFields: [{manager: kubectl-rollout}, {manager: kubectl-edit}]":                                            "",
		"managedFields: [{manager: kubectl, subresource: scale}]":                                                         "",
		"managedFields: [{manager: kubectl-create}]":                                                                      "kubectl",
		"labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux}":                   `Flux "flux/apps"`,
		"labels: {helm.toolkit.fluxcd.io/name: shop}, " + helm:                                                            `Flux "shop" + Helm release "web/shop"`,
		"annotations: {argocd.argoproj.io/tracking-id: 'shop:apps/Deployment:web/app'}":                                   `Argo CD application "shop"`,
		"annotations: {argocd.argoproj.io/tracking-id: 'shop:example.com/Parent:web/app'}":                                "",
		"labels: {app.kubernetes.io/instance: shop}, managedFields: [{manager: argocd-controller}]":                       `Argo CD application "shop"`,
		"labels: {kapp.k14s.io/app: '1'}, annotations: {kapp.k14s.io/identity: 'v1;web//Pod/app;v1'}":                     "",
		"annotations: {kapp.k14s.io/identity: 'v1;web/apps/Deployment/app;apps/v1'}":                                      "kapp",
		"labels: {kapp.k14s.io/orphaned: ''}, annotations: {kapp.k14s.io/identity: 'v1;web/apps/Deployment/app;apps/v1'}": "",
	} {
		var live unstructured.Unstructured
		must(t, yaml.Unmarshal([]byte("{apiVersion: apps/v1, kind: Deployment, metadata: {name: app, namespace: web, "+metadata+"}}"), &live))
		owner, ok := OwnerOf(&live)
		var apps []string
		for _, app := range owner.Apps {
			apps = append(apps, app.String())
		}
		if got := strings.Join(apps, " + "); got != want || ok != (want != "") {
			t.Errorf("%s: got %q, %v; want %q", metadata, got, ok, want)
		}
	}
}
