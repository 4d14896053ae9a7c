package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply"
	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/e2e/proxy"
	"berth.dev/berth/e2e/rig"
	"berth.dev/berth/object"
)

// liveHulls asks for one version by its path, since the rig's discovery is cached too.
func liveHulls(t *testing.T, e *rig.Env, version string) []string {
	t.Helper()
	hulls := schema.GroupVersionResource{Group: "a." + e.Namespace + ".test", Version: version, Resource: "hulls"}
	list, err := e.Cluster.Dynamic.Resource(hulls).Namespace(e.Namespace).List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, obj := range list.Items {
		names = append(names, obj.GetName())
	}
	return names
}

// applyThroughLibrary applies manifests as the instance "shop", which must pass.
func applyThroughLibrary(t *testing.T, e *rig.Env, cluster *apply.Cluster, manifests string, opts apply.Options) {
	t.Helper()
	objects, err := manifest.Parse("shop.yaml", []byte(strings.ReplaceAll(manifests, "$NS", e.Namespace)))
	if err != nil {
		t.Fatal(err)
	}
	result, err := cluster.Apply(t.Context(), object.Instance{Name: "shop", Namespace: e.Namespace, Objects: objects}, opts)
	if err != nil || !result.State.Passes() {
		t.Fatalf("the apply ended with the error %v: %+v", err, result)
	}
}

func TestRollbackOnFailureDeletesAResourceOfANewKind(t *testing.T) {
	for _, command := range []removalCommand{byPrune, byBundlePrune} {
		t.Run(command.name, func(t *testing.T) {
			e := setup(t)
			command.deploy(e, "")
			e.Write("shop.yaml", remainder+hullDefinition("a", "v1")+hull("a", "name: added")+onePod("doomed", "fail", `berth.dev/wave: "1"`))
			e.Berth(append(strings.Fields(command.deployArgs), "--rollback-on-failure")...).Exits(3)
			expectSet(t, "live Hulls", liveHulls(t, e, "v1"))
		})
	}
}

func TestLibraryPrunesAResourceOfAKindThatItInstalled(t *testing.T) {
	e := setup(t)
	cluster, definition := connectLibrary(t, e), hullDefinition("a", "v1")
	applyThroughLibrary(t, e, cluster, definition+hull("a", "name: dropped"), apply.DefaultOptions())
	applyThroughLibrary(t, e, cluster, definition, apply.DefaultOptions())
	expectSet(t, "live Hulls", liveHulls(t, e, "v1"))
}

func TestLibraryFindsAKindThatWasInstalledSinceItsLastCall(t *testing.T) {
	for name, check := range map[string]func(*testing.T, *rig.Env, *apply.Cluster){
		"apply": func(t *testing.T, e *rig.Env, cluster *apply.Cluster) {
			applyThroughLibrary(t, e, cluster, hull("a", "name: first")+hull("a", "name: second"), apply.DefaultOptions())
			expectSet(t, "live Hulls", liveHulls(t, e, "v1"), "first", "second")
		},
		"delete": func(t *testing.T, e *rig.Env, cluster *apply.Cluster) {
			if _, err := cluster.Delete(t.Context(), e.Namespace, "shop", apply.DefaultOptions()); err != nil {
				t.Fatal(err)
			}
			expectSet(t, "live Hulls", liveHulls(t, e, "v1"))
		},
		"get": func(t *testing.T, e *rig.Env, cluster *apply.Cluster) {
			kind := schema.GroupVersionKind{Group: "a." + e.Namespace + ".test", Version: "v1", Kind: "Hull"}
			if live, err := cluster.Get(t.Context(), kind, e.Namespace, "first"); live == nil {
				t.Errorf("the Hull was not found: %v", err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			cluster := connectLibrary(t, e)
			if err := cluster.Discover(t.Context()); err != nil {
				t.Fatal(err)
			}
			e.Apply("admin", hullDefinition("a", "v1"))
			e.List("hulls.a.$NS.test", "") // waits for discovery
			applyShop(e, hull("a", "name: first")).Exits(0)
			check(t, e, cluster)
		})
	}
}

func TestResourceIsPrunedThoughItsVersionStopsBeingServed(t *testing.T) {
	before := hullDefinition("a", "v1")
	after := strings.Replace(hullDefinition("a", "v1", "v2"), "served: true", "served: false", 1)
	for _, byTheRun := range []bool{true, false} {
		t.Run(map[bool]string{true: "by the run", false: "by someone else"}[byTheRun], func(t *testing.T) {
			e := setup(t)
			var run *rig.Process
			if byTheRun {
				applyShop(e, remainder+before+hull("a", "name: dropped")).Exits(0)
				run = holdLock(e, remainder+after)
			} else {
				e.Apply("admin", before)
				e.List("hulls.a.$NS.test", "") // waits for discovery
				applyShop(e, remainder+hull("a", "name: dropped")).Exits(0)
				run = holdLock(e, remainder)
				e.Apply("admin", after)
			}
			e.Eventually(func() error {
				if _, err := e.Cluster.Client.Discovery().ServerResourcesForGroupVersion("a." + e.Namespace + ".test/v1"); err == nil {
					return fmt.Errorf("v1 of a.%s.test is still served", e.Namespace)
				}
				return nil
			})
			finishStuckPod(e)
			run.Wait().Exits(0).Says(`^pruned .*Hull/dropped`)
			expectSet(t, "live Hulls", liveHulls(t, e, "v2"))
		})
	}
}

func TestNotFoundForAPathIsNotTakenForADeletion(t *testing.T) {
	for _, command := range []removalCommand{byPrune, byDelete} {
		t.Run(command.name, func(t *testing.T) {
			e := setup(t)
			command.deploy(e, hullDefinition("a", "v1")+hull("a", "name: dropped"))
			link := e.Faults(func(r proxy.Request) proxy.Fault {
				if !strings.HasSuffix(r.URL.Path, "/hulls/dropped") {
					return nil
				}
				return func(w http.ResponseWriter, r *http.Request, _ http.Handler) { http.NotFound(w, r) }
			})
			result := command.remove(e, "--timeout", "15s", "-o", "json")
			if action, _ := reportEntry(t, result, "Hull/dropped"); action == "pruned" {
				t.Errorf("a live object is reported as pruned by %s", result)
			}

			link.SetHook(nil)
			command.remove(e).Exits(0)
			expectSet(t, "live Hulls", liveHulls(t, e, "v1"))
		})
	}
}
