package write

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/apply/internal/read"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/parallel"
)

// keptManager owns what a StatefulSet keeps of its predecessor, so that no apply removes it.
const keptManager = "berth-kept"

// expandPVCs comes before the StatefulSet is deleted, so that a refusal leaves it in place.
func (w *stepWriter) expandPVCs(ctx context.Context) error {
	return parallel.Each(w.step.Expansions, func(e plan.Expansion) error {
		patch := fmt.Appendf(nil, `{"spec": {"resources": {"requests": {"storage": %q}}}}`, e.Size)
		for failures, start := 1, time.Now(); ; failures++ {
			err := w.retrying(ctx, func() error {
				_, err := w.patch(ctx, e.Resource, e.PVC, types.MergePatchType, patch)
				return err
			})
			if err == nil {
				return nil
			}
			// Admission learns a moment later of a StorageClass that this run has changed.
			if !plan.IsNotExpandable(err) || time.Since(start) > read.CatchUpTime || cluster.Sleep(ctx, cluster.Backoff(failures)) != nil {
				return fmt.Errorf("expanding its PVC %s: %w", e.PVC.GetName(), err)
			}
		}
	})
}

// handOverKept gives the kept fields a manager of their own, and then applies the body without them.
func (w *stepWriter) handOverKept(ctx context.Context) (cluster.Written, error) {
	if _, err := w.Client.Apply(w.locked(ctx), w.step.Object.Resource, w.step.KeptFields(), cluster.WriteOptions{Manager: keptManager, Force: true}); err != nil {
		return cluster.Written{}, err
	}
	return w.update(ctx)
}
