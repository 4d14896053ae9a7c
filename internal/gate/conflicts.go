package gate

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fluxcd/pkg/ssa"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/fieldset"
)

const (
	// A field that changes owner conflictMoves times within conflictSpan is in conflict.
	conflictMoves = 4
	conflictSpan  = 10 * time.Second
	// freshWrite allows for the rounding of the times in managedFields.
	freshWrite = 2 * time.Second
	// A finished run keeps watching an object that a controller has just written,
	// until it has been unchanged for calmTime, and at most for maxObservation.
	calmTime       = 500 * time.Millisecond
	maxObservation = 1500 * time.Millisecond
	// maxConflictFields is how many fields a report names.
	maxConflictFields = 3
)

func (g *Gate) detectConflicts(e *entry, live *unstructured.Unstructured, now time.Time) {
	if !g.config.Logs {
		return
	}
	if e.KnownConflict && e.conflicts.began.IsZero() {
		e.conflicts.suspect(now)
	}
	e.conflicts.observe(live, e.NoWait == "" && (e.Written.IsZero() || e.Before != nil), now)
	e.observing = e.conflicts.observing(now)
}

func withConflictWarning(e *entry, verdict health.Verdict) health.Verdict {
	if e.status.Conflict = e.conflicts.warning; e.status.Conflict != "" && !slices.Contains(verdict.Warnings, e.status.Conflict) {
		verdict.Warnings = append(slices.Clip(verdict.Warnings), e.status.Conflict)
	}
	return verdict
}

// conflictDetector compares the versions of one object to find managers that keep overwriting a
// field. A manager that changes a value becomes its owner, so managedFields are enough to see this.
type conflictDetector struct {
	last *unstructured.Unstructured
	// owners are those of last, and nil until there is something to compare.
	owners map[string]string
	moves  map[string][]move
	// began and until bound the time for which a suspect object is watched.
	began, until time.Time
	// warning, once set, stays for the rest of the run.
	warning string
}

// move is a field changing owner. An empty manager means that the field is absent.
type move struct {
	at       time.Time
	from, to string
}

// observe takes in a version of the object. existed means that the object is older than this run,
// so that a conflict may already be going on.
func (r *conflictDetector) observe(live *unstructured.Unstructured, existed bool, now time.Time) {
	previous := r.last
	if r.warning != "" || live == nil || previous != nil && previous.GetResourceVersion() == live.GetResourceVersion() {
		return
	}
	r.last = live
	written := lastControllerWrite(live)
	if previous == nil {
		if existed && now.Sub(written) < freshWrite {
			r.suspect(now)
		}
		return
	}
	if written.IsZero() && r.owners == nil && lastControllerWrite(previous).IsZero() {
		return
	}
	before := r.owners
	if before == nil {
		before = ownersOf(previous)
	}
	r.owners = ownersOf(live)
	for field, owner := range r.owners {
		r.noteMove(field, move{now, before[field], owner})
	}
	for field, owner := range before {
		if r.owners[field] == "" {
			r.noteMove(field, move{now, owner, ""})
		}
	}
	r.warning = r.describe()
}

func (r *conflictDetector) suspect(now time.Time) { r.began, r.until = now, now.Add(calmTime) }

func (r *conflictDetector) noteMove(field string, m move) {
	if m.from == m.to {
		return
	}
	if r.moves == nil {
		r.moves = map[string][]move{}
	}
	r.moves[field] = append(slices.DeleteFunc(r.moves[field], func(old move) bool { return m.at.Sub(old.at) > conflictSpan }), m)
	if r.began.IsZero() && len(r.moves[field]) > 2 {
		r.began = m.at
	}
	if !r.began.IsZero() {
		r.until = r.began.Add(min(m.at.Sub(r.began)+calmTime, maxObservation))
	}
}

// observing reports whether a conflict may be about to show.
func (r *conflictDetector) observing(now time.Time) bool {
	return r.warning == "" && now.Before(r.until)
}

func (r *conflictDetector) describe() string {
	var fields []string
	managers := map[string]bool{}
	for field, moves := range r.moves {
		if len(moves) < conflictMoves {
			continue
		}
		fields = append(fields, field)
		for _, m := range moves {
			managers[m.from], managers[m.to] = true, true
		}
	}
	if len(fields) == 0 {
		return ""
	}
	delete(managers, "")
	var names []string
	for _, manager := range slices.Sorted(maps.Keys(managers)) {
		names = append(names, strconv.Quote(manager))
	}
	if len(names) == 1 {
		names = append(names, "a writer that removes what it sets")
	}
	slices.Sort(fields)
	if more := len(fields) - maxConflictFields; more > 0 {
		fields = append(fields[:maxConflictFields], fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("%s fight over %s; have all but one of them leave it alone", strings.Join(names, " and "), strings.Join(fields, ", "))
}

// lastControllerWrite returns when anyone but berth, a person or Kubernetes
// itself last wrote more than the status.
func lastControllerWrite(obj *unstructured.Unstructured) time.Time {
	return fieldset.LastWrite(obj, func(write fieldset.Write) bool { return !write.OfStatus() && !isTrustedManager(write.Manager) })
}

// isTrustedManager reports whether a write by the manager is no reason to suspect a conflict.
func isTrustedManager(manager string) bool {
	return strings.HasPrefix(manager, "berth") || strings.HasPrefix(manager, "kubectl") ||
		slices.Contains([]string{"kube-controller-manager", "kube-scheduler", "kube-apiserver", "kubelet", "clusterrole-aggregation-controller"}, manager)
}

// ownersOf returns the manager of each field outside the status.
func ownersOf(obj *unstructured.Unstructured) map[string]string {
	owners := map[string]string{}
	for _, entry := range obj.GetManagedFields() {
		if entry.Subresource == "status" || strings.HasPrefix(entry.Manager, "berth") || entry.FieldsV1 == nil {
			continue
		}
		set, _ := ssa.FieldsToSet(*entry.FieldsV1) // The API server has validated it.
		set.Leaves().Iterate(func(path fieldpath.Path) {
			// Managers that agree share a field, and the server lists them in no lasting order.
			field := path.String()
			owners[field] = max(owners[field], entry.Manager)
		})
	}
	return owners
}
