package progress

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/rs/zerolog"

	"berth.dev/berth/apply"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/report/render"
	"berth.dev/berth/object"
)

const (
	heartbeatInterval = 30 * time.Second
	heartbeatBlockers = 10
	// Between two heartbeats a log takes this many lines about objects that were
	// never in trouble, and this many in which one object repeats itself.
	routineLines  = 500
	repeatedLines = 8
	// rememberedLines bounds what a long watch keeps of one object's past.
	rememberedLines = 100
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
	// told holds what has been said of each object, without its numbers.
	told     map[object.Ref]map[string]bool
	repeats  map[object.Ref]int
	routine  int
	withheld int
}

// NewLines returns a view that writes a line for each change of state or cause.
func NewLines(out io.Writer) View {
	console := zerolog.ConsoleWriter{
		Out:             bestEffort{out},
		NoColor:         true,
		PartsOrder:      []string{zerolog.TimestampFieldName, zerolog.MessageFieldName},
		FormatTimestamp: func(clock any) string { return fmt.Sprint(clock) },
	}
	return &lines{out: out, log: zerolog.New(console), told: map[object.Ref]map[string]bool{}, repeats: map[object.Ref]int{}}
}

func (l *lines) write(now time.Time, parts ...string) {
	l.log.Log().Str(zerolog.TimestampFieldName, now.Format(time.TimeOnly)).Msg(render.OneLine(render.Join(": ", parts...)))
}

func (l *lines) event(job *job, event apply.Event) {
	switch o := event.Object; {
	case o != nil:
		if l.admits(o) {
			l.write(event.Time, job.label, describe(o, job))
		}
	case event.Note != "":
		l.write(event.Time, job.label, event.Note)
	case event.Phase != apply.Planning && event.Phase != apply.Locking && event.Phase != apply.Done:
		l.write(event.Time, job.label, string(event.Phase))
	}
}

// admits never holds back a state or cause that is new for a blocker.
func (l *lines) admits(o *apply.ObjectResult) bool {
	ref := refOf(o)
	if l.told[ref] == nil && !render.Blocks(o) && o.Stale == nil {
		// An object that was in order and was left alone has not changed.
		if untouched := o.Action == "" || o.Action == apply.Unchanged; untouched && (o.State == health.Ready || o.State == "") {
			return false
		}
		l.routine++
		return l.within(l.routine, routineLines)
	}
	gist := string(o.State) + strings.Join(strings.FieldsFunc(render.Reason(o), unicode.IsDigit), "")
	if l.told[ref][gist] {
		l.repeats[ref]++
		return l.within(l.repeats[ref], repeatedLines)
	}
	if l.told[ref] == nil {
		l.told[ref] = map[string]bool{}
	}
	if len(l.told[ref]) >= rememberedLines {
		clear(l.told[ref])
	}
	l.told[ref][gist] = true
	return true
}

func (l *lines) within(count, limit int) bool {
	if count > limit {
		l.withheld++
	}
	return count <= limit
}

func describe(o *apply.ObjectResult, job *job) string {
	news, reason := render.Join(", ", string(o.Action), string(o.State)), render.Reason(o)
	switch {
	case o.Action == apply.Unchanged:
		news = cmp.Or(string(o.State), news)
	case o.Action == apply.Pruned && render.Blocks(o):
		news = string(o.State)
	case o.Action == apply.Pruned && job.phase == apply.Deleting:
		news = "deleted"
	}
	return render.Join(": ", render.Name(o, job.namespace)+" "+news, reason)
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
		l.write(now, job.label, job.stillText(now), job.counts.String())
		blockers := job.blockers(heartbeatBlockers)
		for _, o := range blockers {
			l.write(now, job.label, "blocked by "+render.Name(o, job.namespace)+", "+string(o.State), render.Reason(o))
		}
		if more := job.blocking() - len(blockers); more > 0 {
			l.write(now, job.label, fmt.Sprintf("and by %d more", more))
		}
	}
}

func (j *job) stillText(now time.Time) string {
	return render.Join(" ", "still", string(j.phase), "after", render.Elapsed(now.Sub(j.started).Seconds()))
}

// renew owns up to the lines withheld, and gives a fresh allowance.
func (l *lines) renew(now time.Time) {
	if l.withheld > 0 {
		l.write(now, fmt.Sprintf("%d routine or repeated changes not shown (--log-format json shows all)", l.withheld))
	}
	l.withheld, l.routine = 0, 0
	clear(l.repeats)
}

func (l *lines) end(now time.Time) {
	l.renew(now)
	l.heartbeat = heartbeat{}
	clear(l.told)
}
