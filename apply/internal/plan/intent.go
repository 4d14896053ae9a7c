package plan

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/adopt"
	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/prune"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// checkIntent refuses an input that looks like another instance's, or like this
// one's in the wrong namespace.
func (p *Plan) checkIntent() error {
	running := lists.Filter(p.Removals.All, func(d prune.Decision) bool { return d.Verdict == prune.Delete && !d.GivenUp && runsPods(d.Live) })
	if p.Options.PruneAll || p.RollbackTo != 0 || len(running) == 0 {
		return nil
	}
	input := slices.Concat(p.Desired.Objects, p.Desired.Skipped)
	inInput := desired.Index(input)
	kept := lists.Filter(p.Record.Contents.Entries, func(entry inventory.Entry) bool { return inInput[entry.Ref] != nil })
	if slices.ContainsFunc(kept, func(entry inventory.Entry) bool { return kinds.IsWorkload(entry.GroupKind()) }) {
		return nil
	}
	const advice = "if you mean it, pass --prune-all"
	name := p.Desired.Owner.Name
	for _, d := range running {
		// What a chart gives no namespace, such as a ClusterRole, is kept even then.
		if i := slices.IndexFunc(input, func(o *desired.Object) bool { return o.Kind() == d.Entry.GroupKind() && o.Ref.Name == d.Entry.Name }); i >= 0 {
			return fmt.Errorf("this run keeps no workload of instance %s, and would prune the running %s: the input has it in namespace %s, as when a chart is rendered without -n %s; %s",
				name, d.Entry.Ref, input[i].Ref.Namespace, d.Entry.Namespace, advice)
		}
	}
	if len(kept) > 0 {
		return nil
	}
	return fmt.Errorf("this run keeps nothing that instance %s has deployed, and would prune the running %s: check that the instance name and the input belong together; %s",
		name, running[0].Entry.Ref, advice)
}

func runsPods(live *unstructured.Unstructured) bool {
	switch kind := live.GroupVersionKind().GroupKind(); {
	case kind == kinds.Pod:
		return fieldset.Text(live, "status", "phase") == "Running"
	case kind == kinds.Job:
		active, _, _ := unstructured.NestedInt64(live.Object, "status", "active")
		return active > 0
	case object.PodSpecPath(kind) == "spec.template.spec" && kind.Kind != "ControllerRevision":
		replicas, _ := adopt.ReplicasPath.Get(live.Object)
		return replicas != int64(0)
	}
	return false
}
