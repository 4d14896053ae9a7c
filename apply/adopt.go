package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/inventory/foreign"
)

// maxClaimTries bounds the rereads of an object that changes while it is claimed.
const maxClaimTries = 8

// isOurs reports whether an item's live object is the instance's: it has the
// labels, or it is the very object that berth applied and someone took them off.
func (d *deploy) isOurs(it *item) bool {
	return d.owns(it.live) || label(it.live, instanceLabel) == "" && it.live.GetUID() == it.entry.UID && it.entry.Desired != ""
}

// isPromised reports whether the record took the object in, in a run that ended
// before it could label it.
func (it *item) isPromised() bool {
	return it.live != nil && it.entry.Desired == "" && it.live.GetUID() == it.entry.UID && label(it.live, instanceLabel) == ""
}

// adopt decides whether an object that is not the instance's may become so.
func (d *deploy) adopt(it *item) error {
	owner, _ := foreign.OwnerOf(it.live)
	sibling := label(it.live, instanceLabel)
	inherited := sibling == "" && (madeByBerth(it.live) || it.isPromised() || d.timoni != nil && slices.Contains(owner.Apps, d.timoni.App))
	if !d.opts.OverwriteOwnership && !inherited {
		if sibling == d.name {
			return refuse(it.desired, "it belongs to the instance of this name in namespace %s; did you mean -n %[1]s? To move it, pass --overwrite-ownership", label(it.live, namespaceLabel))
		}
		whose := "is not managed by berth"
		if sibling != "" {
			whose = fmt.Sprintf("belongs to the instance %s in namespace %s", sibling, label(it.live, namespaceLabel))
		} else if owner.Tool != "" {
			whose = "belongs to " + owner.String()
		}
		return refuse(it.desired, "it exists and %s; pass --overwrite-ownership to adopt it", whose)
	}
	it.action, it.force, it.unclaimed = Adopted, true, true
	switch {
	case it.policy.createOnly:
		// Nothing but the claim is written.
		it.keepLive(createOnlyNote)
	case it.policy.hook.runs():
		it.rerunHook()
	}
	if keys := it.changedSecretKeys(); len(keys) > 0 {
		return refuse(it.desired, "adopting it would change or remove the values of %s; put the live values into the input, or keep them with the annotation berth.dev/create-only: enabled", strings.Join(keys, ", "))
	}
	return nil
}

// changedSecretKeys returns the keys of a live Secret whose values would not survive its adoption.
func (it *item) changedSecretKeys() []string {
	if it.ref.GroupKind() != secretKind || it.policy.createOnly {
		return nil
	}
	transfer := transferFor(it)
	others := fieldset.Extract(it.live, func(write fieldset.Write) bool {
		return write.Manager != fieldManager && !slices.Contains(transfer.From, write.Manager)
	})
	live, _ := it.live.Object["data"].(map[string]any)
	return filter(slices.Sorted(maps.Keys(live)), func(key string) bool {
		path := fieldset.Path{"data", key}
		if slices.ContainsFunc(it.policy.ignored, path.Within) {
			return false
		}
		if wanted, sets := path.Get(it.desired.Object); sets {
			return wanted != live[key] && live[key] != ""
		}
		_, stays := path.Get(others.Object)
		return !stays || it.action == Recreated
	})
}

// transferFor says whose fields berth takes with an object. They are named
// exactly: kubectl-rollout's restart annotation must stay, or the pods restart.
func transferFor(it *item) fieldset.Transfer {
	transfer := fieldset.Transfer{To: fieldManager}
	if it.desired.Unstructured == nil || it.policy.createOnly {
		return transfer
	}
	owner, _ := foreign.OwnerOf(it.live)
	transfer.From = slices.Concat(owner.Managers, []string{"helm", "kapp", "timoni", "before-first-apply",
		"kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-replace", "kubectl-last-applied"})
	for _, manager := range slices.Clone(transfer.From) {
		// The server names a manager after its program.
		transfer.From = append(transfer.From, manager+".exe")
	}
	// A count that the input leaves out would fall to its default.
	transfer.Spare = append([]fieldset.Path{replicasPath}, it.policy.ignored...)
	return transfer
}

