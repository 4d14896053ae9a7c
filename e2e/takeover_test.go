package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/e2e/rig"
)

// The app that changes hands. legacyExtra is the object that a later input drops.
const (
	legacyApp = `apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: $NS}
data: {a: one, b: two}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: $NS}
spec:
  selector: {app: web}
  ports: [{port: 80, protocol: TCP}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: $NS}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - {name: app, image: registry.example/app:1, readinessProbe: {tcpSocket: {port: 80}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: $NS}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers:
      - {name: app, image: registry.example/app:1, readinessProbe: {tcpSocket: {port: 80}}}
`
	legacyExtra = `---
apiVersion: v1
kind: ConfigMap
metadata: {name: extra, namespace: $NS}
data: {c: three}
`
)

func podUIDs(e *rig.Env) []string {
	var uids []string
	for _, pod := range e.List("pods", "") {
		uids = append(uids, string(pod.GetUID()))
	}
	slices.Sort(uids)
	return uids
}

// checkTakeover takes over legacyApp and legacyExtra as instance "shop" from the
// tool that has just deployed them. record is what that tool kept, if anything.
func checkTakeover(t *testing.T, e *rig.Env, owner, record string) {
	t.Helper()
	e.AwaitField("deployment/web", ".status.availableReplicas", "1")
	e.AwaitField("statefulset/db", ".status.readyReplicas", "1")
	e.Patch("kubectl-rollout", "deployment/web", `{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "earlier"}}}}}`)
	e.Eventually(func() error {
		if pods := e.List("pods", "app=web"); len(pods) != 1 || len(pods[0].GetAnnotations()) == 0 {
			return fmt.Errorf("the restart has not ended: %d pods", len(pods))
		}
		return nil
	})
	pods := podUIDs(e)
	e.Write("all.yaml", legacyApp+legacyExtra)
	e.Write("less.yaml", strings.Replace(legacyApp, ", b: two", "", 1))

	e.Requests()
	e.Berth("apply", "shop", "-f", "all.yaml").Exits(1).Says(owner, "--overwrite-ownership")
	e.Berth("diff", "shop", "-f", "less.yaml", "--overwrite-ownership").Exits(0).Says(`(?m)^- +b: two`).NeverSays("restarts pods")
	if writes := e.Requests().Writes(); len(writes) > 0 {
		t.Fatalf("a refusal and a diff wrote:\n%s", writes)
	}

	report := e.Berth("apply", "shop", "-f", "all.yaml", "--overwrite-ownership", "-o", "json").Exits(0).Report()
	if adopted := report.WithAction("adopted"); len(adopted) != 5 {
		t.Errorf("adopted %v, want all five", adopted)
	}
	if record != "" && e.Exists(record) {
		t.Errorf("%s is still there, so the old tool could still prune", record)
	}
	for key := range e.Get("configmap/extra").GetLabels() {
		if !strings.HasPrefix(key, "berth.dev/") {
			t.Errorf("the old tool's label %s is still there", key)
		}
	}
	e.Requests()
	e.Berth("apply", "shop", "-f", "all.yaml").Exits(0)
	if writes := e.Requests().Writes(); len(writes) > 0 {
		t.Errorf("the apply after the takeover wrote:\n%s", writes)
	}

	// A change to the workloads themselves must not drop what kapp put into their selectors.
	e.Write("less.yaml", strings.NewReplacer(", b: two", "", "spec:\n  selector: {matchLabels", "spec:\n  minReadySeconds: 0\n  revisionHistoryLimit: 3\n  selector: {matchLabels").Replace(legacyApp))
	e.Berth("apply", "shop", "-f", "less.yaml").Exits(0)
	if e.Field("configmap/settings", ".data.b") != "" || e.Exists("configmap/extra") {
		t.Error("a field or an object that the old tool made was not removed")
	}
	if now := podUIDs(e); !slices.Equal(now, pods) {
		t.Errorf("pods restarted: %v became %v", pods, now)
	}
}

