package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/adopt"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/restart"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// Expansion raises the size of a StatefulSet's PVC.
type Expansion struct {
	Resource discovery.Resource
	PVC      *unstructured.Unstructured
	Size     string
}

// pvcTemplate is one of a StatefulSet's volumeClaimTemplates.
type pvcTemplate struct {
	name     string
	sizePath fieldset.Path
	size     apiresource.Quantity
}

func pvcTemplatesOf(set *unstructured.Unstructured) (templates []pvcTemplate) {
	for i := 0; set != nil; i++ {
		path := fieldset.Path{"spec", "volumeClaimTemplates", strconv.Itoa(i)}
		template, found := path.Get(set.Object)
		if !found {
			break
		}
		name, _ := fieldset.Path{"metadata", "name"}.Get(template)
		templates = append(templates, pvcTemplate{name: fmt.Sprint(name), sizePath: slices.Concat(path, storagePath), size: sizeOf(template)})
	}
	return templates
}

// sizeOf returns what a PVC requests. If that is malformed it is zero, and the dry run says why.
func sizeOf(pvc any) apiresource.Quantity {
	value, _ := storagePath.Get(pvc)
	size, _ := apiresource.ParseQuantity(fmt.Sprint(value))
	return size
}

// withLiveSizes returns the step with the live size in each template that would
// grow (sign 1) or shrink (sign -1), and those templates as the body had them.
func (s Step) withLiveSizes(sign int) (Step, []pvcTemplate) {
	if s.Object.Kind() != kinds.StatefulSet {
		return s, nil
	}
	var changed []pvcTemplate
	for _, wanted := range pvcTemplatesOf(s.Body) {
		for _, live := range pvcTemplatesOf(s.Live) {
			if live.name == wanted.name && !wanted.size.IsZero() && wanted.size.Cmp(live.size) == sign {
				s.Body, changed = s.Body.DeepCopy(), append(changed, wanted)
				wanted.sizePath.Set(s.Body.Object, live.size.String())
			}
		}
	}
	return s, changed
}

func (s Step) keepTemplateSizes() Step {
	s, shrunk := s.withLiveSizes(-1)
	for _, t := range shrunk {
		size, _ := t.sizePath.Get(s.Body.Object)
		s = s.warn("its volumeClaimTemplate %s stays at %s, since a PVC cannot shrink", t.name, size)
	}
	return s
}

// tryGrowth replaces a StatefulSet around its pods if, of what cannot be changed in
// place, only the sizes of its PVCs grow. held is the step with the sizes as they are.
func (p *Plan) tryGrowth(s, held Step, grown []pvcTemplate, v *snapshot.View) (Step, snapshot.DryRun, error) {
	// The inventory must have this before the deletion, even if the step is deferred.
	held.Entry.Kept, held.Entry.Expanding = s.keptOfLive(), true
	held, trial, err := p.tryInPlace(held, v)
	if err != nil && held.Action != result.Recreated {
		held.Body = s.Body
	}
	if err != nil || held.Action == result.Recreated {
		return held, trial, err
	}
	after := trial.Object.DeepCopy()
	for _, t := range grown {
		t.sizePath.Set(after.Object, t.size.String())
	}
	s.Action, s.Note = result.Recreated, "its PVCs are expanded, and it is replaced around its running pods"
	if s, err = p.withBody(s, v); err != nil {
		return s, trial, err
	}
	s, trial, err = p.tryReplacement(s, false, v)
	trial.Object = after
	return s, trial, err
}

// aroundPods adds what it takes to replace a StatefulSet while its pods run, or to
// finish a replacement that an earlier run began.
func (p *Plan) aroundPods(s Step, v *snapshot.View) (Step, error) {
	_, grown := s.withLiveSizes(1)
	switch {
	case s.Object.Kind() != kinds.StatefulSet:
		return s, nil
	case s.Action == result.Recreated && s.OrphansPods():
		s.Entry.Kept = s.keptOfLive()
	case s.Action == result.Recreated:
		s.Entry.Kept = nil
	case s.Entry.Kept != nil:
		s = p.resumeReplacement(s)
	}
	if s.Entry.Expanding = s.Entry.Expanding || len(grown) > 0; len(grown) == 0 && (!s.Entry.Expanding || s.Live != nil) {
		return s, nil
	}
	return p.withExpansions(s, v)
}

