package plan

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/prune"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/parallel"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// matchInventory gives each object a step with its entry. The entries left over are obsolete.
func (p *Plan) matchInventory() {
	entries := make(map[object.Ref]inventory.Entry, len(p.Record.Contents.Entries))
	for _, entry := range p.Record.Contents.Entries {
		entries[entry.Ref] = entry
	}
	p.Steps = lists.Map(p.resumeGeneratedHooks(), func(o *desired.Object) Step {
		s := Step{Object: o, Entry: entries[o.Ref], recorded: entries[o.Ref]}
		s.Entry.Ref, s.Entry.Version, s.Entry.Stale = o.Ref, o.Resource.Version, false
		s.Entry.Hook, s.Entry.Generated, s.Entry.KeepOnPrune, s.Entry.KeepOnDelete = o.IsHook(), o.Generated, "", ""
		delete(entries, o.Ref)
		return s
	})
	for _, entry := range p.Record.Contents.Entries {
		if _, left := entries[entry.Ref]; left {
			p.Obsolete = append(p.Obsolete, prune.Candidate{Entry: entry})
		}
	}
}

// observe gives each step its live object. It asks for all it can at once, since
// each return of [snapshot.ErrPending] costs a round trip.
func (p *Plan) observe(v *snapshot.View) error {
	for _, s := range p.Steps {
		v.Listed(s.Ref(), s.Entry.Version)
	}
	for _, c := range p.Obsolete {
		v.Proven(c.Entry.Ref, c.Entry.Version)
	}
	errs := []error{p.findTimoni(v), p.checkOwnNamespace(v)}
	provesAll := p.mayTakeOver()
	for i := range p.Steps {
		s := &p.Steps[i]
		known := v.Listed(s.Ref(), s.Entry.Version)
		// Objects in a new Namespace cannot be tried out where they belong.
		if known.Presence == snapshot.Unlisted && (provesAll || s.Object.ChartCRD || s.Object.Kind() == kinds.Namespace) {
			v.Proven(s.Ref(), s.Entry.Version)
		}
		if s.Live = known.Live; known.Presence == snapshot.Unreadable {
			errs = append(errs, p.assumeAsRecorded(s, known.Err))
		} else if p.needsWhole(*s) {
			v.Whole(s.Ref(), s.Entry.Version)
		}
		if s.Object.Kind() == kinds.Namespace {
			p.NewNamespaces[s.Ref().Name] = s.Live == nil
		}
	}
	if v.Pending() {
		return snapshot.ErrPending
	}
	return parallel.Join(errs...)
}

// needsWhole reports whether an object's metadata is too little to plan by.
func (p *Plan) needsWhole(s Step) bool {
	if s.Live == nil || s.Entry.Describes(s.Live) && s.sameInput() {
		return false
	}
	kind := s.Object.Kind()
	// An API error may quote the values that a Secret has now.
	return !s.Entry.Describes(s.Live) || p.Options.Diff || p.Options.Review || len(s.Object.Policy.Ignored) > 0 || kind == kinds.Secret ||
		kind.Group == "apps" || kinds.IsCustom(kind) || s.Object.Object.Object["imagePullSecrets"] != nil
}

// assumeAsRecorded plans by the inventory for an object that cannot be converted,
// since this run may be the one that repairs the conversion webhook. The gate still
// has to read it.
func (p *Plan) assumeAsRecorded(s *Step, cause error) error {
	// Ignored fields are copied from the live object.
	if s.Entry.UID == "" || !s.sameInput() && len(s.Object.Policy.Ignored) > 0 {
		return cause
	}
	p.Notes = append(p.Notes, fmt.Sprintf("%s cannot be read for planning, so they were not checked for drift: %v", s.Object.Resource.Plural, cause))
	s.Live = &unstructured.Unstructured{}
	s.Live.SetGroupVersionKind(s.Object.Resource.GroupVersionKind)
	s.Live.SetNamespace(s.Ref().Namespace)
	s.Live.SetName(s.Ref().Name)
	s.Live.SetLabels(s.Object.GetLabels())
	s.Live.SetUID(s.Entry.UID)
	s.Live.SetResourceVersion(s.Entry.ResourceVersion)
	return nil
}

// checkOwnNamespace finds out whether the instance's namespace must be created.
// It is only when it is known to be missing: a user may be unable to look.
func (p *Plan) checkOwnNamespace(v *snapshot.View) error {
	if p.Record.Exists() {
		return nil
	}
	live, err := v.Get(kinds.NamespaceRef(p.Desired.Owner.Namespace), "v1")
	if apierrors.IsForbidden(err) {
		return nil
	}
	p.NewNamespaces[p.Desired.Owner.Namespace] = err == nil && live == nil
	return err
}
