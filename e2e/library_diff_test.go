package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/apply"
	"berth.dev/berth/e2e/proxy"
	"berth.dev/berth/e2e/rig"
)

// patchAfterFirstList changes a ConfigMap between the server's first list of them and its arrival.
func patchAfterFirstList(t *testing.T, e *rig.Env, name, patch string) proxy.Hook {
	listed := false
	return func(r proxy.Request) proxy.Fault {
		if listed || r.IsWatch() || !strings.HasSuffix(r.URL.Path, "/configmaps") {
			return nil
		}
		listed = true
		return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			answer := httptest.NewRecorder()
			server.ServeHTTP(answer, r)
			if _, err := e.Cluster.Client.CoreV1().ConfigMaps(e.Namespace).Patch(r.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
				t.Error(err)
			}
			maps.Copy(w.Header(), answer.Header())
			_, _ = answer.Body.WriteTo(w)
		}
	}
}

func TestLibraryWithDiffsDeletesOnlyTheVersionThatItChecked(t *testing.T) {
	for change, patch := range map[string]string{
		"marked to be kept": `{"metadata": {"annotations": {"berth.dev/prune": "disabled"}}}`,
		"adopted":           `{"metadata": {"labels": {"berth.dev/instance": "other"}}}`,
	} {
		for _, operation := range []string{"prune", "delete"} {
			t.Run(fmt.Sprint(operation, " ", change), func(t *testing.T) {
				e := setup(t)
				applyShop(e, remainder+markedConfigMap("changed", "1", "")+markedConfigMap("plain", "1", "")).Exits(0)
				e.Faults(patchAfterFirstList(t, e, "changed", patch))

				cluster, opts := connectLibrary(t, e), apply.DefaultOptions()
				opts.Diff = true
				if operation == "prune" {
					applyThroughLibrary(t, e, cluster, remainder, opts)
				} else if _, err := cluster.Delete(t.Context(), e.Namespace, "shop", opts); err != nil {
					t.Fatal(err)
				}
				expectDeleted(t, e, "configmap/plain")
				expectUndeleted(t, e, "configmap/changed")
			})
		}
	}
}
