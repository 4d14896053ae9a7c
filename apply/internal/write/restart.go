package write

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/apply/internal/restart"
	"berth.dev/berth/internal/cluster"
)

const (
	// restartManager owns the annotation that rolls pods, so that no apply removes it and rolls them again.
	restartManager = "berth-restart"
	// reloaderTime is how long Reloader is given to react to a change.
	reloaderTime = 5 * time.Second
)

// restart rolls the pods of a workload, unless its template has changed since the plan was made.
func (w *stepWriter) restart(ctx context.Context, written *unstructured.Unstructured) error {
	s, resource := &w.step, w.step.Object.Resource
	live := cmp.Or(written, s.Live)
	stale := restart.TemplateHash(s.Live)
	if s.Restart.Returns {
		stale = restart.TemplateHash(live)
	}
	rolled := func() bool { return restart.TemplateHash(live) != stale }
	for start := time.Now(); s.Restart.ByReloader && w.plan.Options.Wait && !rolled() && time.Since(start) < reloaderTime; {
		if err := cluster.Sleep(ctx, 4*cluster.Backoff(1)); err != nil {
			return err
		}
		if current, _ := w.Client.Get(ctx, resource, s.Ref().Namespace, s.Ref().Name); current != nil {
			live = current
		}
	}
	if !s.Restart.ByReloader && !rolled() {
		patch := fmt.Appendf(nil, `{"spec": {"template": {"metadata": {"annotations": {%q: %q}}}}}`, restart.Annotation, w.Client.Now().UTC().Format(time.RFC3339Nano))
		if err := w.retrying(ctx, func() error {
			patched, err := w.Client.Patch(w.locked(ctx), resource, s.Live, types.MergePatchType, patch, cluster.WriteOptions{Manager: restartManager})
			live = cmp.Or(patched.Object, live)
			return err
		}); err != nil {
			return fmt.Errorf("restarting its pods: %w", err)
		}
		if s.Entry.Desired == s.Object.Hash && !s.Object.Policy.CreateOnly {
			*s = s.Confirmed(live)
		}
	}
	if rolled() {
		s.Entry.OldConfig = nil
	}
	w.Reader.Wrote(resource, live)
	return nil
}
