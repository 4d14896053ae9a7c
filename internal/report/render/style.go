// Package render turns results into text, Markdown, JUnit XML and GitHub
// annotations. It is pure, and expects values that have passed a plain.Filter.
package render

import (
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"berth.dev/berth/apply"
	"berth.dev/berth/health"
)

// Style is what the reader's terminal can do. The zero value suits a pipe.
type Style struct {
	Color bool
	// Width is the number of columns to wrap at, or 0 for no wrapping.
	Width int
}

// Bold returns text in bold.
func (s Style) Bold(text string) string { return s.paint(ansi.NewStyle().Bold(), text) }

// Faint returns text dimmed.
func (s Style) Faint(text string) string { return s.paint(ansi.NewStyle().Faint(), text) }

// As returns text in the colour of a state.
func (s Style) As(state health.State, text string) string {
	switch state {
	case health.Ready:
		return s.tint(ansi.Green, text)
	case health.Failed:
		return s.tint(ansi.Red, text)
	case health.Pending:
		return s.tint(ansi.Yellow, text)
	case health.Paused, health.Unverified:
		return s.tint(ansi.Cyan, text)
	}
	return text
}

func (s Style) tint(color ansi.BasicColor, text string) string {
	return s.paint(ansi.NewStyle().ForegroundColor(color), text)
}

func (s Style) paint(style ansi.Style, text string) string {
	if !s.Color || text == "" {
		return text
	}
	return style.Styled(text)
}

// wrap returns text with the prefix first, wrapped onto further lines with the prefix rest.
func (s Style) wrap(first, rest, text string) []string {
	const narrowest = 20
	if room := s.Width - ansi.StringWidth(first); room >= narrowest {
		text = ansi.Wrap(text, room, "")
	}
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(first+lines[i], " ")
		first = rest
	}
	return lines
}

// OneLine joins the lines of text, so that none can pass for berth's own.
func OneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(0, width-ansi.StringWidth(text)))
}

// Join joins the parts that are not empty.
func Join(separator string, parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, separator)
}

func parenthesised(parts ...string) string {
	if text := Join(", ", parts...); text != "" {
		return " (" + text + ")"
	}
	return ""
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// Elapsed formats seconds with no more precision than a person needs.
func Elapsed(seconds float64) string {
	elapsed := time.Duration(seconds * float64(time.Second))
	switch {
	case elapsed < time.Second:
		return elapsed.Round(time.Millisecond).String()
	case elapsed < 10*time.Second:
		return elapsed.Round(100 * time.Millisecond).String()
	}
	return elapsed.Round(time.Second).String()
}

// Name returns "Kind/name", with the namespace if it is not the instance's.
func Name(o *apply.ObjectResult, instanceNamespace string) string {
	return name(o.Kind, o.Namespace, o.Name, instanceNamespace)
}

func name(kind, namespace, name, instanceNamespace string) string {
	return OneLine(Join("/", kind, when(namespace != instanceNamespace, namespace), name))
}

// Counts is the number of objects in each state.
type Counts map[health.State]int

// states lists the states with those that matter most first.
func states() []health.State {
	return []health.State{health.Failed, health.Pending, health.Paused, health.Unverified, health.Ready}
}

// String returns, for example, "1 failed, 1 pending, 7 ready".
func (c Counts) String() string {
	var parts []string
	for _, state := range states() {
		parts = append(parts, counted(c[state], string(state)))
	}
	return Join(", ", parts...)
}

func counted(n int, what string) string { return when(n > 0, fmt.Sprintf("%d %s", n, what)) }
