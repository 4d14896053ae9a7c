package plan

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/order"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// Step is what a run does about one object of the input.
type Step struct {
	Object *desired.Object
	Action result.Action
	// Live is nil for an object that is not known to exist. It may have metadata only.
	Live *unstructured.Unstructured
	// Entry is what the inventory is to say if nothing is written.
	Entry inventory.Entry

	// Body is what is sent: the object, less what is left to others.
	Body *unstructured.Unstructured
	// Preview is the object as the write would leave it, with [Options.Review].
	Preview *unstructured.Unstructured
	// Force takes conflicting fields from their managers.
	Force bool
	// Adopts says that the live object gets the instance's labels before any is written.
	Adopts bool
	// HandOver is a replica count to give to another field manager before the write.
	HandOver *int64
	// Restart, if set, rolls the workload's pods once the step is written.
	Restart *Restart
	// Expansions are made before a StatefulSet is written.
	Expansions []Expansion
	// Deferred says that the server could not try the change beforehand.
	Deferred bool
	// Unrestored is why a rollback leaves the object as it is.
	Unrestored error
	// Unverifiable is why the gate cannot judge the object.
	Unverifiable string

	Note     string
	Warnings []string
	Drift    *result.Drift
	Diff     *result.Diff

	recorded inventory.Entry
	stage    order.Stage
	// volatile says that the step rests on something that the inventory cannot
	// vouch for, so the next run must ask the server again.
	volatile bool
	// newTemplate is the hash of the pod template, if the dry run has shown a new one.
	newTemplate string
	// overwrites says that an adoption changes more than the object's metadata.
	overwrites bool
	// sharesPullSecrets says that the body has the pull secrets that OpenShift added.
	sharesPullSecrets bool
}

// Ref returns the reference to the step's object.
func (s Step) Ref() object.Ref { return s.Entry.Ref }

// HasWork reports whether the step does more than hold its object before the gate.
func (s Step) HasWork() bool { return s.Action.Changes() || s.Restart != nil && !s.Restart.Late }

// Applies reports whether the step sends its body.
func (s Step) Applies() bool { return s.Action.Changes() && (s.Restart == nil || !s.Restart.Only) }

// Row reports the step as if it had been carried out.
func (s Step) Row() *outcome.Row {
	row := &outcome.Row{
		Ref: s.Ref(), APIVersion: s.Object.Resource.APIVersion(), Desired: s.Object.Object, Entry: s.Entry,
		Action: s.Action, Note: s.Note, Warnings: s.Warnings, Drift: s.Drift, Diff: s.Diff,
	}
	if s.Unrestored != nil {
		row.SetVerdict(health.Failed, "NotRestored", outcome.FirstLine(s.Unrestored))
	}
	return row
}

// Confirmed returns the step with an entry which says that the written object is as desired.
func (s Step) Confirmed(written *unstructured.Unstructured) Step {
	return s.confirmed(written, s.hashFields(written))
}

func (s Step) confirmed(live *unstructured.Unstructured, fields string) Step {
	if s.volatile {
		fields = ""
	}
	s.Entry.Kept = nil
	s.Entry.UID, s.Entry.ResourceVersion, s.Entry.Desired, s.Entry.Fields = live.GetUID(), live.GetResourceVersion(), s.Object.Hash, fields
	return s
}

func (s Step) hashFields(obj *unstructured.Unstructured) string {
	return fieldset.Hash(obj, ownership.FieldManager, s.Object.Policy.Ignored)
}

// liveFields returns the hash of berth's fields as they are now.
func (s Step) liveFields() string {
	if s.Entry.Describes(s.Live) {
		return s.Entry.Fields
	}
	return s.hashFields(s.Live)
}

func (s Step) sameInput() bool { return s.Entry.Desired == s.Object.Hash }

// RefusalError is an error of berth's own about an object, which needs no explaining.
type RefusalError struct{ error }

func (e *RefusalError) Unwrap() error { return e.error }

// Refuse returns a [RefusalError] at the place where the object was written.
func (s Step) Refuse(format string, args ...any) error {
	return &RefusalError{s.Object.Errorf(format, args...)}
}

// IsRefusal reports whether err is berth's own, and not the server's.
func IsRefusal(err error) bool { return errors.As(err, new(*RefusalError)) }
