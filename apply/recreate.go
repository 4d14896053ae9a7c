package apply

import (
	"context"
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
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/fieldset"
)

// allowRecreation decides whether a change to immutable fields may be made by
// deleting the object and creating it again.
func (d *deploy) allowRecreation(ctx context.Context, it *item, immutable []string) error {
	fields := strings.Join(immutable, ", ")
	switch live := livePolicy(it.live); {
	case isProtected(it.ref.GroupKind()):
		return it.decline("%s cannot be changed, and berth never recreates a %s, as what it holds would be lost; undo the change or use a new name", fields, it.ref.Kind)
	case it.action == Adopted:
		return it.decline("%s cannot be changed, and berth does not recreate what it is adopting; adopt it as it is, then change it", fields)
	case !d.opts.Force && !it.policy.recreate && !live.recreate:
		return it.decline("%s cannot be changed; pass --force to delete the object and create it again", fields)
	}
	it.action, it.note = Recreated, fields+" cannot be changed in place"
	return d.spareClaims(ctx, it)
}

// spareClaims refuses a recreation that would take a claim with it.
func (d *deploy) spareClaims(ctx context.Context, it *item) error {
	claim, err := d.claimOwnedBy(ctx, it)
	if claim != "" {
		return it.decline("%s, and recreating the object would delete its claim %s; undo the change or use a new name", it.note, claim)
	}
	return err
}

// takesPodsBack reports whether the item is a StatefulSet whose replacement
// selects the pods that it has now, which are then orphaned with their claims.
func (it *item) takesPodsBack() bool {
	if it.ref.GroupKind() != statefulSetKind {
		return false
	}
	var wanted, live appsv1.StatefulSet
	convert := runtime.DefaultUnstructuredConverter.FromUnstructured
	if convert(it.desired.Object, &wanted) != nil || convert(it.live.Object, &live) != nil {
		return true
	}
	selector, err := metav1.LabelSelectorAsSelector(wanted.Spec.Selector)
	return err != nil || selector.Matches(labels.Set(live.Spec.Template.Labels))
}

// claimOwnedBy names a claim that the garbage collector would delete along with the item.
func (d *deploy) claimOwnedBy(ctx context.Context, it *item) (string, error) {
	if it.takesPodsBack() {
		return "", nil
	}
	kinds, custom := []schema.GroupKind{claimKind}, isCustom(it.ref.GroupKind())
	if custom {
		// An operator's claims often hang from a StatefulSet of its making.
		kinds = []schema.GroupKind{statefulSetKind, claimKind}
	}
	doomed := map[types.UID]bool{it.live.GetUID(): true}
	for _, kind := range kinds {
		resource, served := d.catalog.Any(kind, "v1")
		if !served {
			continue
		}
		live, err := d.listAll(ctx, resource, it.ref.Namespace)
		if apierrors.IsForbidden(err) && !custom && it.ref.GroupKind() != statefulSetKind {
			return "", nil
		}
		if err != nil {
			return "", it.decline("cannot tell whether recreating it would delete a claim: %w", err)
		}
		for _, obj := range live {
			if slices.ContainsFunc(obj.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return doomed[owner.UID] }) {
				if doomed[obj.GetUID()] = true; kind == claimKind {
					return obj.GetName(), nil
				}
			}
		}
	}
	return "", nil
}

// tryReplacement makes sure that the new object will be accepted before the old
// one is deleted. The server validates and admits a create before it finds the
// name taken, so "already exists" is the good answer. So is a quota, the last of
// the checks, that lacks only the place which the old object holds.
func (d *deploy) tryReplacement(ctx context.Context, it *item) (cluster.Written, error) {
	if err := d.shape(ctx, it); err != nil {
		return cluster.Written{}, err
	}
	it.prepare = nil
	_, err := d.client.Create(ctx, it.resource, it.withoutOwnAllocations(), cluster.WriteOptions{Manager: fieldManager, DryRun: true})
	if apierrors.IsAlreadyExists(err) || lacksOnePlace(it.resource, err) {
		err = nil
	}
	return cluster.Written{Object: it.body}, err
}

// withoutOwnAllocations returns the body without the node ports and addresses
// that the live Service holds, and that are free once it is deleted.
func (it *item) withoutOwnAllocations() *unstructured.Unstructured {
	if it.ref.GroupKind() != serviceKind {
		return it.body
	}
	body, held := it.body.DeepCopy(), allocationsOf(it.live)
	for path, value := range allocationsOf(body) {
		if slices.Contains(slices.Collect(maps.Values(held)), value) {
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

// clearAway deletes the object that an item replaces and waits until it is gone.
func (d *deploy) clearAway(ctx context.Context, it *item) error {
	if it.live.GetDeletionTimestamp() == nil {
		propagation := metav1.DeletePropagationForeground
		if it.takesPodsBack() {
			propagation = metav1.DeletePropagationOrphan
		} else if layerOf(it.ref.GroupKind()) < workloadLayer {
			propagation = metav1.DeletePropagationBackground
		}
		gone, err := d.client.Delete(ctx, it.resource, it.ref.Namespace, it.ref.Name, metav1.DeleteOptions{
			Preconditions: metav1.NewUIDPreconditions(string(it.live.GetUID())), PropagationPolicy: &propagation,
		})
		if err != nil || gone {
			return err
		}
	}
	// A copy, since the verdict is on the old object.
	d.announceTerminating(new(*it))
	return awaitGone(ctx, it)
}
