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
	// A job that ends sooner than this never switches the screen.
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

func (l *live) event(job *job, event apply.Event) {
	if event.Note != "" {
		l.notes = append(l.notes, render.Join(": ", job.label, render.OneLine(event.Note)))
		l.notes = l.notes[max(0, len(l.notes)-keptNotes):]
	}
}

func (l *live) message(_ time.Time, level Level, text string) {
	l.clear()
	l.write(sentence(level, text))
}

func (l *live) tick(now time.Time, jobs []*job) {
	underway := func(j *job) bool {
		// While planning, a credential plugin may be asking the user to log in.
		begun := j.phase != apply.Planning || len(j.objects) > 0 || len(l.notes) > 0
		return begun && now.Sub(j.started) >= liveDelay
	}
	if l.drawn == "" && !slices.ContainsFunc(jobs, underway) {
		return
	}
	width, height := l.size()
	// The last column and row stay free, so that nothing wraps or scrolls.
	lines := frame(render.Style{Color: l.color, Width: width - 1}, height-1, now, jobs, l.notes)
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

// frame lays out the jobs in at most height lines of the style's width.
func frame(style render.Style, height int, now time.Time, jobs []*job, notes []string) []string {
	jobs = slices.Clone(jobs)
	slices.SortStableFunc(jobs, func(a, b *job) int { return b.rank() - a.rank() })
	var lines []string
	for _, note := range notes {
		lines = append(lines, style.Faint(note))
	}
	for i, job := range jobs {
		room, later := height-len(lines), len(jobs)-i-1
		if room <= 2 && later > 0 {
			lines = append(lines, style.Faint(fmt.Sprintf("… and %d more instances", later+1)))
			break
		}
		header := job.header(style, now)
		// Later jobs keep a line each, as long as that leaves half for this one.
		room -= len(header) + min(later, room/2)
		lines = slices.Concat(lines, header, job.body(style, room))
	}
	lines = lines[:max(0, min(len(lines), height))]
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, style.Width, "…")
	}
	return lines
}

func (j *job) rank() int {
	switch {
	case j.counts[health.Failed] > 0:
		return failed
	case j.blocking() > 0:
		return troubled
	case j.phase != apply.Done:
		return waiting
	}
	return routine
}

func (j *job) header(style render.Style, now time.Time) []string {
	const barWidth = 16
	total := max(j.total, len(j.objects), 1)
	settled := len(j.objects) - j.blocking()
	filled := barWidth * settled / total
	bar := style.As(health.Ready, strings.Repeat("█", filled)) + style.Faint(strings.Repeat("░", barWidth-filled))
	status := string(j.phase)
	if j.phase != apply.Done {
		status += " " + now.Sub(j.started).Truncate(time.Second).String()
	}
	title := render.Join("  ", style.Bold(j.label), bar, fmt.Sprintf("%d/%d", settled, total), status)
	counts := j.counts.String()
	if counts == "" || ansi.StringWidth(title)+len("  "+counts) <= style.Width {
		return []string{render.Join("  ", title, counts)}
	}
	return []string{title, counts}
}

// body shows as many whole blockers as fit, and always the start of the first.
func (j *job) body(style render.Style, room int) []string {
	if room < 1 || j.blocking() == 0 {
		return nil
	}
	blockers := j.blockers(room)
	// The search finds the first count that is too many; the one before it fits.
	shown := max(1, sort.Search(len(blockers), func(i int) bool {
		return len(style.Blockers(blockers[:i+1], j.namespace)) >= room
	}))
	lines := style.Blockers(blockers[:shown], j.namespace)
	if more := j.blocking() - shown; more > 0 {
		return append(lines[:min(len(lines), room-1)], style.Faint(fmt.Sprintf("… and %d more not ready", more)))
	}
	return lines[:min(len(lines), room)]
}
