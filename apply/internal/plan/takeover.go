package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/adopt"
	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/prune"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory"
	"berth.dev/berth/inventory/foreign"
	"berth.dev/berth/object"
)

// findTimoni looks for a timoni instance that this one continues: the same name,
// module and bundle. Its objects are adopted with no flag.
func (p *Plan) findTimoni(v *snapshot.View) error {
	instance := p.Desired.Instance
	if instance.Source.Kind != object.Module || p.Record.Contents.Installed {
		return nil
	}
	found, err := adopt.Timoni(p.Desired.Owner, v)
	if found != nil && found.Source.Module == instance.Source.Module && found.Bundle == instance.Bundle {
		p.timoni = found
	}
	return err
}

// mayTakeOver reports whether the run must look for existing objects before it schedules hooks.
func (p *Plan) mayTakeOver() bool {
	return !p.Record.Contents.Installed && (p.timoni != nil || p.Options.OverwriteOwnership && slices.ContainsFunc(p.Desired.Objects, (*desired.Object).IsHook))
}

func (p *Plan) decideTakeover(adopted []Step, v *snapshot.View) (err error) {
	r := adopt.Request{Owner: p.Desired.Owner, Now: p.Now, Adopted: lists.Map(adopted, func(s Step) *unstructured.Unstructured { return s.Live })}
	r.RendersChart = p.Desired.Instance.Source.Kind == object.Chart
	if p.timoni != nil {
		r.Known = append(r.Known, adopt.Lead(p.timoni.App, p.Desired.Owner.Namespace))
	}
	if p.RollbackTo == 0 && p.holdsLastAdopted() {
		// The marks that led to these are gone.
		r.Known = append(r.Known, p.Record.Contents.Takeovers...)
	}
	if len(r.Adopted)+len(r.Known) > 0 {
		input := desired.Index(slices.Concat(p.Desired.Skipped, p.Desired.Objects))
		r.InInput = func(ref object.Ref) bool { return input[ref] != nil || p.Bundle.Wanted[ref] != "" }
		p.Takeover, err = adopt.Decide(r, v)
	}
	p.Installed = p.Record.Contents.Installed || p.takesOver(adopted)
	return err
}

// holdsLastAdopted reports whether the input goes on with the last adoption. If it
// does not, the user has given that takeover up.
func (p *Plan) holdsLastAdopted() bool {
	last := 0
	for _, entry := range p.Record.Contents.Entries {
		last = max(last, entry.Adopted)
	}
	return last != 0 && slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Entry.Adopted == last })
}

// takesOver reports whether the run takes over an old app's record, or a workload.
func (p *Plan) takesOver(adopted []Step) bool {
	return len(p.Takeover.Apps) > 0 || slices.ContainsFunc(adopted, func(s Step) bool { return kinds.IsWorkload(s.Object.Kind()) && !s.Object.IsHook() })
}

// takeIn makes the rest of an app that is taken over whole obsolete objects of the instance.
func (p *Plan) takeIn(v *snapshot.View) {
	listed := map[object.Ref]bool{}
	for i, c := range p.Obsolete {
		listed[c.Entry.Ref] = true
		p.Obsolete[i].GivenUp = c.Entry.Inherited && p.Takeover.Whole
		p.Obsolete[i].Joining = c.Entry.Fields == "" && isHalfAdopted(c.Entry, v.Proven(c.Entry.Ref, c.Entry.Version).Live)
	}
	for _, left := range p.Takeover.Rest {
		if ref := object.RefOf(left.Live); !listed[ref] {
			entry := inventory.Entry{Ref: ref, Version: left.Resource.Version, UID: left.Live.GetUID(), Stale: true, Adoption: inventory.Adoption{Inherited: true}}
			listed[ref], p.Obsolete = true, append(p.Obsolete, prune.Candidate{Entry: entry, GivenUp: true, Joining: true})
		}
	}
	for i, s := range p.Steps {
		if s.Adopts && slices.ContainsFunc(p.Takeover.Partial, func(app foreign.App) bool { return app.Tool == foreign.Helm && app.Owns(s.Live) }) {
			p.Steps[i].Entry.Shielded = s.Live.GetAnnotations()[foreign.HelmResourcePolicy] == ""
		}
	}
}

// Adoptions returns the objects that get the instance's labels before any is written.
func (p *Plan) Adoptions() []adopt.Object {
	var adopted []adopt.Object
	for _, s := range p.Steps {
		if s.Adopts {
			adopted = append(adopted, adopt.Object{Desired: s.Object, Live: s.Live, Shield: s.Entry.Shielded})
		}
	}
	for _, d := range p.Removals.All {
		if d.Joining && d.Live != nil {
			adopted = append(adopted, adopt.Object{Live: d.Live})
		}
	}
	return adopted
}

// NeedsBaseline reports whether what runs now must be stored as a revision to go back to.
func (p *Plan) NeedsBaseline() bool {
	adopted := lists.Filter(p.Steps, func(s Step) bool { return s.Adopts })
	if p.RollbackTo != 0 || len(p.Baseline(object.Instance{}).Objects) == 0 {
		return false
	}
	// A run that was cut short has stored one already if it got to label anything.
	if slices.ContainsFunc(p.Record.Revisions, func(r inventory.Revision) bool { return r.Baseline }) &&
		slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Entry.Provisional && s.Live != nil && !s.Adopts }) {
		return false
	}
	// What comes from another instance is in the history of that one.
	return p.takesOver(adopted) || p.Record.Contents.Installed && slices.ContainsFunc(adopted, func(s Step) bool { return s.overwrites && ownership.IsUnlabelled(s.Live) })
}

// Baseline returns what runs now as an input: the instance's own last good one, and the adopted objects as they are.
func (p *Plan) Baseline(own object.Instance) object.Instance {
	baseline := object.Instance{
		Source: object.Source{Kind: object.Manifests, Location: "before the takeover"}, HealthRules: own.HealthRules,
		// The adopted objects hold the same decrypted and looked-up values as the input.
		Secrets: slices.Concat(own.Secrets, p.Desired.Instance.Secrets),
	}
	if p.Takeover.Helm != nil {
		// After a rollback the release may be gone, and the chart must still find its values and passwords.
		baseline.Values, baseline.ChartState = p.Takeover.Helm.Values, p.Desired.Instance.ChartState
	}
	adopted := map[object.Ref]bool{}
	for _, a := range p.Adoptions() {
		if adopted[object.RefOf(a.Live)] = true; !a.IsRunAfresh() {
			baseline.Objects = append(baseline.Objects, object.Object{Unstructured: a.Manifest()})
		}
	}
	for _, obj := range own.Objects {
		if _, replaced := desired.Find(adopted, object.RefOf(obj.Unstructured), p.Desired.Owner.Namespace); !replaced {
			baseline.Objects = append(baseline.Objects, obj)
		}
	}
	return baseline
}
