package apply

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/fieldset"
)

// handoverManager holds a replica count between berth and an autoscaler.
const handoverManager = "berth-handover"

var replicasPath = fieldset.Path{"spec", "replicas"}

// shape makes the body to send from the desired object and the live one.
func (d *deploy) shape(ctx context.Context, it *item) error {
	it.body, it.prepare, it.warnings = it.desired.Unstructured, nil, nil
	if it.live == nil {
		return nil
	}
	for _, path := range it.policy.ignored {
		it.leave(path)
	}
	if len(it.policy.ignored) > 0 && it.body != it.desired.Unstructured {
		// What makes it this object of this instance is never left to others.
		it.body.SetGroupVersionKind(it.resource.GroupVersionKind)
		it.body.SetNamespace(it.ref.Namespace)
		it.body.SetName(it.ref.Name)
		it.body.SetLabels(d.withOwnLabels(it.body.GetLabels()))
	}
	if d.rollbackTo != 0 && it.ref.GroupKind() == claimKind {
		it.keepClaimSize()
	}
	it.keepGeneratedPullSecrets()
	return d.leaveReplicas(ctx, it)
}

var pullSecretsPath = fieldset.Path{"imagePullSecrets"}

// keepGeneratedPullSecrets keeps the entries that OpenShift adds to every
// ServiceAccount. The list is atomic, so it can only be applied with them.
func (it *item) keepGeneratedPullSecrets() {
	wanted, sets := it.body.Object["imagePullSecrets"].([]any)
	if !sets || it.ref.GroupKind() != serviceAccountKind {
		return
	}
	live, _ := it.live.Object["imagePullSecrets"].([]any)
	generated := filter(live, func(entry any) bool {
		name, _ := fieldset.Path{"name"}.Get(entry)
		return strings.Contains(fmt.Sprint(name), "-dockercfg-") && !slices.ContainsFunc(wanted, func(own any) bool { return reflect.DeepEqual(own, entry) })
	})
	if it.sharesPullSecrets = len(generated) > 0; it.sharesPullSecrets {
		it.editBody(pullSecretsPath, slices.Concat(wanted, generated))
	}
}

func (it *item) editBody(path fieldset.Path, value any) {
	if it.body == it.desired.Unstructured {
		it.body = it.body.DeepCopy()
	}
	path.Set(it.body.Object, value)
}

// leave keeps a field as it is live. In a list item that is new, it starts as
// the input has it.
func (it *item) leave(path fieldset.Path) {
	livePath, found := path.Counterpart(it.desired.Object, it.live.Object)
	if !found {
		return
	}
	value := fieldset.Keep(it.live, fieldManager, livePath)
	if it.action == Recreated {
		value, _ = livePath.Get(it.live.Object)
	}
	it.editBody(path, value)
}

func (it *item) keepClaimSize() {
	path := fieldset.Path{"spec", "resources", "requests", "storage"}
	wanted, _ := path.Get(it.body.Object)
	then, thenErr := resource.ParseQuantity(fmt.Sprint(wanted))
	now, nowErr := resource.ParseQuantity(text(it.live, path...))
	if thenErr == nil && nowErr == nil && now.Cmp(then) > 0 {
		it.editBody(path, now.String())
		it.warnings = append(it.warnings, "it stays at "+now.String()+", since a claim cannot shrink")
	}
}

func (it *item) mayHaveReplicas() bool {
	return it.ref.Group == "apps" || isCustom(it.ref.GroupKind())
}

// leaveReplicas keeps berth from fighting an autoscaler over the count, and the
// count from falling to its default when the input stops setting it.
func (d *deploy) leaveReplicas(ctx context.Context, it *item) error {
	live, has := replicasPath.Get(it.live.Object)
	wanted, sets := replicasPath.Get(it.body.Object)
	owns := has && fieldset.Owns(it.live, fieldManager, replicasPath)
	if !has || sets && reflect.DeepEqual(wanted, live) || !sets && !owns && it.action != Recreated {
		return nil
	}
	// An autoscaler leaves alone what somebody else has scaled to zero.
	if sets && live == int64(0) && !slices.ContainsFunc(it.live.GetManagedFields(), scalesAutomatically) {
		return nil
	}
	if scaled, err := d.isAutoscaled(ctx, it); err != nil || !scaled {
		return err
	}
	if sets {
		it.unsteady = true
		it.warnings = append(it.warnings, fmt.Sprintf("an autoscaler sets its replicas, so they stay at %v; take spec.replicas out of the input", live))
	}
	if it.action == Recreated {
		it.editBody(replicasPath, live)
		return nil
	}
	// The count is left out, as it may have moved on by the time of the write.
	it.editBody(replicasPath, nil)
	if owns {
		it.prepare = append(it.prepare, func(ctx context.Context) error { return d.handOverReplicas(ctx, it, live) })
	}
	return nil
}

func (d *deploy) isAutoscaled(ctx context.Context, it *item) (bool, error) {
	targets := func(scaler *unstructured.Unstructured) bool {
		kind := text(scaler, "spec", "scaleTargetRef", "kind")
		return scaler.GetNamespace() == it.ref.Namespace && text(scaler, "spec", "scaleTargetRef", "name") == it.ref.Name &&
			(kind == it.ref.Kind || kind == "" && it.ref.GroupKind() == deploymentKind)
	}
	if slices.ContainsFunc(d.graph.autoscalers, targets) {
		return true, nil
	}
	autoscalers, served := d.catalog.Any(autoscalerKind, "v2")
	if !served || it.ref.Namespace == "" {
		return false, nil
	}
	live, err := d.listAll(ctx, autoscalers, it.ref.Namespace)
	if apierrors.IsForbidden(err) {
		// The count's last writer is then all there is to go by.
		return it.live != nil && slices.ContainsFunc(it.live.GetManagedFields(), scalesAutomatically), nil
	}
	// One of the instance's own that is not in the input is about to be pruned.
	return slices.ContainsFunc(live, func(scaler *unstructured.Unstructured) bool { return targets(scaler) && !d.owns(scaler) }), err
}

func scalesAutomatically(entry metav1.ManagedFieldsEntry) bool {
	return entry.Subresource == "scale" && !yields(entry.Manager)
}

func (d *deploy) handOverReplicas(ctx context.Context, it *item, count any) error {
	holder := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"replicas": count}}}
	holder.SetGroupVersionKind(it.resource.GroupVersionKind)
	holder.SetNamespace(it.ref.Namespace)
	holder.SetName(it.ref.Name)
	_, err := d.client.Apply(ctx, it.resource, holder, cluster.WriteOptions{Manager: handoverManager})
	if len(conflictsIn(err)) > 0 {
		// The autoscaler has taken the count meanwhile, which is the aim.
		return nil
	}
	return err
}
