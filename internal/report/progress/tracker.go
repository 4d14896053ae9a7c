package progress

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/report/render"
	"berth.dev/berth/object"
)

// tracker holds the latest state of every operation, in the order in which they began.
type tracker struct {
	withNamespaces bool
	operations     []*operation
	byName         map[[3]string]*operation
}

// operation is the progress of one instance.
type operation struct {
	instance, namespace, cluster string
	// label names the instance in text.
	label   string
	phase   apply.Phase
	total   int
	started time.Time
	objects map[object.Ref]*apply.ObjectResult
	counts  render.Counts
}

// record stores an event and reports whether it changes anything. It stores the redacted form under
// the real names, since redaction may make two names equal.
func (b *tracker) record(event, shown apply.Event) (*operation, bool) {
	key := [3]string{event.Cluster, event.Namespace, event.Instance}
	op := b.byName[key]
	// A rollback follows a failed apply as a new operation on the same instance, and a
	// watch begins anew with each revision, which may have other objects.
	if op == nil || event.Phase == apply.Watching || op.phase == apply.Done && event.Phase != "" && event.Phase != apply.Done {
		op = b.begin(key, shown)
	}
	if event.Phase != "" {
		changed := op.phase != event.Phase
		op.phase, op.total = event.Phase, cmp.Or(event.Total, op.total)
		return op, changed
	}
	if event.Object == nil {
		return op, event.Note != ""
	}
	ref, now := refOf(event.Object), shown.Object
	before := op.objects[ref]
	op.objects[ref] = now
	op.counts[now.State]++
	if before == nil {
		return op, true
	}
	op.counts[before.State]--
	return op, before.Action != now.Action || before.State != now.State || before.Reason != now.Reason ||
		render.Reason(before) != render.Reason(now)
}

func (b *tracker) begin(key [3]string, event apply.Event) *operation {
	if b.byName == nil {
		b.byName = map[[3]string]*operation{}
	}
	if b.byName[key] == nil {
		b.byName[key] = &operation{}
		b.operations = append(b.operations, b.byName[key])
	}
	shownNamespace := ""
	if b.withNamespaces {
		shownNamespace = event.Namespace
	}
	*b.byName[key] = operation{
		instance: event.Instance, namespace: event.Namespace, cluster: event.Cluster, started: event.Time,
		label:   render.Subject(event.Instance, shownNamespace, event.Cluster),
		objects: map[object.Ref]*apply.ObjectResult{}, counts: render.Counts{},
	}
	return b.byName[key]
}

func refOf(o *apply.ObjectResult) object.Ref {
	return object.Ref{Group: schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).Group, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
}

func (op *operation) blocking() int { return op.counts[health.Failed] + op.counts[health.Pending] }

// blockers returns at most limit blockers: failed ones, then those with a known cause.
func (op *operation) blockers(limit int) []*apply.ObjectResult {
	var found []*apply.ObjectResult
	for _, o := range op.objects {
		if render.Blocks(o) {
			found = append(found, o)
		}
	}
	slices.SortFunc(found, func(a, b *apply.ObjectResult) int {
		if order := cmp.Compare(urgency(b), urgency(a)); order != 0 {
			return order
		}
		return refOf(a).Compare(refOf(b))
	})
	return found[:min(len(found), limit)]
}

// The order in which objects and instances are shown, lowest last.
const (
	routine = iota
	waiting
	pendingWithCause
	failed
)

func urgency(o *apply.ObjectResult) int {
	switch {
	case o.State == health.Failed:
		return failed
	case o.State == health.Pending && len(o.Causes) > 0:
		return pendingWithCause
	case o.State == health.Pending:
		return waiting
	}
	return routine
}
