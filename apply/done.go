package apply

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/fieldset"
)

// isWork reports whether the item does something once, as opposed to keeping something running.
func (it *item) isWork() bool {
	switch kind := it.ref.GroupKind(); kind {
	case jobKind:
		suspended, _ := fieldset.Path{"spec", "suspend"}.Get(it.desired.Object)
		return suspended != true
	case podKind:
		return slices.Contains([]string{"Never", "OnFailure"}, text(it.desired.Unstructured, "spec", "restartPolicy"))
	default:
		return health.HasOneChance(kind)
	}
}

// setDoneWorkAside takes out of the run the Jobs that must not be run again.
func (d *deploy) setDoneWorkAside() {
	target := d.record.Revision(d.rollbackTo)
	d.items = slices.DeleteFunc(d.items, func(it *item) bool {
		sameInput := it.entry.Desired == it.hash
		undone := target != nil && target.Outcome.Passed() && it.isWork() && (!sameInput || it.live == nil && !it.entry.Completed)
		if it.entry.Done = !it.isHook() && (undone || it.entry.Done && sameInput); !it.entry.Done {
			return false
		}
		it.action, it.note = Skipped, "it has run already, and is not run again"
		if it.entry.Desired, it.entry.Fields, it.forgotten = it.hash, "", it.entry.Generated; it.live != nil {
			it.entry.UID = it.live.GetUID()
		}
		d.dormant = append(d.dormant, it)
		delete(d.byRef, it.ref)
		return true
	})
}

// readEndedJobs finds out how the Jobs ended that their TTL has removed before
// any run saw their end. Only their Events can tell.
func (d *deploy) readEndedJobs(ctx context.Context) error {
	vanished := filter(d.items, func(it *item) bool {
		_, hasTTL := fieldset.Path{"spec", "ttlSecondsAfterFinished"}.Get(it.desired.Object)
		return it.ref.GroupKind() == jobKind && hasTTL && !it.isHook() && it.live == nil && it.entry.Desired == it.hash && !it.entry.Completed && !it.entry.Done
	})
	resource, _ := d.catalog.Any(schema.GroupKind{Kind: "Event"}, "v1")
	return each(vanished, func(it *item) error {
		events, _, err := d.client.List(ctx, cluster.Query{Resource: resource, Namespace: it.ref.Namespace, Fields: "involvedObject.uid=" + string(it.entry.UID)})
		if err != nil && !isAccessDenial(err) {
			return readError(ctx, "events", err)
		}
		for _, event := range events {
			it.entry.Completed = it.entry.Completed || text(event, "reason") == "Completed"
		}
		// Events last an hour. With none left, a run that passed has the last word.
		it.entry.Done = len(events) == 0 && d.record.Latest().Outcome.Passed()
		return nil
	})
}
