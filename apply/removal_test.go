package apply

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

func toPrune(kind, name string, order int, finalizers ...string) *item {
	parsed := schema.ParseGroupKind(kind)
	it := &item{ref: object.Ref{Group: parsed.Group, Kind: parsed.Kind, Name: name}, action: Pruned, live: &unstructured.Unstructured{}}
	it.entry.Order, it.resource.Plural = order, strings.ToLower(parsed.Kind)+"s"
	it.live.SetFinalizers(finalizers)
	return it
}

func TestRemovalBatches(t *testing.T) {
	const hull, deployment = "Hull.example.com", "Deployment.apps"
	crd := toPrune(crdKind.String(), "hulls.example.com", 0)
	crd.action = Kept
	tests := map[string][]*item{
		"cr | hook | web config | role | ns": {
			toPrune("Namespace", "ns", 5), toPrune("Role."+rbacGroup, "role", 0), toPrune(deployment, "web", 0), toPrune("ConfigMap", "config", 0),
			toPrune("ValidatingWebhookConfiguration."+admissionGroup, "hook", 0), toPrune(hull, "cr", 0),
		},
		"app | db | operator": {crd, toPrune(deployment, "operator", 0), toPrune(hull, "db", 1, "f"), toPrune(deployment, "app", 2)},
		"held | operator":     {crd, toPrune(deployment, "operator", 1), toPrune(hull, "held", 0, "f")},
		"operator | free":     {crd, toPrune(deployment, "operator", 1), toPrune(hull, "free", 0)},
		"app | foreign":       {toPrune(deployment, "app", 1), toPrune(hull, "foreign", 0, "f")},
	}
	for want, items := range tests {
		var batches []string
		for _, batch := range removalBatches(items) {
			var names []string
			for _, it := range batch {
				names = append(names, it.ref.Name)
			}
			batches = append(batches, strings.Join(names, " "))
		}
		if got := strings.Join(batches, " | "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDecideRemoval(t *testing.T) {
	annotated := func(key, value string) func(*item) {
		return func(it *item) { it.live.SetAnnotations(map[string]string{key: value}) }
	}
	tests := map[string]struct {
		kind          string
		change        func(*item)
		prune, remove Action
	}{
		"as applied":            {"Secret", func(*item) {}, Pruned, Pruned},
		"labels taken off":      {"Secret", func(it *item) { it.live.SetLabels(nil) }, Skipped, Skipped},
		"namesake":              {"Secret", func(it *item) { it.live.SetUID("other") }, Skipped, Skipped},
		"unconfirmed write":     {"Secret", func(it *item) { it.live.SetUID("other"); it.entry.Desired = "" }, Pruned, Pruned},
		"marked":                {"Secret", annotated("helm.sh/resource-policy", "keep"), Kept, Kept},
		"marked for delete":     {"Secret", annotated("argocd.argoproj.io/sync-options", "Delete=false"), Pruned, Kept},
		"protected":             {"Namespace", func(*item) {}, Kept, Kept},
		"protection is lifted":  {"Namespace", annotated("berth.dev/prune", "enabled"), Pruned, Pruned},
		"same name, other home": {"Secret", func(it *item) { it.live.SetLabels(map[string]string{instanceLabel: "shop", namespaceLabel: "test"}) }, Skipped, Skipped},
	}
	for name, tt := range tests {
		for operation, want := range map[Operation]Action{OpApply: tt.prune, OpDelete: tt.remove} {
			j := &job{session: &session{}, operation: operation, name: "shop", namespace: "prod", catalog: &cluster.Catalog{}}
			it := toPrune(tt.kind, "a", 0)
			it.entry.UID, it.entry.Desired = "ours", "hash"
			it.live.SetUID("ours")
			it.live.SetLabels(j.withOwnLabels(nil))
			tt.change(it)
			if j.decideRemoval(it); it.action != want || it.forgotten != (want == Skipped) {
				t.Errorf("%s, in %s: got %s (forgotten = %t), want %s", name, operation, it.action, it.forgotten, want)
			}
		}
	}
}

func TestDefaultRollbackTarget(t *testing.T) {
	tests := []struct {
		latest inventory.Revision
		want   int
	}{
		{inventory.Revision{Outcome: inventory.Ready}, 1},
		{inventory.Revision{Outcome: inventory.Ready, Digest: "a"}, 2},
		{inventory.Revision{Outcome: inventory.Applying}, 1},
		{inventory.Revision{Outcome: inventory.Applying, RollbackTo: 1}, 1},
		{inventory.Revision{Outcome: inventory.Interrupted, RollbackTo: 1}, 1},
		{inventory.Revision{Outcome: inventory.Failed, RollbackTo: 1}, 2},
	}
	for _, tt := range tests {
		tt.latest.Number = 4
		record := &inventory.Record{Revisions: []inventory.Revision{
			{Number: 1, Digest: "a", Outcome: inventory.Ready}, {Number: 2, Digest: "b", Outcome: inventory.Unverified}, {Number: 3, Digest: "c", Outcome: inventory.Pending}, tt.latest,
		}}
		if got := defaultTarget(record).Number; got != tt.want {
			t.Errorf("after %+v: got %d, want %d", tt.latest, got, tt.want)
		}
	}
}