// keptOfLive returns what others have set in a StatefulSet, and its pods depend on.
func (s Step) keptOfLive() *inventory.Kept {
	ofOthers := fieldset.Extract(s.Live, func(w fieldset.Write) bool { return w.Manager != ownership.FieldManager })
	earlier := cmp.Or(s.recorded.Kept, &inventory.Kept{})
	marks := func(section string, earlier map[string]string) map[string]string {
		live, others, own := podMarks(s.Live, section), podMarks(ofOthers, section), podMarks(s.Body, section)
		maps.DeleteFunc(live, func(key, value string) bool {
			_, isOthers := others[key]
			_, isOwn := own[key]
			return isOwn || !isOthers && earlier[key] != value
		})
		return live
	}
	kept := &inventory.Kept{Labels: marks("labels", earlier.Labels), Annotations: marks("annotations", earlier.Annotations)}
	sent, sends := adopt.ReplicasPath.Get(s.Body.Object)
	wanted, _ := adopt.ReplicasPath.Get(s.Object.Object.Object)
	left := !sends && (s.HandOver != nil || earlier.Replicas != nil || !fieldset.Owns(s.Live, ownership.FieldManager, adopt.ReplicasPath))
	if count, has, _ := unstructured.NestedInt64(s.Live.Object, adopt.ReplicasPath...); has && (left || sent != wanted) {
		kept.Replicas = &count
	}
	return kept
}

func podMarks(set *unstructured.Unstructured, section string) map[string]string {
	marks, _, _ := unstructured.NestedStringMap(set.Object, "spec", "template", "metadata", section)
	return marks
}

func (p *Plan) resumeReplacement(s Step) Step {
	if s.Live != nil {
		s.Entry.Kept = s.keptOfLive()
		return s
	}
	kept := *s.Entry.Kept
	if _, sends := adopt.ReplicasPath.Get(s.Body.Object); sends && kept.Replicas != nil && len(p.autoscalers) == 0 && !p.isRetry() {
		// Another input has a count of its own.
		kept.Replicas = nil
	} else if sends && kept.Replicas != nil {
		s = s.edit(adopt.ReplicasPath, *kept.Replicas)
	}
	if old := s.Entry.OldConfig; old != nil && old.Reason == "" {
		// The earlier run still owed the pods a restart.
		kept.Annotations = map[string]string{}
		maps.Copy(kept.Annotations, s.Entry.Kept.Annotations)
		kept.Annotations[restart.Annotation] = p.Now.UTC().Format(time.RFC3339Nano)
	}
	s.Entry.Kept = &kept
	return s
}

// KeptFields returns the step's object with only what it keeps of its predecessor, or nil if that is nothing.
func (s Step) KeptFields() *unstructured.Unstructured {
	kept := s.Entry.Kept
	if kept == nil || kept.Replicas == nil && len(kept.Labels)+len(kept.Annotations) == 0 {
		return nil
	}
	fields := named(s.Object.Resource, s.Ref())
	for section, marks := range map[string]map[string]string{"labels": kept.Labels, "annotations": kept.Annotations} {
		if len(marks) > 0 {
			_ = unstructured.SetNestedStringMap(fields.Object, marks, "spec", "template", "metadata", section)
		}
	}
	if kept.Replicas != nil {
		_ = unstructured.SetNestedField(fields.Object, *kept.Replicas, adopt.ReplicasPath...)
	}
	return fields
}

// WithKept returns a form of the step's object with what it keeps of its predecessor.
func (s Step) WithKept(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if kept := s.KeptFields(); kept != nil {
		return &unstructured.Unstructured{Object: fieldset.Overlay(kept.Object, obj.Object)}
	}
	return obj
}

func named(resource discovery.Resource, ref object.Ref) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(resource.GroupVersionKind)
	obj.SetNamespace(ref.Namespace)
	obj.SetName(ref.Name)
	return obj
}

