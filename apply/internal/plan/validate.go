package plan

import (
	"maps"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/adopt"
	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/restart"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/object"
)

// Validate revises a step by what the server says to its change, so that one bad
// object stops the run before the first write.
func (val *Validator) Validate(s Step, v *snapshot.View) (Step, error) {
	if _, served := v.APIs.Exact(s.Object.Resource.GroupVersionKind); !served {
		// Whether it exists is still found out, so that nothing is adopted unawares.
		s, err := val.findUnlabelled(s, v)
		return val.deferred(s, "its CRD comes with this run"), err
	}
	if val.plan.NewNamespaces[s.Ref().Namespace] {
		return val.tryElsewhere(s, v)
	}
	tried, trial, err := val.plan.Try(s, v)
	if s.Live == nil && (err != nil || !trial.Created) && !apierr.IsOutage(err) && !v.Pending() {
		// The dry run is the cheapest way to learn that it exists without the instance's label.
		found, findErr := val.findUnlabelled(s, v)
		if findErr != nil || !found.Action.Changes() {
			return found, findErr
		}
		if found.Live != nil {
			tried, trial, err = val.plan.Try(found, v)
		}
	}
	if err == nil {
		return val.accept(tried, trial, v)
	}
	switch reason := val.reasonToDefer(tried, err); {
	case reason == "":
		return tried, err
	case apierr.IsMissingNamespace(err):
		return val.tryElsewhere(tried, v)
	default:
		return val.deferred(tried, reason), nil
	}
}

func (val *Validator) findUnlabelled(s Step, v *snapshot.View) (Step, error) {
	if s.Live != nil || v.Listed(s.Ref(), s.Entry.Version).Presence == snapshot.Unserved {
		return s, nil
	}
	if s.Live = v.Proven(s.Ref(), s.Entry.Version).Live; v.Pending() {
		return s, snapshot.ErrPending
	} else if s.Live == nil {
		return s, nil
	}
	return val.plan.Classify(s)
}

// accept draws the conclusion from a dry run that succeeded.
func (val *Validator) accept(s Step, trial snapshot.DryRun, v *snapshot.View) (Step, error) {
	s.Warnings = slices.Concat(s.Warnings, trial.Warnings)
	after := trial.Object
	if s.Action == result.Configured && s.HandOver == nil && s.alreadyHolds(after) {
		s.Action, s.Drift = result.Unchanged, nil
		return s.confirmed(s.Live, s.liveFields()), nil
	}
	if s.Action == result.Adopted {
		var err error
		if after, err = (adopt.Object{Desired: s.Object, Live: s.Live}).Result(after); err != nil {
			return s, err
		}
		// Replacing the whole object lets the server fill its defaults in again.
		if replaced := v.Try(snapshot.Replace, s.Object.Resource, after); replaced.Err == nil {
			after = replaced.Object
		} else if !apierrors.IsConflict(replaced.Err) {
			return s, replaced.Err
		}
		s.overwrites = !reflect.DeepEqual(withoutMetadata(after), withoutMetadata(s.Live))
	}
	if s.Live != nil && s.Action != result.Recreated && s.Object.Ref.Group == "apps" && restart.TemplateHash(after) != restart.TemplateHash(s.Live) {
		s.newTemplate = restart.TemplateHash(after)
	}
	if err := val.checkPodSecurity(s, after, v); err != nil {
		return s, err
	}
	return val.plan.checkDroppedFields(val.withDiff(s, after), after, v)
}

func withoutMetadata(obj *unstructured.Unstructured) map[string]any {
	content := maps.Clone(obj.Object)
	delete(content, "metadata")
	delete(content, "status")
	return content
}

// alreadyHolds reports whether the write that a dry run shows would change nothing.
func (s Step) alreadyHolds(trial *unstructured.Unstructured) bool {
	if s.hashFields(trial) == s.liveFields() {
		return true
	}
	if len(s.Object.Policy.Ignored) == 0 && !s.sharesPullSecrets {
		return false
	}
	// Who changes an ignored part of an atomic list takes the whole list, and
	// a write would only win a share of it back.
	after, path := desired.Editable(trial), fieldset.Path{"metadata", "managedFields"}
	managers, _ := path.Get(s.Live.Object)
	path.Set(after.Object, managers)
	return reflect.DeepEqual(after.Object, s.Live.Object)
}

func (val *Validator) withDiff(s Step, after *unstructured.Unstructured) Step {
	if val.plan.Options.Review {
		s.Preview = after
	}
	if val.plan.Options.Diff {
		s.Diff = outcome.Diff(s.Live, after)
	}
	return s
}

// deferred accepts a step that the server cannot try yet.
func (val *Validator) deferred(s Step, reason string) Step {
	if s.Deferred = true; val.plan.Options.DryRun {
		s.Note = "not validated: " + reason
	}
	return val.withDiff(s, s.Body)
}

// tryElsewhere tries an object whose namespace does not exist yet in one that does.
func (val *Validator) tryElsewhere(s Step, v *snapshot.View) (Step, error) {
	if err := Malformed(s.Object, metav1.NamespaceDefault, v); v.Pending() || err != nil && val.reasonToDefer(s, err) == "" {
		return s, err
	}
	return val.deferred(s, "its namespace comes with this run"), nil
}

// Malformed tries an object in a namespace, and returns only what is wrong with it
// in itself. Permissions, policies and objects there say nothing about its own.
func Malformed(o *desired.Object, namespace string, v *snapshot.View) error {
	body := desired.Editable(o.Unstructured)
	body.SetNamespace(namespace)
	err := v.Try(snapshot.ForceApply, o.Resource, body).Err
	switch {
	case apierr.IsMissingNamespace(err) && namespace != metav1.NamespaceDefault:
		return Malformed(o, metav1.NamespaceDefault, v)
	case !apierr.IsMalformed(err) || apierr.IsAllocated(err):
		return nil
	case apierr.IsSchemaViolation(err):
		return err
	}
	if namesake, getErr := v.Get(object.RefOf(body), o.Resource.Version); namesake != nil || getErr != nil {
		return nil //nolint:nilerr // in doubt, the object is not at fault
	}
	return err
}

// Tolerate lets a rollback go on without an object that it cannot restore.
func (p *Plan) Tolerate(s Step, err error) (Step, error) {
	if err == nil || p.RollbackTo == 0 || s.Live == nil || !p.Desired.Owner.Owns(s.Live) || apierr.IsOutage(err) || apierr.IsAccessDenial(err) {
		return s, err
	}
	s.Action, s.Unrestored = result.Skipped, err
	return s, nil
}