// createAs creates objects with an update, as Helm 3, kapp and client-side kubectl do.
func createAs(t *testing.T, e *rig.Env, manager, manifests string, mark func(*unstructured.Unstructured)) {
	t.Helper()
	for document := range strings.SplitSeq(strings.ReplaceAll(manifests, "$NS", e.Namespace), "---\n") {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), obj); err != nil {
			t.Fatal(err)
		}
		mark(obj)
		kind := obj.GroupVersionKind()
		resource := schema.GroupVersionResource{Group: kind.Group, Version: kind.Version, Resource: strings.ToLower(kind.Kind) + "s"}
		if _, err := e.Cluster.Dynamic.Resource(resource).Namespace(e.Namespace).Create(t.Context(), obj, metav1.CreateOptions{FieldManager: manager}); err != nil {
			t.Fatal(err)
		}
	}
}

// likeHelm deploys as Helm 3 does, under the given release name and status.
func likeHelm(t *testing.T, e *rig.Env, release, status, manifests string) (record string) {
	t.Helper()
	createAs(t, e, "helm", manifests, func(obj *unstructured.Unstructured) {
		obj.SetLabels(map[string]string{"app.kubernetes.io/managed-by": "Helm"})
		obj.SetAnnotations(map[string]string{"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": e.Namespace})
	})
	manifest, _ := json.Marshal(strings.ReplaceAll(manifests, "$NS", e.Namespace))
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, err := fmt.Fprintf(zipper, `{"name": %q, "namespace": %q, "version": 1, "info": {"status": %q, "last_deployed": %q}, "manifest": %s}`,
		release, e.Namespace, status, time.Now().Format(time.RFC3339), manifest)
	if err != nil || zipper.Close() != nil {
		t.Fatal("packing the release failed", err)
	}
	name := "sh.helm.release.v1." + release + ".v1"
	e.Apply("helm", fmt.Sprintf(`{apiVersion: v1, kind: Secret, type: helm.sh/release.v1,
  metadata: {name: %s, labels: {owner: helm, name: %s, status: %s, version: "1"}}, stringData: {release: %q}}`,
		name, release, status, base64.StdEncoding.EncodeToString(packed.Bytes())))
	return "secret/" + name
}

func TestTakeoverFromHelm(t *testing.T) {
	e := setup(t)
	checkTakeover(t, e, `Helm release`, likeHelm(t, e, "shop", "deployed", legacyApp+legacyExtra))
}

func TestTakeoverFromKubectl(t *testing.T) {
	e := setup(t)
	createAs(t, e, "kubectl-client-side-apply", legacyApp+legacyExtra, func(obj *unstructured.Unstructured) {
		obj.SetAnnotations(map[string]string{"kubectl.kubernetes.io/last-applied-configuration": "{}"})
	})
	checkTakeover(t, e, "belongs to kubectl", "")
	if annotations := e.Get("configmap/settings").GetAnnotations(); len(annotations) > 0 {
		t.Errorf("annotations left over: %v", annotations)
	}
}

func TestTakeoverFromKapp(t *testing.T) {
	e := setup(t)
	id := fmt.Sprint(time.Now().UnixNano())
	createAs(t, e, "kapp", legacyApp+legacyExtra, func(obj *unstructured.Unstructured) {
		kind := obj.GroupVersionKind()
		obj.SetLabels(map[string]string{"kapp.k14s.io/app": id, "kapp.k14s.io/association": "v1.0"})
		obj.SetAnnotations(map[string]string{"kapp.k14s.io/identity": fmt.Sprintf("v1;%s/%s/%s/%s;%s", e.Namespace, kind.Group, kind.Kind, obj.GetName(), obj.GetAPIVersion())})
		if kind.Group == "apps" {
			_ = unstructured.SetNestedField(obj.Object, id, "spec", "selector", "matchLabels", "kapp.k14s.io/app")
			_ = unstructured.SetNestedField(obj.Object, id, "spec", "template", "metadata", "labels", "kapp.k14s.io/app")
			_ = unstructured.SetNestedField(obj.Object, "v1.0", "spec", "template", "metadata", "labels", "kapp.k14s.io/association")
		}
	})
	e.Apply("kapp", `{apiVersion: v1, kind: ConfigMap, metadata: {name: shop, labels: {kapp.k14s.io/is-app: ""}}, data: {spec: '{"labelKey": "kapp.k14s.io/app", "labelValue": "`+id+
		`", "usedGKs": [{"Group": "", "Kind": "ConfigMap"}, {"Group": "", "Kind": "Service"}, {"Group": "apps", "Kind": "Deployment"}, {"Group": "apps", "Kind": "StatefulSet"}]}'}}`)
	checkTakeover(t, e, "kapp app", "configmap/shop")
}

