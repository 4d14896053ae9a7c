package plan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/adopt"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/inventory"
	"berth.dev/berth/inventory/foreign"
)

const createOnlyNote = "it is create-only, so the change is not applied"

// Classify gives a step its action. A change is tentative until it is validated.
func (p *Plan) Classify(s Step) (Step, error) {
	s.Body = s.Object.Unstructured
	if s.Live == nil || s.Live.GetDeletionTimestamp() != nil && p.Desired.Owner.Owns(s.Live) {
		switch {
		case s.sameInput() && s.Entry.Completed && !s.Object.IsHook(), s.Unverifiable != "":
			s.Action = result.Unchanged
		case s.Live == nil:
			s.Action = result.Created
		default:
			s.Action, s.Note = result.Recreated, "it was being deleted"
		}
		return s, nil
	}
	s.Object = adopt.KeepKappLabels(s.Object, s.Live)
	if s.Body = s.Object.Unstructured; !p.isOurs(s) {
		return p.adopt(s)
	}
	return p.classifyOwn(s), nil
}

func (p *Plan) classifyOwn(s Step) Step {
	kind, policy := s.Object.Kind(), s.Object.Policy
	switch {
	case policy.CreateOnly:
		s.keepLive(createOnlyNote)
	case policy.Hook.Is && p.resumesHooks && p.standsAsApplied(s):
		s.Action, s.Note = result.Unchanged, "a hook that the last run began"
		s.Entry.UID, s.Entry.Desired = s.Live.GetUID(), s.Object.Hash
	case policy.Hook.Is:
		s.rerunHook()
	case p.RollbackTo != 0 && kind == kinds.CRD:
		s.keepLive("a rollback leaves a CRD at its newer form; apply the old manifests to downgrade it")
	case kind == kinds.Job && p.Judges.HasFailed(s.Live):
		s.Action, s.Note = result.Recreated, "it had failed, and is run again"
	case s.sameInput() && s.Live.GetUID() == s.Entry.UID && s.liveFields() == s.Entry.Fields:
		s.Action, s.Entry.ResourceVersion = result.Unchanged, s.Live.GetResourceVersion()
	case policy.Replace && !s.sameInput() && !kinds.IsProtected(kind):
		s.Action, s.Note = result.Recreated, "its annotations say to replace it on any change"
	default:
		s.Action = result.Configured
		// A write that was never confirmed may be what changed it.
		if s.Entry.Desired != "" && s.Entry.Fields != "" && s.liveFields() != s.Entry.Fields {
			s.Drift = &result.Drift{By: fieldset.ChangedBy(s.Live, ownership.FieldManager)}
		}
	}
	return s
}

// keepLive leaves an object as it is. The note is for when the input says otherwise.
func (s *Step) keepLive(note string) {
	if s.Action = result.Unchanged; !s.sameInput() {
		s.Note = note
		if s.Entry.Desired == "" || s.Entry.UID != s.Live.GetUID() {
			s.Entry.Desired, s.Entry.Fields = s.Object.Hash, ""
		}
	}
	// A mark that says to keep it does not get onto the object, so the inventory has it.
	s.Entry.UID, s.Entry.KeepOnPrune, s.Entry.KeepOnDelete = s.Live.GetUID(), s.Object.Policy.KeepOnPrune, s.Object.Policy.KeepOnDelete
}

// isOurs reports whether a live object is the instance's: it has the labels, or it
// is the very object that berth applied and someone took them off.
func (p *Plan) isOurs(s Step) bool {
	return p.Desired.Owner.Owns(s.Live) || ownership.IsUnlabelled(s.Live) && s.Live.GetUID() == s.Entry.UID && s.Entry.Desired != ""
}

// isHalfAdopted reports whether the inventory took an object in, in a run that
// ended before it could label it.
func isHalfAdopted(entry inventory.Entry, live *unstructured.Unstructured) bool {
	return live != nil && entry.Desired == "" && live.GetUID() == entry.UID && ownership.IsUnlabelled(live)
}

// adopt decides whether an object that is not the instance's may become so.
func (p *Plan) adopt(s Step) (Step, error) {
	if err := p.checkAdoption(s); err != nil {
		s.Action = ""
		return s, err
	}
	s.Action, s.Force, s.Adopts = result.Adopted, true, true
	if s.Object.Policy.CreateOnly {
		// Nothing but the labels is written.
		s.keepLive(createOnlyNote)
	} else if s.Object.IsHook() && kinds.RunsToEnd(s.Object.Kind()) {
		s.rerunHook()
	}
	return s, nil
}

func (p *Plan) checkAdoption(s Step) error {
	tool, _ := foreign.OwnerOf(s.Live)
	other := ownership.Of(s.Live)
	inherited := other.Name == "" &&
		(ownership.IsInventoryNamespace(s.Live) || isHalfAdopted(s.Entry, s.Live) || p.timoni != nil && slices.Contains(tool.Apps, p.timoni.App))
	switch {
	case p.Options.OverwriteOwnership || inherited:
	case other.Name == p.Desired.Owner.Name:
		return s.Refuse("it belongs to the instance of this name in namespace %s; did you mean -n %[1]s? To move it, pass --overwrite-ownership", other.Namespace)
	case other.Name != "":
		return s.Refuse("it exists and belongs to %s; pass --overwrite-ownership to adopt it", other)
	case tool.Tool != "":
		return s.Refuse("it exists and belongs to %s; pass --overwrite-ownership to adopt it", tool)
	default:
		return s.Refuse("it exists and is not managed by berth; pass --overwrite-ownership to adopt it")
	}
	if keys := adopt.LostSecretKeys(s.Object, s.Live); len(keys) > 0 {
		return s.Refuse("adopting it would change or remove the values of %s; put the live values into the input, or keep them with the annotation berth.dev/create-only: enabled", strings.Join(keys, ", "))
	}
	return nil
}

// Appeared revises the step of an object that someone has created since the plan was made.
func (p *Plan) Appeared(s Step, live *unstructured.Unstructured) (Step, error) {
	ref, kind := s.Ref(), s.Object.Kind()
	inEveryNamespace := kind == kinds.ServiceAccount && ref.Name == "default" || kind == kinds.ConfigMap && ref.Name == "kube-root-ca.crt"
	// With the instance's labels, it is from an earlier try whose answer was lost.
	if s.Live = live; p.Desired.Owner.Owns(live) || ownership.IsInventoryNamespace(live) || inEveryNamespace && p.NewNamespaces[ref.Namespace] {
		s.Force = true
		return s, nil
	}
	s, err := p.adopt(s)
	if err == nil && s.Action != result.Adopted {
		err = s.Refuse("someone else created it while this run was under way; apply again")
	}
	return s, err
}
