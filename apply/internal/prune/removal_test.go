package prune

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply/internal/fixture"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/object"
)

func toPrune(kind, name string, order int, finalizers ...string) Decision {
	parsed := schema.ParseGroupKind(kind)
	var d Decision
	d.Entry.Ref, d.Entry.Order = object.Ref{Group: parsed.Group, Kind: parsed.Kind, Name: name}, order
	d.Resource.GroupVersionKind, d.Resource.Plural = parsed.WithVersion("v1"), strings.ToLower(parsed.Kind)+"s"
	d.Live = &unstructured.Unstructured{}
	d.Live.SetFinalizers(finalizers)
	return d
}

func TestRemovalBatches(t *testing.T) {
	const hull, deployment = "Hull.example.com", "Deployment.apps"
	crd := toPrune(kinds.CRD.String(), "hulls.example.com", 0)
	crd.Verdict = Keep
	tests := map[string][]Decision{
		"cr | hook | web config | role | ns": {
			toPrune("Namespace", "ns", 5), toPrune("Role."+kinds.RBACGroup, "role", 0), toPrune(deployment, "web", 0), toPrune("ConfigMap", "config", 0),
			toPrune("ValidatingWebhookConfiguration."+kinds.AdmissionGroup, "hook", 0), toPrune(hull, "cr", 0),
		},
		"app | db | operator": {crd, toPrune(deployment, "operator", 0), toPrune(hull, "db", 1, "f"), toPrune(deployment, "app", 2)},
		"held | operator":     {crd, toPrune(deployment, "operator", 1), toPrune(hull, "held", 0, "f")},
		"operator | free":     {crd, toPrune(deployment, "operator", 1), toPrune(hull, "free", 0)},
		"app | foreign":       {toPrune(deployment, "app", 1), toPrune(hull, "foreign", 0, "f")},
	}
	for want, all := range tests {
		var batches []string
		for _, batch := range (Decisions{All: all}).Batches() {
			var names []string
			for _, d := range batch {
				names = append(names, d.Entry.Name)
			}
			batches = append(batches, strings.Join(names, " "))
		}
		if got := strings.Join(batches, " | "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDecideRemoval(t *testing.T) {
	annotated := func(key, value string) func(*Decision) {
		return func(d *Decision) { d.Live.SetAnnotations(map[string]string{key: value}) }
	}
	tests := map[string]struct {
		kind          string
		change        func(*Decision)
		prune, remove result.Action
	}{
		"as applied":           {"Secret", func(*Decision) {}, result.Pruned, result.Pruned},
		"labels taken off":     {"Secret", func(d *Decision) { d.Live.SetLabels(nil) }, result.Skipped, result.Skipped},
		"namesake":             {"Secret", func(d *Decision) { d.Live.SetUID("other") }, result.Skipped, result.Skipped},
		"unconfirmed write":    {"Secret", func(d *Decision) { d.Live.SetUID("other"); d.Entry.Desired = "" }, result.Pruned, result.Pruned},
		"marked":               {"Secret", annotated("helm.sh/resource-policy", "keep"), result.Kept, result.Kept},
		"marked for delete":    {"Secret", annotated("argocd.argoproj.io/sync-options", "Delete=false"), result.Pruned, result.Kept},
		"protected":            {"Namespace", func(*Decision) {}, result.Kept, result.Kept},
		"protection is lifted": {"Namespace", annotated("berth.dev/prune", "enabled"), result.Pruned, result.Pruned},
		"same name, other home": {"Secret", func(d *Decision) {
			d.Live.SetLabels(map[string]string{ownership.InstanceLabel: "shop", ownership.NamespaceLabel: "test"})
		}, result.Skipped, result.Skipped},
	}
	for name, tt := range tests {
		for deleting, want := range map[bool]result.Action{false: tt.prune, true: tt.remove} {
			d := toPrune(tt.kind, "a", 0)
			d.Entry.UID, d.Entry.Desired = "ours", "hash"
			d.Live.SetUID("ours")
			d.Live.SetLabels(fixture.Owner.Labels(nil))
			tt.change(&d)
			d.Verdict, _ = Request{Owner: fixture.Owner, Deleting: deleting}.judge(&d)
			if row := d.Row(false); row.Action != want || row.Leaves != (want == result.Skipped) {
				t.Errorf("%s, deleting = %t: got %s (leaves the inventory = %t), want %s", name, deleting, row.Action, row.Leaves, want)
			}
		}
	}
}
