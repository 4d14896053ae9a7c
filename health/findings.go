package health

import (
	"cmp"
	"slices"
	"time"

	"berth.dev/berth/object"
)

const (
	// quietPeriod is how long after a write a pending object is left alone. Most
	// are ready by then, and every question costs the caller a list and a watch.
	quietPeriod = time.Second
	// maxCauses keeps a report readable when every pod fails in its own way.
	maxCauses = 5
)

// outlook is how likely a cause is to go away by itself.
type outlook int

const (
	// ordinary is a step of every sound start, shown only for want of better.
	ordinary outlook = iota
	// mayHeal never fails the object.
	mayHeal
	// rarelyHeals fails the object after the grace period.
	rarelyHeals
	// hopeless fails the object at once.
	hopeless
)

// finding is a cause, with what it takes to decide whether it is final.
type finding struct {
	Cause

	outlook outlook
	// since is the earliest that the trouble can have begun.
	since time.Time
	// tried is when the last failed attempt began; zero when that is not
	// recorded, or when attempts follow each other without a pause.
	tried time.Time
	// retrying says that another attempt is under way and may yet succeed.
	retrying bool
	// doubtedUntil, after several failed attempts, is when the one under way
	// will have clearly outlasted the last.
	doubtedUntil time.Time
	// gist is the message less what differs between replicas, if anything does.
	gist string
	next []string
}

func findingAt(ref object.Ref, o outlook, reason, message string) finding {
	return finding{
		Cause:   Cause{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, Reason: reason, Message: message},
		outlook: o,
		next:    describeCommand(ref),
	}
}

// atWorst caps the outlook of findings that are not for their owner to fail by.
func atWorst(worst outlook, found []finding) []finding {
	for i := range found {
		found[i].outlook = min(found[i].outlook, worst)
	}
	return found
}

// conclude adds findings to v, the gravest first, and fails a pending verdict
// for one that is final.
func conclude(v Verdict, found []finding, s Situation) Verdict {
	if len(found) == 0 {
		return v
	}
	slices.SortStableFunc(found, func(a, b finding) int { return cmp.Compare(b.outlook, a.outlook) })
	if found[0].outlook > ordinary && len(v.Causes) == 0 {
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
		v = applyGrace(v, f, s)
	}
	return v
}

func applyGrace(v Verdict, f finding, s Situation) Verdict {
	if f.outlook < rarelyHeals {
		return v
	}
	if f.outlook == rarelyHeals {
		if end := latestOf(s.Progress, s.Written, f.since).Add(s.Grace); s.Now.Before(end) {
			return recheckBy(v, end)
		}
		stale := !f.tried.IsZero() && f.tried.Before(s.Progress.Truncate(timeResolution))
		// A single look cannot wait for the attempt's end, and goes by those before it.
		looping := s.Progress.IsZero() && s.Now.Before(f.doubtedUntil)
		if f.retrying && !looping || stale {
			return v
		}
	}
	v.State, v.Recheck = Failed, time.Time{}
	return v
}

// foldFindings turns sorted findings into causes, one for all that are alike.
func foldFindings(found []finding) []Cause {
	type likeness struct{ kind, reason, container, gist string }
	var causes []Cause
	index := map[likeness]int{}
	for _, f := range found {
		if f.outlook == ordinary && found[0].outlook > ordinary {
			break
		}
		key := likeness{f.Kind, f.Reason, f.Container, cmp.Or(f.gist, f.Message)}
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

// leftAlone reports whether v is merely pending within the quiet period, and
// if so returns it with a recheck at the period's end.
func leftAlone(v Verdict, s Situation) (Verdict, bool) {
	end := s.Written.Add(quietPeriod)
	if v.State != Pending || s.Written.IsZero() || s.Expired || !s.Now.Before(end) {
		return v, false
	}
	return recheckBy(v, end), true
}