func TestAdoptingOneObjectLeavesTheRestOfItsApp(t *testing.T) {
	e := setup(t)
	record := likeHelm(t, e, "platform", "deployed", legacyApp+legacyExtra)
	e.Pipe(legacyExtra, "apply", "extra", "-f", "-", "--overwrite-ownership").Exits(0).Says("only 1 of the 5 objects")
	if !e.Exists(record) || !e.Exists("deployment/web") || e.Field("deployment/web", `.metadata.labels.berth\.dev/instance`) != "" {
		t.Error("the release that gave up one object was touched")
	}
}

func TestTakeoverStopsWhileTheOldToolRuns(t *testing.T) {
	e := setup(t)
	likeHelm(t, e, "shop", "pending-upgrade", legacyExtra[4:])
	e.Requests()
	e.Pipe(legacyExtra, "apply", "shop", "-f", "-", "--overwrite-ownership").Exits(1).Says("mid-run")
	if writes := e.Requests().Writes(); len(writes) > 0 {
		t.Errorf("wrote:\n%s", writes)
	}
}

// legacyModule writes the app as a timoni module, and returns its path.
func legacyModule(t *testing.T, e *rig.Env) string {
	t.Helper()
	var objects []string
	for document := range strings.SplitSeq(legacyApp+legacyExtra, "---\n") {
		object, err := yaml.YAMLToJSON([]byte(document))
		if err != nil {
			t.Fatal(err)
		}
		objects = append(objects, string(object))
	}
	e.Write("module/cue.mod/module.cue", "module: \"example.com/shop\"\nlanguage: version: \"v0.9.0\"\n")
	e.Write("module/values.cue", "package main\nvalues: {}\n")
	e.Write("module/timoni.cue", `package main
values: {}
timoni: {
	apiVersion: "v1alpha1"
	instance: config: {name: string @tag(name), namespace: string @tag(namespace)}
	apply: all: [`+strings.Join(objects, ",\n")+"]\n}\n")
	return "./module"
}

// checkSuccession expects timoni to have deployed legacyModule as "shop".
func checkSuccession(t *testing.T, e *rig.Env, module string) {
	t.Helper()
	if ready := e.Berth("status", "shop", "--wait", "-o", "json").Exits(0).Report().InState("ready"); len(ready) != 5 {
		t.Errorf("status found %v ready, want all five", ready)
	}
	e.Berth("list").Exits(0).Says(`shop .*ready +5/5`, "timoni")
	pods := podUIDs(e)
	e.Berth("apply", "other", module).Exits(1).Says(`timoni instance`)
	if adopted := e.Berth("apply", "shop", module, "-o", "json").Exits(0).Report().WithAction("adopted"); len(adopted) != 5 {
		t.Errorf("adopted %v, want all five", adopted)
	}
	if e.Exists("secret/timoni.shop") || !slices.Equal(podUIDs(e), pods) {
		t.Error("timoni's record is still there, or pods restarted")
	}
}

func TestSameModuleSucceedsTimoniWithNoFlag(t *testing.T) {
	e := setup(t)
	e.Apply("timoni", strings.ReplaceAll(legacyApp+legacyExtra, "namespace: $NS}", "labels: {instance.timoni.sh/name: shop, instance.timoni.sh/namespace: $NS}}"))
	e.Apply("timoni", `apiVersion: v1
kind: Secret
type: timoni.sh/instance
metadata:
  name: timoni.shop
  labels: {app.kubernetes.io/name: shop, app.kubernetes.io/component: instance, app.kubernetes.io/created-by: timoni}
stringData:
  instance: |
    {"kind": "Instance", "apiVersion": "timoni.sh/v1alpha1", "metadata": {"name": "shop", "namespace": "$NS"},
     "module": {"name": "example.com/shop", "repository": "file://module", "version": "0.0.0-devel", "digest": "unknown"},
     "values": "{}", "lastTransitionTime": "2026-03-01T10:00:00Z", "inventory": {"entries": [
      {"id": "$NS_settings__ConfigMap", "v": "v1"}, {"id": "$NS_extra__ConfigMap", "v": "v1"}, {"id": "$NS_web__Service", "v": "v1"},
      {"id": "$NS_web_apps_Deployment", "v": "v1"}, {"id": "$NS_db_apps_StatefulSet", "v": "v1"}]}}
`)
	checkSuccession(t, e, legacyModule(t, e))
}
