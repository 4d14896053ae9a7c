package render

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"berth.dev/berth/apply"
	"berth.dev/berth/health"
)

// Text returns the final report on each result, those that block first. It
// leaves out the error that ended the operation, which belongs on stderr.
func (s Style) Text(results []*apply.Result) string {
	var paragraphs []string
	for _, r := range blockersFirst(results) {
		if r.Error != "" && len(r.Objects) == 0 && len(r.Notes) == 0 && len(results) == 1 {
			continue
		}
		for ; r != nil; r = r.Rollback {
			paragraphs = append(paragraphs, s.diffs(r)...)
			paragraphs = append(paragraphs, s.headline(r), strings.Join(s.states(r), "\n"), strings.Join(s.facts(r), "\n"), quoted(r.ChartNotes))
		}
	}
	text := Join("\n\n", paragraphs...)
	return text + when(text != "", "\n")
}

// quoted sets a chart's own text off from berth's, and keeps a line of it from reading as a command to a CI runner.
func quoted(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimRight("│ "+line, " \t\r\n"))
	}
	return strings.Join(lines, "\n")
}

func blockersFirst(results []*apply.Result) []*apply.Result {
	return slices.Concat(
		slices.DeleteFunc(slices.Clone(results), succeeded),
		slices.DeleteFunc(slices.Clone(results), func(r *apply.Result) bool { return !succeeded(r) }))
}

func (s Style) headline(r *apply.Result) string {
	state := r.State
	if r.Error != "" {
		state = health.Failed
	}
	return s.Bold(s.As(state, headlineOf(r)))
}

func (s Style) states(r *apply.Result) []string {
	width := labelWidth
	for i := range r.Objects {
		width = max(width, len(r.Objects[i].State)+2)
	}
	if r.Operation == apply.OpHealth {
		return s.rows(filter(r, func(*apply.ObjectResult) bool { return true }), r.Namespace, width, true)
	}
	var lines []string
	for _, group := range groups(r) {
		lines = append(lines, s.rows(group.objects, r.Namespace, width, false)...)
		if group.more != "" {
			lines = append(lines, pad("", width)+group.more)
		}
	}
	return lines
}

func (s Style) facts(r *apply.Result) []string {
	all, width := facts(r), labelWidth
	for _, f := range all {
		width = max(width, len(f.label)+2)
	}
	var lines []string
	for _, f := range all {
		label := s.Faint(f.label)
		if f.label == "warning" || f.label == "drift" || f.label == "stale" {
			label = s.tint(ansi.Yellow, f.label)
		}
		if f.label == "next" {
			// Never wrapped, so that it can be copied.
			lines = append(lines, pad(label, width)+f.text)
			continue
		}
		lines = append(lines, s.wrap(pad(label, width), pad("", width), f.text)...)
	}
	return lines
}

func withDiff(r *apply.Result) []*apply.ObjectResult {
	return filter(r, func(o *apply.ObjectResult) bool { return o.Diff != nil && o.Action != apply.Unchanged })
}

func diffTitle(r *apply.Result, o *apply.ObjectResult) string {
	var drift string
	if o.Drift != nil {
		drift = "drift: " + driftText(o.Drift)
	}
	return Join(" ", Name(o, r.Namespace), actionLabel(r, o.Action)) + parenthesised(when(o.Diff.RestartsPods, "restarts pods"), drift)
}

func (s Style) diffs(r *apply.Result) []string {
	var paragraphs []string
	for _, o := range withDiff(r) {
		var text strings.Builder
		text.WriteString(s.Bold("# " + diffTitle(r, o)))
		for line := range strings.Lines(o.Diff.Unified) {
			text.WriteString("\n" + s.diffLine(strings.TrimSuffix(line, "\n")))
		}
		paragraphs = append(paragraphs, text.String())
	}
	return paragraphs
}

func (s Style) diffLine(line string) string {
	switch {
	case strings.HasPrefix(line, "+"):
		return s.tint(ansi.Green, line)
	case strings.HasPrefix(line, "-"):
		return s.tint(ansi.Red, line)
	case strings.HasPrefix(line, "@@"):
		return s.tint(ansi.Cyan, line)
	}
	return line
}
