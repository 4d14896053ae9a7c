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

// board is the latest news of every job, in the order in which they began.
type board struct {
	withNamespaces bool
	jobs           []*job
	byName         map[[3]string]*job
}

// job is the progress of one instance.
type job struct {
	instance, namespace, cluster string
	// label names the instance in text.
	label   string
	phase   apply.Phase
	total   int
	started time.Time
	objects map[object.Ref]*apply.ObjectResult
	counts  render.Counts
}

// record notes an event and reports whether it is news. It keeps the filtered
// form, but under the real names, which redaction may make alike.
func (b *board) record(event, shown apply.Event) (*job, bool) {
	key := [3]string{event.Cluster, event.Namespace, event.Instance}
	j := b.byName[key]
	// A rollback follows a failed apply as a new job on the same instance, and a
	// watch begins anew with each revision, which may have other objects.
	if j == nil || event.Phase == apply.Watching || j.phase == apply.Done && event.Phase != "" && event.Phase != apply.Done {
		j = b.begin(key, shown)
	}
	if event.Phase != "" {
		changed := j.phase != event.Phase
		j.phase, j.total = event.Phase, cmp.Or(event.Total, j.total)
		return j, changed
	}
	if event.Object == nil {
		return j, event.Note != ""
	}
	ref, now := refOf(event.Object), shown.Object
	before := j.objects[ref]
	j.objects[ref] = now
	j.counts[now.State]++
	if before == nil {
		return j, true
	}
	j.counts[before.State]--
	return j, before.Action != now.Action || before.State != now.State || before.Reason != now.Reason ||
		render.Reason(before) != render.Reason(now)
}

func (b *board) begin(key [3]string, event apply.Event) *job {
	if b.byName == nil {
		b.byName = map[[3]string]*job{}
	}
	if b.byName[key] == nil {
		b.byName[key] = &job{}
		b.jobs = append(b.jobs, b.byName[key])
	}
	shownNamespace := ""
	if b.withNamespaces {
		shownNamespace = event.Namespace
	}
	*b.byName[key] = job{
		instance: event.Instance, namespace: event.Namespace, cluster: event.Cluster, started: event.Time,
		label:   render.Subject(event.Instance, shownNamespace, event.Cluster),
		objects: map[object.Ref]*apply.ObjectResult{}, counts: render.Counts{},
	}
	return b.byName[key]
}

func refOf(o *apply.ObjectResult) object.Ref {
	return object.Ref{Group: schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).Group, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
}

func (j *job) blocking() int { return j.counts[health.Failed] + j.counts[health.Pending] }

// blockers returns at most limit blockers: failed ones, then those with a known cause.
func (j *job) blockers(limit int) []*apply.ObjectResult {
	var found []*apply.ObjectResult
	for _, o := range j.objects {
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

// The degrees of urgency.
const (
	routine = iota
	waiting
	troubled
	failed
)

func urgency(o *apply.ObjectResult) int {
	switch {
	case o.State == health.Failed:
		return failed
	case o.State == health.Pending && len(o.Causes) > 0:
		return troubled
	case o.State == health.Pending:
		return waiting
	}
	return routine
}
