package plan

import (
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/order"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/prune"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/inventory"
	"berth.dev/berth/inventory/foreign"
)

// leaveSharedCRDs sets aside the CRDs of a chart's crds directory that someone else
// has installed. Only those that belong to nobody, as Helm leaves them, can be adopted.
func (p *Plan) leaveSharedCRDs() {
	p.Steps = slices.DeleteFunc(p.Steps, func(s Step) bool {
		if !s.Object.ChartCRD || s.Live == nil || p.isOurs(s) || isHalfAdopted(s.Entry, s.Live) {
			return false
		}
		tool, _ := foreign.OwnerOf(s.Live)
		row := s.Row()
		row.Action, row.Leaves, row.Note = result.Skipped, true, "it is installed already, and is left in place"
		advice := "upgrade it where it was installed"
		if ownership.IsUnlabelled(s.Live) && len(tool.Apps) == 0 {
			if p.Options.OverwriteOwnership {
				return false
			}
			advice = "pass --overwrite-ownership to adopt and upgrade it"
		}
		if !sameVersions(s.Object.Unstructured, s.Live) {
			row.Warnings = []string{"the installed CRD differs from the chart's; " + advice}
		}
		p.Dormant = append(p.Dormant, *row)
		return true
	})
}

// sameVersions compares two CRDs' versions and schemas as the server stores them.
func sameVersions(a, b *unstructured.Unstructured) bool {
	var one, other apiextensionsv1.CustomResourceDefinition
	convert := runtime.DefaultUnstructuredConverter.FromUnstructured
	return convert(a.Object, &one) == nil && convert(b.Object, &other) == nil && equality.Semantic.DeepEqual(one.Spec.Versions, other.Spec.Versions)
}

// chartStage puts a chart's crds directory before all else, and an object in the
// place of a hook of its name, which other hooks may need.
func chartStage(o *desired.Object, stage order.Stage, event annotations.Events) order.Stage {
	if o.ChartCRD {
		return order.Stage{Phase: -2}
	}
	for _, hook := range o.Namesakes {
		if hook.Before&event != 0 {
			return order.Stage{Phase: -1, Weight: hook.Weight}
		}
	}
	return stage
}

// takesTurns reports whether one of two instances of a bundle waits for the other.
func takesTurns(drafts []*Plan, a, b string) bool {
	needs := map[string][]string{}
	for _, p := range drafts {
		needs[p.Desired.Owner.Name] = p.Desired.Instance.DependsOn
	}
	reaches := func(from, to string) bool {
		found := []string{from}
		for i := 0; i < len(found); i++ {
			found = append(found, slices.DeleteFunc(slices.Clone(needs[found[i]]), func(name string) bool { return slices.Contains(found, name) })...)
		}
		return slices.Contains(found, to)
	}
	return reaches(a, b) || reaches(b, a)
}

// isCommandHook reports whether an entry is what berth test or berth delete has left of a hook of the input.
func (p *Plan) isCommandHook(entry inventory.Entry) bool {
	return entry.Hook && slices.ContainsFunc(p.Desired.Skipped, func(o *desired.Object) bool {
		return o.Ref == entry.Ref && o.Policy.Hook.Commands != 0
	})
}

// WithHooks returns entries with those of the hooks that a command runs. However
// such a hook goes, it has no bearing on the instance's state.
func WithHooks(entries []inventory.Entry, hooks []*outcome.Row) []inventory.Entry {
	entries = slices.Clone(entries)
	for _, hook := range outcome.Entries(hooks) {
		hook.Completed, hook.Adoption = true, inventory.Adoption{}
		if i := slices.IndexFunc(entries, func(e inventory.Entry) bool { return e.Ref == hook.Ref }); i < 0 {
			entries = append(entries, hook)
		} else if entries[i].Hook {
			entries[i] = hook
		}
	}
	return entries
}

// CheckDeleteHooks refuses to run delete hooks, which can destroy data, in a delete that is to keep it.
func CheckDeleteHooks(request prune.Request, decisions prune.Decisions) error {
	for _, d := range decisions.All {
		protected := kinds.IsProtected(d.Entry.GroupKind()) || strings.Contains(d.Reason, "--include-protected")
		if d.Verdict == prune.Keep && protected && !request.IncludeProtected {
			return fmt.Errorf("the chart of instance %s has delete hooks, which can destroy data, and this delete would keep %s; pass --include-protected to run them and delete protected objects too, or --no-hooks to do neither",
				request.Owner.Name, d.Entry.Ref)
		}
	}
	return nil
}
