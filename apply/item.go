package apply

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/gate"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// item is one object of a job, with all that the job learns about it.
type item struct {
	ref      object.Ref
	resource cluster.Resource
	// entry is what the record is to say. It starts as what it does say.
	entry inventory.Entry

	// stream is nil while the cluster does not serve the kind.
	stream *poller.Stream
	// live is nil for an object not known to exist, and lacks all but its
	// metadata unless whole is set.
	live  *unstructured.Unstructured
	whole bool

	action   Action
	note     string
	warnings []string
	status   gate.Status
	drift    *Drift
	diff     *Diff
	// forgotten says that the item leaves the record.
	forgotten bool
	// unclaimed says that the live object is to be adopted and lacks the labels yet.
	unclaimed bool
	// releases says that the live object is to lose the instance's labels, and stay.
	releases bool
	// givenUp says that the object is the old app's, and the input stands for all of that.
	givenUp bool
	// cascade is what deleting the object would take along.
	cascade []*unstructured.Unstructured
	// unreachable says why the object may exist although its kind is not served.
	unreachable error

	change
}

// change is the part of an item that only an object in the input has.
type change struct {
	desired object.Object
	policy  policy
	hash    string
	place   stage
	// body is what is sent: desired, less what is left to others.
	body *unstructured.Unstructured
	// force takes conflicting fields from their managers.
	force bool
	// prepare are the steps that must come just before the write.
	prepare []func(context.Context) error
	// unsteady says that the plan rests on something that the record cannot
	// vouch for, so the next run must ask the server again.
	unsteady bool
	// unvalidated says that the server could not try the change beforehand.
	unvalidated bool

	// sharesPullSecrets says that the body has the pull secrets that OpenShift added.
	sharesPullSecrets bool
	// unrestored is why a rollback leaves the object as it is.
	unrestored error
	// variants are hooks of the same name for other events.
	variants []*item

	node            *node
	written, passed time.Time
}

func (it *item) result() ObjectResult {
	result := ObjectResult{
		APIVersion: it.resource.APIVersion(), Kind: it.ref.Kind, Namespace: it.ref.Namespace, Name: it.ref.Name,
		Action: it.action, Verdict: it.status.Verdict, Note: it.note, Drift: it.drift, Diff: it.diff,
	}
	if len(it.warnings) > 0 {
		result.Warnings = append(append([]string(nil), it.warnings...), result.Warnings...)
	}
	if err := it.status.ReadErr; err != nil {
		result.Stale = &Staleness{Error: err.Error()}
		if !it.status.AsOf.IsZero() {
			result.Stale.AgeSeconds = seconds(time.Since(it.status.AsOf))
		}
	}
	if it.desired.Origin.File != "" {
		result.Origin = &it.desired.Origin
	}
	if obj := cmp.Or(it.status.Live, it.desired.Unstructured); obj != nil {
		result.Images = object.Images(obj)
	}
	if !it.written.IsZero() && it.passed.After(it.written) {
		result.Seconds = seconds(it.passed.Sub(it.written))
	}
	return result
}

func (it *item) setVerdict(state health.State, reason, message string) {
	it.status.Verdict = health.Verdict{State: state, Reason: reason, Message: message}
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

// recordedItems returns items for entries of the record.
func (j *job) recordedItems(entries []inventory.Entry) []*item {
	items := make([]*item, len(entries))
	for i, entry := range entries {
		resource, served := j.catalog.Any(entry.GroupKind(), entry.Version)
		if !served {
			resource.GroupVersionKind = entry.GroupKind().WithVersion(entry.Version)
		}
		items[i] = &item{ref: entry.Ref, entry: entry, resource: resource}
	}
	return items
}

// owns reports whether a live object carries this instance's labels.
func (j *job) owns(live *unstructured.Unstructured) bool {
	return label(live, instanceLabel) == j.name && label(live, namespaceLabel) == j.namespace
}

func label(obj *unstructured.Unstructured, key string) string {
	return text(obj, "metadata", "labels", key)
}

// text returns the string at a path, or "".
func text(obj *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(obj.Object, path...)
	return value
}

// newResult sums up a job's items.
func (j *job) newResult(items []*item, err error) *Result {
	if err != nil {
		j.shareHistory()
	}
	result := &Result{
		Instance: j.name, Namespace: j.namespace, Operation: j.operation, DryRun: j.opts.DryRun,
		State: stateOf(items, err, j.opts), Seconds: seconds(time.Since(j.started)),
		Objects: make([]ObjectResult, len(items)), Notes: j.notes, Recorded: j.recorded,
	}
	for i, it := range items {
		result.Objects[i] = it.result()
	}
	if err != nil {
		result.Error = err.Error()
	}
	if j.record != nil && j.record.Latest() != nil {
		latest := j.record.Latest()
		result.Bundle, result.Revision, result.Source = j.record.Bundle, latest.Number, new(latest.Source)
	}
	j.emit(Event{Phase: Done, Total: len(items)})
	return result
}
