package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/e2e/proxy"
	"berth.dev/berth/e2e/rig"
)

// hullDefinition defines a kind in a group of the test's own. The last version is the stored one.
func hullDefinition(group string, versions ...string) string {
	var list []string
	for i, version := range versions {
		list = append(list, fmt.Sprintf("{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object}}}", version, i == len(versions)-1))
	}
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: hulls.%[1]s.$NS.test}
spec: {group: %[1]s.$NS.test, scope: Namespaced, names: {kind: Hull, plural: hulls}, versions: [%s]}
`, group, strings.Join(list, ", "))
}

func hull(group, metadata string) string {
	return fmt.Sprintf("---\n{apiVersion: %s.$NS.test/v1, kind: Hull, metadata: {%s}}\n", group, metadata)
}

const protectedKinds = `---
{apiVersion: v1, kind: Namespace, metadata: {name: $NS-x}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS}
spec: {storageClassName: $NS, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /unused}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, annotations: {berth.dev/wait: disabled}}
spec: {storageClassName: "", selector: {matchLabels: {for: $NS}}, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

func TestProtectedKindsStayUnlessAskedFor(t *testing.T) {
	e := setup(t)
	rest, refs := holdingOf("1", "a").yaml(), []string{"namespace/$NS-x", "persistentvolume/$NS", "persistentvolumeclaim/data", "customresourcedefinition/hulls.a.$NS.test"}
	all := rest + protectedKinds + hullDefinition("a", "v1")
	expectUntouched := func() {
		t.Helper()
		for _, ref := range refs {
			expectEqual(t, "deletion of "+ref, e.Field(ref, ".metadata.deletionTimestamp"), "")
		}
	}
	applyText(e, "shop", all).Exits(0)
	pruned := applyText(e, "shop", rest, "-o", "json").Exits(0).Says("--include-protected")
	expectEqual(t, "kept", len(pruned.Report().WithAction("kept")), 4)
	applyText(e, "shop", rest).Exits(0).Says("--include-protected")
	expectEqual(t, "history", shopHistory(e), []string{"1 ready", "2 ready"})
	expectUntouched()

	e.Berth("delete", "shop").Exits(0).Says("--include-protected")
	expectSettled(t, e, "shop", nil)
	expectUntouched()

	applyText(e, "shop", all).Exits(0)
	applyText(e, "shop", rest, "--include-protected", "--wait=false").Exits(0)
	for _, ref := range refs {
		e.AwaitGone(ref)
	}
}

func TestNamespaceGoesLastAndOnlyIfNothingStays(t *testing.T) {
	e := setup(t)
	const namespace = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-x}}\n"
	marked := namespace + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {berth.dev/prune: disabled}}}\n"
	remove := func(name string) rig.Result {
		return e.Berth("delete", name, "-n", "$NS-x", "--include-protected").Exits(0)
	}

	applyText(e, "shop", marked, "-n", "$NS-x").Exits(0)
	remove("shop").Says("would delete ConfigMap")
	applyText(e, "shop", namespace, "-n", "$NS-x").Exits(0)
	applyText(e, "guest", holdingOf("1", "b").yaml(), "-n", "$NS-x").Exits(0)
	remove("shop").Says("would delete the instance guest")
	expectEqual(t, "phase", e.Field("namespace/$NS-x", ".status.phase"), "Active")

	remove("guest")
	applyText(e, "shop", namespace, "-n", "$NS-x").Exits(0)
	remove("shop")
	expectEqual(t, "the namespace exists", e.Exists("namespace/$NS-x"), false)
}

func TestCRDStaysWhileAnotherInstanceUsesIt(t *testing.T) {
	e := setup(t)
	rest := holdingOf("1", "a").yaml()
	applyText(e, "kinds", rest+hullDefinition("a", "v1")+hull("a", "name: own")).Exits(0)
	applyText(e, "shop", hull("a", "name: theirs")).Exits(0)
	const why = "would delete Hull/theirs of the instance shop"
	applyText(e, "kinds", rest, "--include-protected", "--dry-run").Exits(0).Says(why)
	applyText(e, "kinds", rest, "--include-protected").Exits(0).Says(why)
	e.Berth("delete", "kinds", "--include-protected").Exits(0).Says(why)
	e.Berth("status", "shop").Exits(0)
}

