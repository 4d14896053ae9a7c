package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/prune"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lint"
	"berth.dev/berth/object"
)

// recreate decides whether a change to immutable fields may be made by deleting
// the object and creating it again.
func (p *Plan) recreate(s Step, immutable []string) (Step, error) {
	if s.Object.Kind() == kinds.StatefulSet {
		if changed := s.changedFields(); len(changed) > 0 {
			immutable = changed
		}
	}
	names := strings.Join(immutable, ", ")
	switch {
	case kinds.IsProtected(s.Object.Kind()):
		return s, s.Refuse("%s cannot be changed, and berth never recreates a %s, as what it holds would be lost; undo the change or use a new name", names, s.Ref().Kind)
	case s.Action == result.Adopted:
		return s, s.Refuse("%s cannot be changed, and berth does not recreate what it is adopting; adopt it as it is, then change it", names)
	case !p.Options.Force && !s.Object.Policy.Recreate && !annotations.Of(s.Live).Recreate:
		return s, s.Refuse("%s cannot be changed; pass --force to delete the object and create it again%s", names, s.whatForceKeeps())
	}
	s.Action, s.Note = result.Recreated, names+" cannot be changed in place"
	return s, nil
}

// tryReplacement makes sure that the new object will be accepted before the old
// one is deleted. The server validates and admits a create before it finds the
// name taken, so "already exists" is the good answer. So is a quota, the last of
// the checks, that lacks only the place which the old object holds.
func (p *Plan) tryReplacement(s Step, mayOwnPVCs bool, v *snapshot.View) (Step, snapshot.DryRun, error) {
	s, aroundErr := p.aroundPods(s, v)
	s.HandOver = nil
	trial := v.Try(snapshot.Create, s.Object.Resource, s.withoutOwnAllocations())
	err := trial.Err
	if apierrors.IsAlreadyExists(err) || apierr.IsCountQuotaFull(s.Object.Resource, err) {
		err = nil
	}
	if mayOwnPVCs {
		err = cmp.Or(s.checkOwnedPVCs(v), err)
	}
	return s, snapshot.DryRun{Object: s.WithKept(s.Body), Warnings: trial.Warnings}, cmp.Or(aroundErr, err)
}

// checkOwnedPVCs refuses a recreation that would take a PVC with it.
func (s Step) checkOwnedPVCs(v *snapshot.View) error {
	if s.OrphansPods() {
		return nil
	}
	pvcs, err := prune.OwnedPVCs(s.Live, v)
	switch kind := s.Object.Kind(); {
	case len(pvcs) > 0:
		return s.Refuse("%s, and recreating the object would delete its PVC %s; undo the change or use a new name", s.Note, pvcs[0].GetName())
	case err == nil, apierrors.IsForbidden(err) && !kinds.IsCustom(kind) && kind != kinds.StatefulSet:
		return nil
	}
	return s.Refuse("cannot tell whether recreating it would delete a PVC: %w", err)
}

// OrphansPods reports whether the step replaces a StatefulSet by one that selects
// the pods that it has now, which are then left in place with their PVCs.
func (s Step) OrphansPods() bool {
	if s.Object.Kind() != kinds.StatefulSet {
		return false
	}
	var wanted, live appsv1.StatefulSet
	convert := runtime.DefaultUnstructuredConverter.FromUnstructured
	if convert(s.Object.Object.Object, &wanted) != nil || convert(s.Live.Object, &live) != nil {
		return true
	}
	selector, err := metav1.LabelSelectorAsSelector(wanted.Spec.Selector)
	return err != nil || selector.Matches(labels.Set(live.Spec.Template.Labels))
}

// withoutOwnAllocations returns the body without the node ports and addresses
// that the live Service holds, and that are free once it is deleted.
func (s Step) withoutOwnAllocations() *unstructured.Unstructured {
	if s.Object.Kind() != kinds.Service {
		return s.Body
	}
	body, held := s.Body.DeepCopy(), slices.Collect(maps.Values(allocationsOf(s.Live)))
	for path, value := range allocationsOf(body) {
		if slices.Contains(held, value) {
			fieldset.Path(strings.Split(path, "/")).Set(body.Object, nil)
		}
	}
	return body
}

// allocationsOf maps the paths of a Service's node ports and addresses to their values.
func allocationsOf(service *unstructured.Unstructured) map[string]string {
	paths := []string{"spec/clusterIP", "spec/clusterIPs", "spec/healthCheckNodePort"}
	ports, _, _ := unstructured.NestedSlice(service.Object, "spec", "ports")
	for i := range ports {
		paths = append(paths, fmt.Sprintf("spec/ports/%d/nodePort", i))
	}
	allocations := map[string]string{}
	for _, path := range paths {
		if value, ok := fieldset.Path(strings.Split(path, "/")).Get(service.Object); ok && !strings.Contains(fmt.Sprint(value), "None") {
			allocations[path] = fmt.Sprint(value)
		}
	}
	return allocations
}

// Explain turns the server's refusal of a step into an error for the object's author.
func (p *Plan) Explain(s Step, err error, v *snapshot.View) error {
	switch {
	case err == nil, IsRefusal(err), apierr.IsOutage(err):
		return err
	case apierr.IsWebhookDown(err):
		return s.Object.Errorf("%w", &apierr.WebhookError{Err: err})
	case apierr.IsMissingNamespace(err):
		return s.Object.Errorf("the namespace %q does not exist and is not in the input; add a Namespace object or create it", s.Ref().Namespace)
	}
	if holder := p.holderOf(s, err, v); holder != nil {
		return s.Object.Errorf("%w; %s has left the input and may be in its way: pass --prune-first to delete that first", err, object.RefOf(holder))
	}
	var crd *unstructured.Unstructured
	if node := p.Graph.CRDs[s.Object.Kind()]; node != nil {
		crd = node.Object.Unstructured
	}
	return lint.ExplainRefusal(s.Object.Object, err, crd)
}

// holderOf returns the obsolete object that most likely holds the node port or address that a step was refused.
func (p *Plan) holderOf(s Step, err error, v *snapshot.View) (holder *unstructured.Unstructured) {
	for _, c := range p.Obsolete {
		live := v.Listed(c.Entry.Ref, c.Entry.Version).Live
		if live == nil || c.Entry.GroupKind() != s.Object.Kind() || !apierr.IsAllocated(err) {
			continue
		}
		for _, held := range allocationsOf(live) {
			if apierr.Contains(err, " "+held+":", `"`+held+`"`) {
				return live
			}
		}
		holder = cmp.Or(holder, live)
	}
	return holder
}
