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
	// Between two heartbeats, at most routineLines are logged about objects that never blocked, and at
	// most repeatedLines in which one object repeats an earlier line.
	routineLines  = 500
	repeatedLines = 8
	// maxPodLogs is how many different container logs one run shows before its report.
	maxPodLogs = 20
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
	// logged holds the lines already logged for each object, with digits removed.
	logged     map[object.Ref]map[string]bool
	repeats    map[object.Ref]int
	routine    int
	suppressed int
	// podLogs holds the container logs already shown, with digits removed.
	podLogs map[string]bool
}

// NewLines returns a view that writes a line for each change of state or cause.
func NewLines(out io.Writer) View {
	console := zerolog.ConsoleWriter{
		Out:             bestEffort{out},
		NoColor:         true,
		PartsOrder:      []string{zerolog.TimestampFieldName, zerolog.MessageFieldName},
		FormatTimestamp: func(clock any) string { return fmt.Sprint(clock) },
	}
	return &lines{out: out, log: zerolog.New(console), logged: map[object.Ref]map[string]bool{}, repeats: map[object.Ref]int{}, podLogs: map[string]bool{}}
}

func (l *lines) write(now time.Time, parts ...string) {
	l.log.Log().Str(zerolog.TimestampFieldName, now.Format(time.TimeOnly)).Msg(render.OneLine(render.Join(": ", parts...)))
}

func (l *lines) event(op *operation, event apply.Event) {
	switch o := event.Object; {
	case o != nil:
		if l.shouldLog(o) {
			l.write(event.Time, op.label, describe(o, op))
		}
		l.writePodLogs(event.Time, op, o)
	case event.Note != "":
		l.write(event.Time, op.label, event.Note)
	case event.Phase != apply.Planning && event.Phase != apply.Locking && event.Phase != apply.Done:
		l.write(event.Time, op.label, string(event.Phase))
	}
}

// writePodLogs shows a container's log with its cause, once for all restarts and pods that log the same.
func (l *lines) writePodLogs(now time.Time, op *operation, o *apply.ObjectResult) {
	for _, cause := range o.Causes {
		key := strings.Join(strings.FieldsFunc(strings.Join(cause.Logs, "\n"), unicode.IsDigit), "")
		if len(cause.Logs) == 0 || l.podLogs[key] || len(l.podLogs) >= maxPodLogs {
			continue
		}
		l.podLogs[key] = true
		for _, line := range cause.Logs {
			l.write(now, op.label, cause.Name+"/"+cause.Container+" │ "+line)
		}
	}
}

// shouldLog is always true for a blocker's new state or cause.
func (l *lines) shouldLog(o *apply.ObjectResult) bool {
	ref := refOf(o)
	if l.logged[ref] == nil && !render.Blocks(o) && o.Stale == nil {
		// An unchanged object that is ready is not worth a line.
		if untouched := o.Action == "" || o.Action == apply.Unchanged; untouched && (o.State == health.Ready || o.State == "") {
			return false
		}
		l.routine++
		return l.within(l.routine, routineLines)
	}
	summary := string(o.State) + strings.Join(strings.FieldsFunc(render.Reason(o), unicode.IsDigit), "")
	if l.logged[ref][summary] {
		l.repeats[ref]++
		return l.within(l.repeats[ref], repeatedLines)
	}
	if l.logged[ref] == nil {
		l.logged[ref] = map[string]bool{}
	}
	if len(l.logged[ref]) >= rememberedLines {
		clear(l.logged[ref])
	}
	l.logged[ref][summary] = true
	return true
}

func (l *lines) within(count, limit int) bool {
	if count > limit {
		l.suppressed++
	}
	return count <= limit
}

func describe(o *apply.ObjectResult, op *operation) string {
	status, reason := render.Join(", ", string(o.Action), string(o.State)), render.Reason(o)
	switch {
	case o.Action == apply.Unchanged:
		status = cmp.Or(string(o.State), status)
	case o.Action == apply.Pruned && render.Blocks(o):
		status = string(o.State)
	case o.Action == apply.Pruned && op.phase == apply.Deleting:
		status = "deleted"
	}
	return render.Join(": ", render.Name(o, op.namespace)+" "+status, reason)
}

func (l *lines) message(now time.Time, level Level, text string) {
	if level == Debug {
		l.write(now, string(level), text)
		return
	}
	_, _ = io.WriteString(l.out, formatMessage(level, text))
}

// formatMessage is a message as a terminal or a plain log shows it.
func formatMessage(level Level, text string) string {
	if level == Info {
		return text + "\n"
	}
	return string(level) + ": " + text + "\n"
}

func (l *lines) tick(now time.Time, operations []*operation) {
	if !l.heartbeat.due(now) {
		return
	}
	l.resetLimits(now)
	for _, op := range operations {
		if op.phase == apply.Done {
			continue
		}
		l.write(now, op.label, op.heartbeatText(now), op.counts.String())
		blockers := op.blockers(heartbeatBlockers)
		for _, o := range blockers {
			l.write(now, op.label, "blocked by "+render.Name(o, op.namespace)+", "+string(o.State), render.Reason(o))
		}
		if more := op.blocking() - len(blockers); more > 0 {
			l.write(now, op.label, fmt.Sprintf("and by %d more", more))
		}
	}
}

func (op *operation) heartbeatText(now time.Time) string {
	return render.Join(" ", "still", string(op.phase), "after", render.Elapsed(now.Sub(op.started).Seconds()))
}

// resetLimits logs how many lines were suppressed, and starts counting again.
func (l *lines) resetLimits(now time.Time) {
	if l.suppressed > 0 {
		l.write(now, fmt.Sprintf("%d routine or repeated changes not shown (--log-format json shows all)", l.suppressed))
	}
	l.suppressed, l.routine = 0, 0
	clear(l.repeats)
}

func (l *lines) end(now time.Time) {
	l.resetLimits(now)
	l.heartbeat = heartbeat{}
	clear(l.logged)
	clear(l.podLogs)
}