func TestOnlyWhatWasAppliedIsPruned(t *testing.T) {
	e := setup(t)
	applyText(e, "shop", holdingOf("1", "a", "moved", "replaced", "marked", "stale").yaml()).Exits(0)
	e.Apply("someone", holdingOf("theirs", "unowned").yaml())
	applyText(e, "other", holdingOf("2", "unowned").yaml()).Exits(1).Says("not managed by berth", "--overwrite-ownership")
	applyText(e, "other", holdingOf("2", "moved").yaml()).Exits(1).Says("belongs to the instance shop", "--overwrite-ownership")
	applyText(e, "other", holdingOf("2", "moved").yaml(), "--overwrite-ownership").Exits(0)
	e.Delete("configmap/replaced")
	for _, name := range []string{"replaced", "child"} {
		e.Apply("controller", "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+", labels: {berth.dev/instance: shop, berth.dev/namespace: $NS}}}")
	}
	e.Patch("someone", "configmap/marked", `{metadata: {annotations: {berth.dev/prune: disabled}}}`)

	report := applyText(e, "shop", holdingOf("1", "a").yaml(), "-o", "json").Exits(0).Report()
	expectEqual(t, "pruned", report.WithAction("pruned"), []string{"ConfigMap/stale"})
	expectEqual(t, "recorded", recordedNames(t, e, "shop"), []string{"a", "marked"})
	e.Berth("delete", "shop").Exits(0)
	expectEqual(t, "live", liveHolding(t, e, "shop").names(), []string{"child", "marked", "replaced"})
	expectSettled(t, e, "other", holdingOf("2", "moved"))
}

func TestObjectAdoptedDuringTheWaitIsNotPruned(t *testing.T) {
	e := setup(t)
	applyText(e, "shop", holdingOf("1", "moved").yaml()).Exits(0)
	waiting := holdLock(e, "")
	applyText(e, "other", holdingOf("2", "moved").yaml(), "--overwrite-ownership").Exits(0)
	finishStuckPod(e)
	waiting.Wait().Exits(0).Says("now belongs to the instance other")
	expectEqual(t, "recorded", recordedNames(t, e, "shop"), []string{"stuck"})
	expectSettled(t, e, "other", holdingOf("2", "moved"))
}

func TestRestoredObjectsAreRecordedAgain(t *testing.T) {
	e := setup(t)
	applyText(e, "shop", holdingOf("1", "a").yaml()).Exits(0)
	saved := e.Get("configmap/a")
	e.Delete("configmap/a")
	saved.SetUID("")
	saved.SetResourceVersion("")
	restored, err := e.Cluster.Dynamic.Resource(saved.GroupVersionKind().GroupVersion().WithResource("configmaps")).
		Namespace(e.Namespace).Create(t.Context(), saved, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	applyText(e, "shop", holdingOf("1", "a").yaml()).Exits(0)
	expectEqual(t, "UID", recordOf(t, e, "shop").Contents.Entries[0].UID, restored.GetUID())
	e.Berth("delete", "shop").Exits(0)
	expectSettled(t, e, "shop", nil)
}

func TestRefusedDeletionStaysRecorded(t *testing.T) {
	e := setup(t)
	applyText(e, "shop", holdingOf("1", "a", "x", "y", "z").yaml()).Exits(0)
	e.Apply("admin", `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    objectSelector: {matchLabels: {precious: "yes"}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [configmaps]}]
  validations: [{expression: "false", message: too precious}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS}
spec: {policyName: $NS, validationActions: [Deny]}
`)
	e.Patch("admin", "configmap/y", `{metadata: {labels: {precious: "yes"}}}`)
	e.Eventually(func() error {
		if e.Cluster.Client.CoreV1().ConfigMaps(e.Namespace).Delete(t.Context(), "y", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}) == nil {
			return fmt.Errorf("the policy %s is not in force", e.Namespace)
		}
		return nil
	})

	applyText(e, "shop", holdingOf("1", "a").yaml()).Exits(1).Says(`ConfigMap/(\S+/)?y\b.*too precious`)
	expectSettled(t, e, "shop", holdingOf("1", "a", "y"))
	e.Patch("admin", "configmap/y", `{metadata: {labels: {precious: null}}}`)
	applyText(e, "shop", holdingOf("1", "a").yaml()).Exits(0)
	expectSettled(t, e, "shop", holdingOf("1", "a"))
}

// staleGroup has discovery say of a group what it says of an APIService that is
// down, which on the shared cluster would hold up every namespace's deletion.
func staleGroup(name string) proxy.Hook {
	spoil := func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		answer := httptest.NewRecorder()
		r.Header.Del("Accept-Encoding")
		server.ServeHTTP(answer, r)
		var groups discoveryv2.APIGroupDiscoveryList
		_ = json.Unmarshal(answer.Body.Bytes(), &groups)
		for i, group := range groups.Items {
			if group.Name == name {
				groups.Items[i].Versions = []discoveryv2.APIVersionDiscovery{{Version: "v1", Freshness: discoveryv2.DiscoveryFreshnessStale}}
			}
		}
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		_ = json.NewEncoder(w).Encode(groups)
	}
	return func(r proxy.Request) proxy.Fault {
		if r.URL.Path == "/apis" {
			return spoil
		}
		return nil
	}
}

