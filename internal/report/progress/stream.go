package progress

import (
	"io"
	"time"

	"github.com/rs/zerolog"

	"berth.dev/berth/apply"
)

// stream is progress for programs: every change, one JSON object a line.
type stream struct {
	log       zerolog.Logger
	heartbeat heartbeat
}

// NewStream returns a view that writes JSON events.
func NewStream(out io.Writer) View { return &stream{log: zerolog.New(bestEffort{out})} }

func (s *stream) begin(now time.Time, level Level, kind string, op *operation) *zerolog.Event {
	line := s.log.Log().Str("time", now.UTC().Format(time.RFC3339Nano)).Str("level", string(level)).Str("event", kind)
	if op != nil {
		line = line.Str("instance", op.instance).Str("namespace", op.namespace)
		if op.cluster != "" {
			line = line.Str("cluster", op.cluster)
		}
	}
	return line
}

func (s *stream) event(op *operation, event apply.Event) {
	switch {
	case event.Object != nil:
		s.begin(event.Time, Info, "object", op).Interface("object", event.Object).Msg(describe(event.Object, op))
	case event.Note != "":
		s.begin(event.Time, Info, "note", op).Msg(event.Note)
	default:
		s.begin(event.Time, Info, "phase", op).Str("phase", string(event.Phase)).Int("total", op.total).Msg(string(event.Phase))
	}
}

func (s *stream) message(now time.Time, level Level, text string) {
	s.begin(now, level, "message", nil).Msg(text)
}

func (s *stream) tick(now time.Time, operations []*operation) {
	if !s.heartbeat.due(now) {
		return
	}
	for _, op := range operations {
		if op.phase != apply.Done {
			blockers := append([]*apply.ObjectResult{}, op.blockers(heartbeatBlockers)...)
			s.begin(now, Info, "heartbeat", op).Int("blocking", op.blocking()).Interface("blockers", blockers).Msg(op.heartbeatText(now))
		}
	}
}

func (s *stream) end(time.Time) { s.heartbeat = heartbeat{} }

// bestEffort hides failed writes from zerolog, which would report them on
// os.Stderr and block there if that is the stream which has stalled.
type bestEffort struct{ out io.Writer }

func (w bestEffort) Write(data []byte) (int, error) {
	_, _ = w.out.Write(data)
	return len(data), nil
}
