package gate

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/fieldset"
)

const (
	// A field that changes hands fightMoves times within fightSpan is fought over.
	fightMoves = 4
	fightSpan  = 10 * time.Second
	// freshWrite allows for the rounding of the times in managedFields.
	freshWrite = 2 * time.Second
	// A run that is done looks on at an object that a controller has only just
	// written: until it has been calm for calmTime, and at most for longestLook.
	calmTime    = 500 * time.Millisecond
	longestLook = 1500 * time.Millisecond
	// maxFoughtFields is how many fields a report names.
	maxFoughtFields = 3
)

func (g *Gate) lookForFight(e *entry, live *unstructured.Unstructured, now time.Time) {
	if !g.config.Logs {
		return
	}
	if e.Contested && e.referee.began.IsZero() {
		e.referee.suspect(now)
	}
	e.referee.see(live, e.NoWait == "" && (e.Written.IsZero() || e.Before != nil), now)
	e.looking = e.referee.looking(now)
}

func withFight(e *entry, verdict health.Verdict) health.Verdict {
	if e.status.Fight = e.referee.finding; e.status.Fight != "" && !slices.Contains(verdict.Warnings, e.status.Fight) {
		verdict.Warnings = append(slices.Clip(verdict.Warnings), e.status.Fight)
	}
	return verdict
}

// referee tells from the versions of one object whether managers fight over a
// field. Whoever changes a value takes the field from its owner, so
// managedFields show a fight, and metadata is all it needs.
type referee struct {
	last *unstructured.Unstructured
	// owners are those of last, and nil until there is something to compare.
	owners map[string]string
	moves  map[string][]move
	// began and until bound the look at a suspect object.
	began, until time.Time
	// finding, once made, stands for the rest of the run.
	finding string
}

// move is a field changing hands. An empty manager stands for its absence.
type move struct {
	at       time.Time
	from, to string
}

// see takes in a version of the object. existed says that it is older than this
// run, and so has had the time to be fought over.
func (r *referee) see(live *unstructured.Unstructured, existed bool, now time.Time) {
	previous := r.last
	if r.finding != "" || live == nil || previous != nil && previous.GetResourceVersion() == live.GetResourceVersion() {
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
	r.finding = r.describe()
}

func (r *referee) suspect(now time.Time) { r.began, r.until = now, now.Add(calmTime) }

func (r *referee) noteMove(field string, m move) {
	if m.from == m.to {
		return
	}
	if r.moves == nil {
		r.moves = map[string][]move{}
	}
	r.moves[field] = append(slices.DeleteFunc(r.moves[field], func(old move) bool { return m.at.Sub(old.at) > fightSpan }), m)
	if r.began.IsZero() && len(r.moves[field]) > 2 {
		r.began = m.at
	}
	if !r.began.IsZero() {
		r.until = r.began.Add(min(m.at.Sub(r.began)+calmTime, longestLook))
	}
}

// looking reports whether a fight may be about to show.
func (r *referee) looking(now time.Time) bool { return r.finding == "" && now.Before(r.until) }

func (r *referee) describe() string {
	var fields []string
	managers := map[string]bool{}
	for field, moves := range r.moves {
		if len(moves) < fightMoves {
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
	if more := len(fields) - maxFoughtFields; more > 0 {
		fields = append(fields[:maxFoughtFields], fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("%s fight over %s; have all but one of them leave it alone", strings.Join(names, " and "), strings.Join(fields, ", "))
}

// lastControllerWrite returns when anyone but berth, a person or Kubernetes
// itself last wrote more than the status.
func lastControllerWrite(obj *unstructured.Unstructured) time.Time {
	return fieldset.LastWrite(obj, func(write fieldset.Write) bool { return !write.OfStatus() && !isOrderly(write.Manager) })
}

// isOrderly reports whether a write by the manager is, by itself, no ground for suspicion.
func isOrderly(manager string) bool {
	return strings.HasPrefix(manager, "berth") || strings.HasPrefix(manager, "kubectl") ||
		slices.Contains([]string{"kube-controller-manager", "kube-scheduler", "kube-apiserver", "kubelet", "clusterrole-aggregation-controller"}, manager)
}

// ownersOf returns the manager of each field outside the status.
func ownersOf(obj *unstructured.Unstructured) map[string]string {
	owners := map[string]string{}
	for _, entry := range obj.GetManagedFields() {
		var set fieldpath.Set
		if entry.Subresource == "status" || strings.HasPrefix(entry.Manager, "berth") || entry.FieldsV1 == nil ||
			set.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil {
			continue
		}
		set.Leaves().Iterate(func(path fieldpath.Path) {
			// Managers that agree share a field, and the server lists them in no lasting order.
			field := path.String()
			owners[field] = max(owners[field], entry.Manager)
		})
	}
	return owners
}
