package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"berth.dev/berth/apply"
	"berth.dev/berth/object"
)

// fact is one labelled line after the blockers in a report.
type fact struct{ label, text string }

func facts(r *apply.Result) []fact {
	all := slices.Concat(actionFacts(r), objectFacts(r), statusFacts(r), timeFacts(r))
	for _, note := range r.Notes {
		all = append(all, fact{"note", OneLine(note)})
	}
	// An instance of a bundle is applied with the bundle's plan.
	all = append(all, fact{"plan", when(r.Bundle == "", r.Plan)})
	if isInquiry(r) {
		all = inquiryFacts(r, all)
	}
	return slices.DeleteFunc(all, func(f fact) bool { return f.text == "" })
}

func actionFacts(r *apply.Result) []fact {
	var found []fact
	for _, action := range append(changingActions(), apply.Skipped) {
		objects := filter(r, func(o *apply.ObjectResult) bool {
			return o.Action == action && o.Diff == nil && !isStillDeleting(o) && (action != apply.Skipped || o.Note == "")
		})
		found = append(found, fact{actionLabel(r, action), names(objects, r.Namespace)})
	}
	if _, actions := count(r); !isDry(r) {
		found = append(found, fact{"unchanged", plural(actions[apply.Unchanged], "object")})
	}
	return found
}

func plural(n int, noun string) string { return counted(n, noun) + when(n > 1, "s") }

// names lists as many objects as fill about a line.
func names(objects []*apply.ObjectResult, instanceNamespace string) string {
	const width = 90
	var text string
	for i, o := range objects {
		longer := Join(", ", text, Name(o, instanceNamespace))
		if i > 0 && len(longer) > width {
			return fmt.Sprintf("%s and %d more", text, len(objects)-i)
		}
		text = longer
	}
	return text
}

// about joins a note and the objects' names, with the note first if the list is long.
func about(objects []*apply.ObjectResult, instanceNamespace, remark string) string {
	if len(objects) > 2 {
		return Join(": ", remark, names(objects, instanceNamespace))
	}
	return Join(": ", names(objects, instanceNamespace), remark)
}

// objectFacts returns the notes on single objects. Objects with the same note share a line, since one
// outage gives the same note to thousands of them.
func objectFacts(r *apply.Result) []fact {
	var order []fact
	subjects := map[fact][]*apply.ObjectResult{}
	for i := range r.Objects {
		o := &r.Objects[i]
		for _, remark := range notesOn(o) {
			if subjects[remark] == nil {
				order = append(order, remark)
			}
			subjects[remark] = append(subjects[remark], o)
		}
	}
	slices.SortStableFunc(order, func(a, b fact) int { return cmp.Compare(a.label, b.label) })
	var found []fact
	perLabel := map[string]int{}
	for i, remark := range order {
		if perLabel[remark.label]++; perLabel[remark.label] <= mostListed {
			found = append(found, fact{remark.label, about(subjects[remark], r.Namespace, remark.text)})
		} else if i == len(order)-1 || order[i+1].label != remark.label {
			found = append(found, fact{remark.label, andMore(perLabel[remark.label]-mostListed, "like these")})
		}
	}
	return found
}

func notesOn(o *apply.ObjectResult) []fact {
	var remarks []fact
	if o.Action == apply.Kept || o.Action == apply.Skipped && o.Note != "" {
		remarks = append(remarks, fact{string(o.Action), OneLine(o.Note)})
	} else if o.Note != "" {
		remarks = append(remarks, fact{"note", OneLine(o.Note)})
	}
	if o.Drift != nil && o.Diff == nil {
		remarks = append(remarks, fact{"drift", driftText(o.Drift)})
	}
	if o.Stale != nil && !Blocks(o) {
		remarks = append(remarks, fact{"stale", staleText(o.Stale)})
	}
	for _, warning := range o.Warnings {
		remarks = append(remarks, fact{"warning", OneLine(warning)})
	}
	return remarks
}

func driftText(drift *apply.Drift) string {
	if len(drift.By) == 0 {
		return "changed outside berth"
	}
	return "changed by " + OneLine(strings.Join(drift.By, ", "))
}

func statusFacts(r *apply.Result) []fact {
	if r.Operation != apply.OpStatus {
		return nil
	}
	var images []string
	for i := range r.Objects {
		images = append(images, r.Objects[i].Images...)
	}
	slices.Sort(images)
	images = slices.Compact(images)
	var found []fact
	for _, image := range images[:min(len(images), mostListed)] {
		found = append(found, fact{"image", OneLine(image)})
	}
	found = append(found, fact{"image", andMore(len(images)-mostListed, "images")})
	if r.Source != nil {
		found = append(found, fact{"source", sourceText(*r.Source) + parenthesised(when(r.Source.Kind != object.Manifests, string(r.Source.Kind)), OneLine(r.Source.Digest))})
	}
	if run := r.LastRun; run != nil {
		found = append(found,
			fact{"last run", OneLine(Join(", ",
				Join(" ", fmt.Sprintf("revision %d", run.Number), outcomeText(*run)),
				timestamp(cmp.Or(run.Finished, run.Started)),
				when(run.Actor.Name != "", "by "+run.Actor.Name)) + when(run.Message != "", ": "+run.Message))},
			fact{"commit", OneLine(run.Actor.Commit)},
			fact{"job", OneLine(run.Actor.JobURL)})
	}
	return found
}

func sourceText(source object.Source) string {
	return OneLine(Join(" ", source.Location, source.Version))
}

func outcomeText(run apply.Revision) string {
	return run.Outcome + when(run.RollbackTo > 0, fmt.Sprintf(" (rollback to %d)", run.RollbackTo))
}

func timestamp(t time.Time) string {
	return when(!t.IsZero(), t.UTC().Format("2006-01-02 15:04:05 UTC"))
}

// timeFacts says where the time of an operation that passed went.
func timeFacts(r *apply.Result) []fact {
	const noticeableShare, most = 0.1, 3
	slow := filter(r, func(o *apply.ObjectResult) bool { return o.Seconds > 0 })
	if len(slow) == 0 || !succeeded(r) {
		return nil
	}
	slices.SortStableFunc(slow, func(a, b *apply.ObjectResult) int { return cmp.Compare(b.Seconds, a.Seconds) })
	least := noticeableShare * slow[0].Seconds
	slow = slices.DeleteFunc(slow, func(o *apply.ObjectResult) bool { return o.Seconds < least })
	var slowest, chain []string
	for _, o := range slow[:min(len(slow), most)] {
		slowest = append(slowest, Name(o, r.Namespace)+" "+Elapsed(o.Seconds))
	}
	for _, ref := range r.CriticalPath {
		chain = append(chain, name(ref.Kind, ref.Namespace, ref.Name, r.Namespace))
	}
	return []fact{{"slowest", strings.Join(slowest, ", ")}, {"chain", when(len(chain) > 1, strings.Join(chain, " → "))}}
}
