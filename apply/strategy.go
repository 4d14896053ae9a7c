package apply

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/fieldset"
)

// The server fills in a workload's rollingUpdate block, and refuses another type
// of strategy beside it. No apply can remove the block, since nobody owns it.

func (it *item) strategyField() string {
	return map[schema.GroupKind]string{deploymentKind: "strategy", statefulSetKind: "updateStrategy"}[it.ref.GroupKind()]
}

func needsStrategyCleared(it *item, err error) bool {
	field := it.strategyField()
	_, sets := (fieldset.Path{"spec", field, "rollingUpdate"}).Get(it.body.Object)
	return field != "" && it.live != nil && !sets && apierrors.IsInvalid(err) && says(err, "spec."+field+".rollingUpdate: ")
}

// tryStrategyChange validates the rest of the change.
func (d *deploy) tryStrategyChange(ctx context.Context, it *item) (cluster.Written, error) {
	path := fieldset.Path{"spec", it.strategyField()}
	whole := it.body
	wanted, _ := path.Get(whole.Object)
	it.body = whole.DeepCopy()
	// To own the type marks the trial as a change, whatever else differs.
	path.Set(it.body.Object, map[string]any{"type": "RollingUpdate"})
	result, err := d.applySettlingConflicts(ctx, it, true)
	if it.body = whole; err == nil {
		path.Set(result.Object.Object, wanted)
	}
	return result, err
}

// clearStrategy sets the new type and removes the block in one write, which
// starts no rollout.
func (d *deploy) clearStrategy(ctx context.Context, it *item) error {
	field := it.strategyField()
	strategy := map[string]any{"type": text(it.body, "spec", field, "type"), "rollingUpdate": nil}
	live, err := d.mergePatch(ctx, it, map[string]any{"spec": map[string]any{field: strategy}})
	if err != nil {
		return err
	}
	// The server files a patch apart from what berth applies, and the type
	// would stay for good if the input dropped it.
	for try := 1; ; try++ {
		var entries []metav1.ManagedFieldsEntry
		if entries, err = (fieldset.Transfer{From: []string{fieldManager}, To: fieldManager}).Entries(live); err != nil {
			return err
		}
		_, err = d.mergePatch(ctx, it, map[string]any{"metadata": map[string]any{"resourceVersion": live.GetResourceVersion(), "managedFields": entries}})
		if !apierrors.IsConflict(err) || try == maxClaimTries {
			return err
		}
		if live, err = d.client.Get(ctx, it.resource, it.ref.Namespace, it.ref.Name); live == nil {
			return err
		}
	}
}

func (d *deploy) mergePatch(ctx context.Context, it *item, content map[string]any) (*unstructured.Unstructured, error) {
	patch, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	result, err := d.client.Patch(ctx, it.resource, it.live, types.MergePatchType, patch, cluster.WriteOptions{Manager: fieldManager})
	return result.Object, err
}
