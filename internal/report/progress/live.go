package progress

import (
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"berth.dev/berth/apply"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/report/render"
)

const (
	keptNotes = 2
	// An operation that ends sooner than this never switches the screen.
	liveDelay = 500 * time.Millisecond
)

// live draws on the terminal's alternate screen. A frame drawn in line cannot
// be taken back once a resize has wrapped it into the scrollback. It reads no
// input and leaves echo, signals and the cursor as they are.
type live struct {
	out   io.Writer
	size  func() (width, height int)
	color bool
	notes []string
	// drawn is the frame on the alternate screen, and empty on the normal one.
	drawn string
}

// NewLive returns a view for the terminal that out writes to and size measures.
func NewLive(out io.Writer, size func() (width, height int), color bool) View {
	return &live{out: out, size: size, color: color}
}

func (l *live) event(op *operation, event apply.Event) {
	if event.Note != "" {
		l.notes = append(l.notes, render.Join(": ", op.label, render.OneLine(event.Note)))
		l.notes = l.notes[max(0, len(l.notes)-keptNotes):]
	}
}

func (l *live) message(_ time.Time, level Level, text string) {
	l.clear()
	l.write(formatMessage(level, text))
}

func (l *live) tick(now time.Time, operations []*operation) {
	underway := func(op *operation) bool {
		// While planning, a credential plugin may be asking the user to log in.
		begun := op.phase != apply.Planning || len(op.objects) > 0 || len(l.notes) > 0
		return begun && now.Sub(op.started) >= liveDelay
	}
	if l.drawn == "" && !slices.ContainsFunc(operations, underway) {
		return
	}
	width, height := l.size()
	// The last column and row stay free, so that nothing wraps or scrolls.
	lines := frame(render.Style{Color: l.color, Width: width - 1}, height-1, now, operations, l.notes)
	text := ansi.CursorHomePosition + strings.Join(append(lines, ansi.EraseScreenBelow), ansi.EraseLineRight+"\r\n")
	if l.drawn == "" {
		l.write(ansi.SetModeAltScreenSaveCursor)
	}
	if text != l.drawn {
		l.drawn = text
		l.write(text)
	}
}

func (l *live) end(time.Time) {
	l.clear()
	l.notes = nil
}

func (l *live) clear() {
	if l.drawn != "" {
		l.drawn = ""
		// After a resize, tmux wraps what is left on that screen into the scrollback.
		l.write(ansi.CursorHomePosition + ansi.EraseScreenBelow + ansi.ResetModeAltScreenSaveCursor)
	}
}

// write ignores errors: a terminal that has gone must not stop a deploy.
func (l *live) write(text string) { _, _ = io.WriteString(l.out, text) }

// frame lays out the operations in at most height lines of the style's width.
func frame(style render.Style, height int, now time.Time, operations []*operation, notes []string) []string {
	operations = slices.Clone(operations)
	slices.SortStableFunc(operations, func(a, b *operation) int { return b.rank() - a.rank() })
	var lines []string
	for _, note := range notes {
		lines = append(lines, style.Faint(note))
	}
	for i, op := range operations {
		room, later := height-len(lines), len(operations)-i-1
		if room <= 2 && later > 0 {
			lines = append(lines, style.Faint(fmt.Sprintf("… and %d more instances", later+1)))
			break
		}
		header := op.header(style, now)
		// Later operations keep a line each, as long as that leaves half for this one.
		room -= len(header) + min(later, room/2)
		lines = slices.Concat(lines, header, op.body(style, room))
	}
	lines = lines[:max(0, min(len(lines), height))]
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, style.Width, "…")
	}
	return lines
}

func (op *operation) rank() int {
	switch {
	case op.counts[health.Failed] > 0:
		return failed
	case op.blocking() > 0:
		return pendingWithCause
	case op.phase != apply.Done:
		return waiting
	}
	return routine
}

func (op *operation) header(style render.Style, now time.Time) []string {
	const barWidth = 16
	total := max(op.total, len(op.objects), 1)
	passed := len(op.objects) - op.blocking()
	filled := barWidth * passed / total
	bar := style.As(health.Ready, strings.Repeat("█", filled)) + style.Faint(strings.Repeat("░", barWidth-filled))
	status := string(op.phase)
	if op.phase != apply.Done {
		status += " " + now.Sub(op.started).Truncate(time.Second).String()
	}
	title := render.Join("  ", style.Bold(op.label), bar, fmt.Sprintf("%d/%d", passed, total), status)
	counts := op.counts.String()
	if counts == "" || ansi.StringWidth(title)+len("  "+counts) <= style.Width {
		return []string{render.Join("  ", title, counts)}
	}
	return []string{title, counts}
}

// body shows as many whole blockers as fit, and always the start of the first.
func (op *operation) body(style render.Style, room int) []string {
	if room < 1 || op.blocking() == 0 {
		return nil
	}
	blockers := op.blockers(room)
	// The search finds the first count that is too many; the one before it fits.
	shown := max(1, sort.Search(len(blockers), func(i int) bool {
		return len(style.Blockers(blockers[:i+1], op.namespace)) >= room
	}))
	lines := style.Blockers(blockers[:shown], op.namespace)
	if more := op.blocking() - shown; more > 0 {
		return append(lines[:min(len(lines), room-1)], style.Faint(fmt.Sprintf("… and %d more not ready", more)))
	}
	return lines[:min(len(lines), room)]
}
