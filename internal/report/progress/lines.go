package progress

import (
	"fmt"
	"io"
	"time"

	"github.com/rs/zerolog"

	"berth.dev/berth/apply"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/report/render"
	"berth.dev/berth/object"
)

const (
	heartbeatInterval = 30 * time.Second
	heartbeatBlockers = 10
	// Between two heartbeats a log takes this many lines of each urgency, so
	// that routine news never crowds out a failure, and this many for one object.
	linesPerUrgency = 100
	linesPerObject  = 8
)

// heartbeat tells when the next reminder of what blocks is due.
type heartbeat struct{ last time.Time }

func (h *heartbeat) due(now time.Time) bool {
	if h.last.IsZero() {
		h.last = now
	}
	if now.Sub(h.last) < heartbeatInterval {
		return false
	}
	h.last = now
	return true
}

// lines is progress for a log that people read.
type lines struct {
	out       io.Writer
	log       zerolog.Logger
	heartbeat heartbeat
	byUrgency [urgencies]int
	byObject  map[object.Ref]int
	withheld  int
}

// NewLines returns a view that writes a line for each change of state or cause.
func NewLines(out io.Writer) View {
	console := zerolog.ConsoleWriter{
		Out:             out,
		NoColor:         true,
		PartsOrder:      []string{zerolog.TimestampFieldName, zerolog.MessageFieldName},
		FormatTimestamp: func(clock any) string { return fmt.Sprint(clock) },
	}
	return &lines{out: out, log: zerolog.New(console), byObject: map[object.Ref]int{}}
}

func (l *lines) write(now time.Time, parts ...string) {
	l.log.Log().Str(zerolog.TimestampFieldName, now.Format(time.TimeOnly)).Msg(render.OneLine(render.Join(": ", parts...)))
}

func (l *lines) event(job *job, event apply.Event) {
	switch o := event.Object; {
	case o != nil:
		if l.admits(o) {
			l.write(event.Time, job.instance, describe(o, job))
		}
	case event.Note != "":
		l.write(event.Time, job.instance, event.Note)
	case event.Phase != apply.Planning && event.Phase != apply.Locking && event.Phase != apply.Done:
		l.write(event.Time, job.instance, string(event.Phase))
	}
}

func (l *lines) admits(o *apply.ObjectResult) bool {
	ref := refOf(o)
	// An object that was in order and was left alone has not changed.
	untouched := o.Action == "" || o.Action == apply.Unchanged
	if untouched && (o.State == health.Ready || o.State == "") && o.Stale == nil && !l.wasShown(ref) {
		return false
	}
	allowance := linesPerObject
	if o.State == health.Failed {
		allowance += 2 // The verdict after a spell of flapping is still news.
	}
	if l.byObject[ref] >= allowance || l.byUrgency[urgency(o)] >= linesPerUrgency {
		l.withheld++
		return false
	}
	l.byObject[ref]++
	l.byUrgency[urgency(o)]++
	return true
}

func (l *lines) wasShown(ref object.Ref) bool {
	_, shown := l.byObject[ref]
	return shown
}

func describe(o *apply.ObjectResult, job *job) string {
	action := string(o.Action)
	if o.Action == apply.Unchanged {
		action = ""
	} else if o.Action == apply.Pruned && job.phase == apply.Deleting {
		action = "deleted"
	}
	return render.Join(": ", render.Name(o, job.namespace)+" "+render.Join(", ", action, string(o.State)), render.Reason(o))
}

func (l *lines) message(now time.Time, level Level, text string) {
	if level == Debug {
		l.write(now, string(level), text)
		return
	}
	_, _ = io.WriteString(l.out, sentence(level, text))
}

// sentence is a message as a terminal or a plain log shows it.
func sentence(level Level, text string) string {
	if level == Info {
		return text + "\n"
	}
	return string(level) + ": " + text + "\n"
}

func (l *lines) tick(now time.Time, jobs []*job) {
	if !l.heartbeat.due(now) {
		return
	}
	l.renew(now)
	for _, job := range jobs {
		if job.phase == apply.Done {
			continue
		}
		l.write(now, job.instance, job.stillText(now), job.counts.String())
		blockers := job.blockers(heartbeatBlockers)
		for _, o := range blockers {
			l.write(now, job.instance, "blocked by "+render.Name(o, job.namespace)+", "+string(o.State), render.Reason(o))
		}
		if more := job.blocking() - len(blockers); more > 0 {
			l.write(now, job.instance, fmt.Sprintf("and by %d more", more))
		}
	}
}

func (j *job) stillText(now time.Time) string {
	return render.Join(" ", "still", string(j.phase), "after", render.Elapsed(now.Sub(j.started).Seconds()))
}

// renew owns up to the lines withheld, and gives a fresh allowance.
func (l *lines) renew(now time.Time) {
	if l.withheld > 0 {
		l.write(now, fmt.Sprintf("%d more changes not shown (--log-format json shows all)", l.withheld))
	}
	l.withheld, l.byUrgency = 0, [urgencies]int{}
	for ref := range l.byObject {
		l.byObject[ref] = 0
	}
}

func (l *lines) end(now time.Time) {
	l.renew(now)
	l.heartbeat = heartbeat{}
	clear(l.byObject)
}
