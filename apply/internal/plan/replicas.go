package plan

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/adopt"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/fieldset"
)

// leaveReplicas keeps berth from fighting an autoscaler over the count, and the
// count from falling to its default when the input stops setting it.
func (p *Plan) leaveReplicas(s Step, v *snapshot.View) (Step, error) {
	live, has, _ := unstructured.NestedInt64(s.Live.Object, adopt.ReplicasPath...)
	wanted, sets := adopt.ReplicasPath.Get(s.Body.Object)
	owns := has && fieldset.Owns(s.Live, ownership.FieldManager, adopt.ReplicasPath)
	if !has || sets && wanted == live || !sets && !owns && s.Action != result.Recreated {
		return s, nil
	}
	// An autoscaler leaves alone what somebody else has scaled to zero.
	if sets && live == 0 && !ownership.WasScaledByController(s.Live) {
		return s, nil
	}
	if scaled, err := p.isAutoscaled(s, v); err != nil || !scaled {
		return s, err
	}
	if s.volatile = s.volatile || sets; sets {
		s = s.warn("an autoscaler sets its replicas, so they stay at %d; take spec.replicas out of the input", live)
	}
	if s.Action == result.Recreated {
		return s.edit(adopt.ReplicasPath, live), nil
	}
	if owns {
		s.HandOver = &live
	}
	// The count is left out, as it may have moved on by the time of the write.
	return s.edit(adopt.ReplicasPath, nil), nil
}

func (p *Plan) isAutoscaled(s Step, v *snapshot.View) (bool, error) {
	ref := s.Ref()
	targets := func(scaler *unstructured.Unstructured) bool {
		kind := fieldset.Text(scaler, "spec", "scaleTargetRef", "kind")
		return scaler.GetNamespace() == ref.Namespace && fieldset.Text(scaler, "spec", "scaleTargetRef", "name") == ref.Name &&
			(kind == ref.Kind || kind == "" && ref.GroupKind() == kinds.Deployment)
	}
	if inInput := slices.ContainsFunc(p.autoscalers, targets); inInput || ref.Namespace == "" {
		return inInput, nil
	}
	live, err := v.List(snapshot.Query{Kind: kinds.HPA, Version: "v2", Namespace: ref.Namespace})
	if apierrors.IsForbidden(err) {
		// The count's last writer is then all there is to go by.
		return s.Live != nil && ownership.WasScaledByController(s.Live), nil
	}
	// One of the instance's own that is not in the input is about to be pruned.
	return slices.ContainsFunc(live, func(hpa *unstructured.Unstructured) bool { return targets(hpa) && !p.Desired.Owner.Owns(hpa) }), err
}
