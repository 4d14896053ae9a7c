package render

import (
	"cmp"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/charmbracelet/x/ansi"

	"berth.dev/berth/apply"
	"berth.dev/berth/health"
)

const (
	labelWidth = len("pending  ")
	// widestName keeps one long name from pushing every message aside.
	widestName = 40
	// mostListed bounds each list in a report for people.
	mostListed = 50
)

// Blocks reports whether the object holds or fails the gate.
func Blocks(o *apply.ObjectResult) bool {
	return o.State == health.Failed || o.State == health.Pending
}

// Blockers returns a row for each failed or pending object, with its cause tree beneath.
func (s Style) Blockers(objects []*apply.ObjectResult, instanceNamespace string) []string {
	return s.rows(objects, instanceNamespace, labelWidth, false)
}

func (s Style) rows(objects []*apply.ObjectResult, instanceNamespace string, stateWidth int, withRule bool) []string {
	nameWidth := 0
	for _, o := range objects {
		if width := ansi.StringWidth(Name(o, instanceNamespace)); width <= widestName {
			nameWidth = max(nameWidth, width)
		}
	}
	indent := strings.Repeat(" ", stateWidth)
	var lines []string
	for _, o := range objects {
		row := pad(s.Bold(Name(o, instanceNamespace)), nameWidth) + "   " + why(o)
		if s.Width > 0 && stateWidth+ansi.StringWidth(row) > s.Width {
			row = Join("\n", s.Bold(Name(o, instanceNamespace)), why(o))
		}
		lines = append(lines, s.wrap(pad(s.As(o.State, string(o.State)), stateWidth), indent, row)...)
		lines = append(lines, s.details(o, indent)...)
		if withRule && o.Rule != "" {
			lines = append(lines, indent+s.Faint("rule: "+OneLine(o.Rule)))
		}
	}
	return lines
}

func why(o *apply.ObjectResult) string { return OneLine(cmp.Or(o.Message, o.Reason, o.Note)) }

// details returns what lies beneath an object's state.
func (s Style) details(o *apply.ObjectResult, indent string) []string {
	var lines []string
	for i, cause := range o.Causes {
		branch, trunk := "├ ", "│ "
		if i == len(o.Causes)-1 {
			branch, trunk = "└ ", "  "
		}
		lines = append(lines, s.wrap(indent+branch, indent+trunk, Join("   ", causeName(cause, o), causeText(cause)))...)
		margin := indent + trunk + "  " + s.Faint("│") + " "
		for _, log := range cause.Logs {
			lines = append(lines, s.wrap(margin, margin, strings.ReplaceAll(log, "\t", "    "))...)
		}
		if cause.LogsNote != "" {
			lines = append(lines, s.wrap(indent+trunk+"  ", indent+trunk+"  ", "("+OneLine(cause.LogsNote)+")")...)
		}
	}
	if o.Stale != nil && Blocks(o) {
		lines = append(lines, s.wrap(indent, indent, "stale: "+staleText(o.Stale))...)
	}
	if len(o.Next) > 0 {
		// Never wrapped, so that it can be copied.
		lines = append(lines, indent+s.Faint("next: ")+command(o.Next))
	}
	return lines
}

func causeName(cause health.Cause, owner *apply.ObjectResult) string {
	return name(cause.Kind, cause.Namespace, cause.Name, owner.Namespace) +
		when(cause.More > 0, fmt.Sprintf(" (and %d more)", cause.More))
}

func causeText(cause health.Cause) string { return OneLine(cmp.Or(cause.Message, cause.Reason)) }

func staleText(stale *apply.Staleness) string {
	return "last read " + Elapsed(stale.AgeSeconds) + " ago: " + OneLine(stale.Error)
}

func command(words []string) string {
	return strings.ReplaceAll(shellescape.QuoteCommand(words), "\n", `'$'\n''`)
}

// Reason returns one line with an object's message and its causes.
func Reason(o *apply.ObjectResult) string {
	parts := []string{why(o)}
	for _, cause := range o.Causes {
		parts = append(parts, Join(": ", causeName(cause, o), causeText(cause)))
	}
	if o.Stale != nil {
		parts = append(parts, "stale: "+OneLine(o.Stale.Error))
	}
	return Join("; ", parts...)
}

// explanation is the reason for an object's state in full, without styling.
func explanation(o *apply.ObjectResult) string {
	return strings.Join(append([]string{why(o)}, Style{}.details(o, "")...), "\n")
}

func filter(r *apply.Result, keep func(*apply.ObjectResult) bool) []*apply.ObjectResult {
	var kept []*apply.ObjectResult
	for i := range r.Objects {
		if keep(&r.Objects[i]) {
			kept = append(kept, &r.Objects[i])
		}
	}
	return kept
}

func inState(r *apply.Result, state health.State) []*apply.ObjectResult {
	return filter(r, func(o *apply.ObjectResult) bool { return o.State == state })
}

// group is objects that a report lists together, and how many it leaves out.
type group struct {
	objects []*apply.ObjectResult
	more    string
}

// groups returns the objects that a report lists by state. Ready objects are listed only by a status
// that passes.
func groups(r *apply.Result) []group {
	var found []group
	for _, state := range states() {
		objects := inState(r, state)
		if len(objects) == 0 || state == health.Ready && (r.Operation != apply.OpStatus || !r.State.Passes()) {
			continue
		}
		if isInquiry(r) && !state.Passes() {
			objects = oncePerCause(r, objects)
		}
		shown := objects
		if state == health.Unverified {
			shown = firstFewPerReason(objects)
		}
		shown = shown[:min(len(shown), mostListed)]
		found = append(found, group{shown, andMore(len(objects)-len(shown), string(state))})
	}
	return found
}

// firstFewPerReason keeps the first few objects for each reason.
func firstFewPerReason(objects []*apply.ObjectResult) []*apply.ObjectResult {
	const few = 3
	var kept []*apply.ObjectResult
	seen := map[string]int{}
	for _, o := range objects {
		reason := Reason(o)
		if seen[reason]++; seen[reason] <= few {
			kept = append(kept, o)
		}
	}
	return kept
}

func andMore(n int, what string) string {
	return when(n > 0, fmt.Sprintf("and %d more %s (-o json lists all)", n, what))
}
