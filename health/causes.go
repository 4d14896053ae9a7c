package health

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

const (
	// quietPeriod is how long after a write no causes are looked for. Most objects are ready by then,
	// and each related kind costs the caller a list and a watch.
	quietPeriod = time.Second
	// maxCauses keeps a report readable when every pod fails in its own way.
	maxCauses = 5
)

// severity says how likely a cause is to go away by itself, and so whether it fails the object.
type severity int

const (
	// normal is a step of every healthy start. It is shown only if there is no other cause.
	normal severity = iota
	// transient never fails the object.
	transient
	// persistent fails the object after the grace period.
	persistent
	// fatal fails the object at once.
	fatal
)

// finding is a cause, with what is needed to decide whether it is final. To add a cause, return a
// finding from the function that examines the object at fault, such as [podContainer.findings], and
// list its reason in docs/causes.md. It may ask [Situation.Cluster] for any kind: the gate watches
// what is asked for.
type finding struct {
	Cause

	severity severity
	// since is the earliest time at which the problem can have begun.
	since time.Time
	// lastAttempt is when the last failed attempt began; zero when that is not
	// recorded, or when attempts follow each other without a pause.
	lastAttempt time.Time
	// retrying says that another attempt is under way and may yet succeed.
	retrying bool
	// crashLoopUntil is set after several crashes. Until then the running attempt has not outlasted the
	// previous one, and counts as part of the loop.
	crashLoopUntil time.Time
	// healing means that something is under way that will remove the cause.
	healing bool
	// recheck, if set, is when the finding may change although nothing in the cluster has.
	recheck time.Time
	// foldKey is the message without the parts that differ between replicas, if any do.
	foldKey string
	next    []string
}

func findingAt(ref object.Ref, o severity, reason, message string) finding {
	return finding{
		Cause:    Cause{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, Reason: reason, Message: message},
		severity: o,
		next:     describeCommand(ref),
	}
}

// capSeverity limits the severity of findings that must not fail the object.
func capSeverity(worst severity, found []finding) []finding {
	for i := range found {
		found[i].severity = min(found[i].severity, worst)
	}
	return found
}

// withFindings adds findings to v, the most severe first, and fails a pending verdict if one of
// them is final.
func withFindings(v Verdict, found []finding, s Situation) Verdict {
	if len(found) == 0 {
		return v
	}
	slices.SortStableFunc(found, func(a, b finding) int { return cmp.Compare(b.severity, a.severity) })
	if found[0].severity > normal && len(v.Causes) == 0 {
		v.Reason = cmp.Or(found[0].Reason, v.Reason)
	}
	if v.Next == nil {
		v.Next = found[0].next
	}
	v.Causes = slices.Concat(v.Causes, foldFindings(found))
	for _, f := range found {
		if v.State != Pending {
			break
		}
		v.Healing = v.Healing || f.healing
		if !f.recheck.IsZero() {
			v = recheckBy(v, f.recheck)
		}
		v = applyGrace(v, f, s)
	}
	return v
}

func applyGrace(v Verdict, f finding, s Situation) Verdict {
	if f.severity < persistent {
		return v
	}
	if f.severity == persistent {
		if end := latestOf(s.Progress, s.Written, f.since).Add(s.Grace); s.Now.Before(end) {
			return recheckBy(v, end)
		}
		outdated := !f.lastAttempt.IsZero() && f.lastAttempt.Before(s.Progress.Truncate(timeResolution))
		// A one-time check cannot wait for the attempt to end, so it goes by the earlier ones.
		looping := s.Progress.IsZero() && s.Now.Before(f.crashLoopUntil)
		if f.retrying && !looping || outdated {
			return v
		}
	}
	v.State, v.Recheck = Failed, time.Time{}
	return v
}

// foldFindings turns sorted findings into causes, one for all that are alike.
func foldFindings(found []finding) []Cause {
	type likeness struct{ kind, reason, container, foldKey string }
	var causes []Cause
	index := map[likeness]int{}
	for _, f := range found {
		if f.severity == normal && found[0].severity > normal {
			break
		}
		key := likeness{f.Kind, f.Reason, f.Container, cmp.Or(f.foldKey, f.Message)}
		if i, seen := index[key]; seen {
			if causes[i].Name != f.Name {
				causes[i].More++
			}
		} else if len(causes) < maxCauses {
			index[key] = len(causes)
			causes = append(causes, f.Cause)
		}
	}
	return causes
}

// recheckBy has v judged again at t, unless that is to happen sooner.
func recheckBy(v Verdict, t time.Time) Verdict {
	if v.Recheck.IsZero() || t.Before(v.Recheck) {
		v.Recheck = t
	}
	return v
}

// inQuietPeriod reports whether v is merely pending within the quiet period, and
// if so returns it with a recheck at the period's end.
func inQuietPeriod(v Verdict, s Situation) (Verdict, bool) {
	end := s.Written.Add(quietPeriod)
	if v.State != Pending || s.Written.IsZero() || s.Expired || !s.Now.Before(end) {
		return v, false
	}
	return recheckBy(v, end), true
}

// pendingDuringGrace holds back a verdict that passes for want of evidence, until the grace period
// since the object last changed is over.
func pendingDuringGrace(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	if end := latestOf(obj.GetCreationTimestamp().Time, specChangedAt(obj), s.Written).Add(s.Grace); s.Now.Before(end) {
		v.State, v.Recheck = Pending, end
	}
	return v
}