// claim makes an object of another tool the instance's in one guarded write: it
// hands over the tool's fields, removes its marks and adds berth's labels.
func (d *deploy) claim(ctx context.Context, it *item) error {
	for try := 1; it.live != nil; try++ {
		patch, err := d.claimPatch(it)
		if err != nil {
			return err
		}
		result, err := d.client.Patch(ctx, it.stream.Query().Resource, it.live, types.MergePatchType, patch, cluster.WriteOptions{Manager: fieldManager})
		if err == nil {
			it.live, it.whole, it.unclaimed = result.Object, true, false
			it.stream.Put(it.live)
			return nil
		}
		if !apierrors.IsConflict(err) || try == maxClaimTries {
			return fmt.Errorf("adopting %s: %w", it.ref, err)
		}
		uid := it.live.GetUID()
		if err := d.readOne(ctx, it); err != nil {
			return err
		}
		if it.live != nil && it.live.GetUID() != uid {
			return fmt.Errorf("adopting %s: it was replaced meanwhile; apply again", it.ref)
		}
		if it.live != nil && it.entry.Stale && label(it.live, instanceLabel) != "" {
			// An instance that wants the object came first, and this one would only prune it.
			return nil
		}
	}
	return nil
}

func (d *deploy) claimPatch(it *item) (json.RawMessage, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string                      `json:"resourceVersion"`
			Labels          map[string]*string          `json:"labels"`
			Annotations     map[string]*string          `json:"annotations,omitempty"`
			ManagedFields   []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
		} `json:"metadata"`
	}
	meta := &patch.Metadata
	meta.ResourceVersion = it.live.GetResourceVersion()
	meta.Labels, meta.Annotations = map[string]*string{instanceLabel: &d.name, namespaceLabel: &d.namespace}, map[string]*string{}
	owner, _ := foreign.OwnerOf(it.live)
	for _, key := range owner.Labels {
		meta.Labels[key] = nil
	}
	for _, key := range owner.Annotations {
		meta.Annotations[key] = nil
	}
	var err error
	if meta.ManagedFields, err = transferFor(it).Entries(it.live); err != nil {
		return nil, fmt.Errorf("adopting %s: its managedFields: %w", it.ref, err)
	}
	return json.Marshal(patch)
}

// foresee has the server try an adoption as it will really be. The dry run of
// the apply cannot show the fields that go once they are berth's.
func (d *deploy) foresee(ctx context.Context, it *item) error {
	applied, err := d.send(ctx, it, true)
	if err != nil {
		return err
	}
	after, err := transferFor(it).Foresee(applied.Object)
	if err != nil {
		return err
	}
	owner, _ := foreign.OwnerOf(it.live)
	after.SetLabels(withoutMarks(after.GetLabels(), owner.Labels, it.body.GetLabels()))
	after.SetAnnotations(withoutMarks(after.GetAnnotations(), owner.Annotations, it.body.GetAnnotations()))
	after.SetManagedFields(nil)
	// Replacing the whole object lets the server fill its defaults in again.
	patch, err := json.Marshal([]struct {
		Op    string                     `json:"op"`
		Path  string                     `json:"path"`
		Value *unstructured.Unstructured `json:"value"`
	}{{Op: "replace", Value: after}})
	if err != nil {
		return err
	}
	result, err := d.client.Patch(ctx, it.resource, it.live, types.JSONPatchType, patch, cluster.WriteOptions{Manager: fieldManager, DryRun: true})
	if apierrors.IsConflict(err) {
		result, err = cluster.Written{Object: after}, nil
	}
	if err == nil {
		d.showChange(it, result.Object)
	}
	return err
}

func withoutMarks(all map[string]string, marks []string, wanted map[string]string) map[string]string {
	maps.DeleteFunc(all, func(key, _ string) bool {
		_, isWanted := wanted[key]
		return !isWanted && slices.Contains(marks, key)
	})
	if len(all) == 0 {
		return nil
	}
	return all
}