func TestPruneOfKindsThatAreNoLongerServed(t *testing.T) {
	e := setup(t)
	rest := holdingOf("1", "a").yaml()
	applyText(e, "kinds", hullDefinition("gone", "v1")+hullDefinition("moved", "v1", "v2")+hullDefinition("down", "v1")).Exits(0)
	e.Eventually(func() error {
		if result := applyText(e, "shop", rest+hull("gone", "name: gone")+hull("moved", "name: moved")+hull("down", "name: down")); result.Code != 0 {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
	e.Delete("customresourcedefinition/hulls.gone.$NS.test")
	e.Apply("admin", hullDefinition("moved", "v2"))
	e.Eventually(func() error {
		for _, version := range []string{"gone.%s.test/v1", "moved.%s.test/v1"} {
			if _, err := e.Cluster.Client.Discovery().ServerResourcesForGroupVersion(fmt.Sprintf(version, e.Namespace)); err == nil {
				return fmt.Errorf("%s is still served", version)
			}
		}
		return nil
	})
	link := e.Faults(staleGroup("down." + e.Namespace + ".test"))

	report := applyText(e, "shop", rest, "-o", "json").Exits(0).Says("does not answer").Report()
	expectEqual(t, "kept", report.WithAction("kept"), []string{"Hull/down"})
	expectEqual(t, "recorded", recordedNames(t, e, "shop"), []string{"a", "down"})
	expectEqual(t, "deletions", len(e.Requests().Verb("delete").Resource("hulls")), 1)
	e.Berth("delete", "shop").Exits(1).Says("does not answer")

	link.SetHook(nil)
	e.Berth("delete", "shop").Exits(0)
	expectEqual(t, "deletions", len(e.Requests().Verb("delete").Resource("hulls")), 1)
	expectSettled(t, e, "shop", nil)
}

func readerOf(configMap, image string) string {
	return holdingOf("1", configMap).yaml() + fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: %s, envFrom: [{configMapRef: {name: %s}}]}]}
`, image, configMap)
}

func TestWhatRunningPodsUseIsNotPruned(t *testing.T) {
	e := setup(t)
	applyText(e, "shop", readerOf("one", "app"), "--settle", "0s").Exits(0)
	applyText(e, "shop", readerOf("two", "manual"), "--wait=false").Exits(0).Says("still uses it")
	expectEqual(t, "recorded", recordedNames(t, e, "shop"), []string{"one", "two", "web"})

	e.Apply("someone", "---\n{apiVersion: v1, kind: Pod, metadata: {name: guest}, spec: {containers: [{name: app, image: app, envFrom: [{configMapRef: {name: two}}]}]}}")
	third := func() rig.Result { return applyText(e, "shop", readerOf("three", "app"), "--settle", "0s").Exits(0) }
	third().Says("Pod/guest still uses it")
	expectEqual(t, "live", liveHolding(t, e, "shop").names(), []string{"three", "two"})
	third().Says("Pod/guest still uses it")
	expectEqual(t, "revision of an unchanged apply", recordOf(t, e, "shop").Latest().Number, 3)

	e.Delete("pod/guest")
	third()
	expectEqual(t, "live", liveHolding(t, e, "shop").names(), []string{"three"})
}

func TestCustomResourcesGoBeforeTheirController(t *testing.T) {
	e := setup(t)
	// The wave would put the controller's deletion first, were the resource not held.
	const controller = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller, annotations: {berth.dev/wave: "1"}}
spec: {replicas: 0, selector: {matchLabels: {app: c}}, template: {metadata: {labels: {app: c}}, spec: {containers: [{name: c, image: app}]}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: controller}}
`
	const held = "hulls.a.$NS.test/held"
	applyText(e, "shop", hullDefinition("a", "v1")+controller+hull("a", "name: held, finalizers: [example.com/drain]")).Exits(0)

	e.Berth("delete", "shop", "--timeout", "6s").Exits(4).Says(`Hull/held .*example.com/drain`)
	expectEqual(t, "finalizers", e.Get(held).GetFinalizers(), []string{"example.com/drain"})
	expectEqual(t, "recorded", len(recordedNames(t, e, "shop")), 4)

	second := e.Start("delete", "shop")
	second.AwaitOutput("example.com/drain")
	e.Get("deployment/controller")
	e.Get("role/controller")
	e.Patch("controller", held, `{metadata: {finalizers: null}}`)
	second.Wait().Exits(0)
	expectEqual(t, "the controller exists", e.Exists("deployment/controller") || e.Exists("role/controller"), false)
	expectSettled(t, e, "shop", nil)
}