// withExpansions has the server try each PVC that is smaller than its template, also
// those of pods that are scaled away, which would come back with the old size.
func (p *Plan) withExpansions(s Step, v *snapshot.View) (Step, error) {
	pvcs, err := v.List(snapshot.Query{Kind: kinds.PVC, Namespace: s.Ref().Namespace})
	if v.Pending() {
		return s, snapshot.ErrPending
	} else if err != nil {
		return s, s.Refuse("its volumeClaimTemplates grow, which takes the permissions to list and patch PVCs: %v", err)
	}
	resource, _ := v.APIs.Any(kinds.PVC, "v1")
	s.Expansions = nil
	for _, t := range pvcTemplatesOf(s.Body) {
		for _, pvc := range pvcs {
			ordinal, isOurs := strings.CutPrefix(pvc.GetName(), t.name+"-"+s.Ref().Name+"-")
			if _, err := strconv.ParseUint(ordinal, 10, 32); isOurs && err == nil && t.size.Cmp(sizeOf(pvc.Object)) > 0 &&
				pvc.GetDeletionTimestamp() == nil && p.Graph.ByRef[object.RefOf(pvc)] == nil {
				s.Expansions = append(s.Expansions, Expansion{Resource: resource, PVC: pvc, Size: t.size.String()})
			}
		}
	}
	errs := lists.Map(s.Expansions, func(e Expansion) error { return p.tryExpansion(s, e, v) })
	if v.Pending() {
		return s, snapshot.ErrPending
	}
	return s, cmp.Or(errs...)
}

func (p *Plan) tryExpansion(s Step, e Expansion, v *snapshot.View) error {
	body := named(e.Resource, object.RefOf(e.PVC))
	_ = unstructured.SetNestedField(body.Object, e.Size, storagePath...)
	err := v.Try(snapshot.ForceApply, e.Resource, body).Err
	class := object.Ref{Group: "storage.k8s.io", Kind: "StorageClass", Name: fieldset.Text(e.PVC, "spec", "storageClassName")}
	cannot := fmt.Sprintf("its PVC %s cannot be expanded to %s", e.PVC.GetName(), e.Size)
	switch node := p.Graph.ByRef[class]; {
	case err == nil, v.Pending(), apierr.IsOutage(err), apierr.IsWebhookDown(err):
		return err
	case apierr.IsAccessDenial(err):
		return s.Refuse("%s without the permission to patch persistentvolumeclaims in %s; grant that, or undo the change", cannot, s.Ref().Namespace)
	case fieldset.Text(e.PVC, "status", "phase") != "Bound":
		return s.Refuse("%s, since it is not bound; wait until it is, or delete it", cannot)
	case !IsNotExpandable(err):
		return s.Refuse("%s: %v", cannot, err)
	case node != nil && node.Object.Object.Object["allowVolumeExpansion"] == true && p.Graph.ByRef[s.Ref()].Follows(class):
		return nil
	}
	return s.Refuse("%s, since its StorageClass %q does not have allowVolumeExpansion: true; set that if its driver can expand volumes, or undo the change", cannot, class.Name)
}

// IsNotExpandable reports whether the server refused a PVC's new size because of its StorageClass.
func IsNotExpandable(err error) bool { return apierr.Contains(err, "must support resize") }

// changedFields names the immutable fields of a StatefulSet that the step changes,
// since the server may name only the spec.
func (s Step) changedFields() []string {
	var names []string
	unmet := s.unmet(s.Live)
	for _, field := range []string{"selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates"} {
		path := fieldset.Path{"spec", field}
		_, sets := path.Get(s.Body.Object)
		dropped := !sets && fieldset.Owns(s.Live, ownership.FieldManager, path)
		if below := lists.Filter(unmet, func(one fieldset.Path) bool { return one.Within(path) }); len(below) == 1 {
			names = append(names, below[0].Dotted())
		} else if len(below) > 0 || dropped {
			names = append(names, path.Dotted())
		}
	}
	if len(names) == 0 && len(pvcTemplatesOf(s.Live)) > 0 {
		return []string{"spec.volumeClaimTemplates"}
	}
	return names
}

// whatForceKeeps says what a recreation leaves of a StatefulSet.
func (s Step) whatForceKeeps() string {
	if s.Object.Kind() != kinds.StatefulSet {
		return ""
	}
	kept := ", which keeps its PVCs and replaces its pods"
	if s.OrphansPods() {
		kept = ", which keeps its running pods and its PVCs"
	}
	if _, shrunk := s.withLiveSizes(-1); len(shrunk) > 0 {
		return kept + "; a PVC cannot shrink, so only new PVCs get the smaller size"
	}
	return kept + "; existing PVCs take no change of a template but a larger size"
}
