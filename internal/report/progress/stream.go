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

func (s *stream) begin(now time.Time, level Level, kind string, job *job) *zerolog.Event {
	line := s.log.Log().Str("time", now.UTC().Format(time.RFC3339Nano)).Str("level", string(level)).Str("event", kind)
	if job != nil {
		line = line.Str("instance", job.instance).Str("namespace", job.namespace)
		if job.cluster != "" {
			line = line.Str("cluster", job.cluster)
		}
	}
	return line
}

func (s *stream) event(job *job, event apply.Event) {
	switch {
	case event.Object != nil:
		s.begin(event.Time, Info, "object", job).Interface("object", event.Object).Msg(describe(event.Object, job))
	case event.Note != "":
		s.begin(event.Time, Info, "note", job).Msg(event.Note)
	default:
		s.begin(event.Time, Info, "phase", job).Str("phase", string(event.Phase)).Int("total", job.total).Msg(string(event.Phase))
	}
}

func (s *stream) message(now time.Time, level Level, text string) {
	s.begin(now, level, "message", nil).Msg(text)
}

func (s *stream) tick(now time.Time, jobs []*job) {
	if !s.heartbeat.due(now) {
		return
	}
	for _, job := range jobs {
		if job.phase != apply.Done {
			blockers := append([]*apply.ObjectResult{}, job.blockers(heartbeatBlockers)...)
			s.begin(now, Info, "heartbeat", job).Int("blocking", job.blocking()).Interface("blockers", blockers).Msg(job.stillText(now))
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
