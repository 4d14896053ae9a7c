package gate

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/podlog"
)

const (
	// logLines is how far back an error is looked for. A dump of all goroutines or threads is long.
	logLines   = 2000
	logTimeout = 10 * time.Second
	// maxLogs bounds the requests for logs when a great many objects fail alike.
	maxLogs = 200
)

// logKey holds the cause's message, which changes with each new attempt of the
// container, and with it the log.
type logKey struct {
	namespace, pod, container, message string
	previous                           bool
}

type fetchedLog struct {
	done    bool
	lines   []string
	note    string
	waiters []func()
}

// logFetcher gets the logs that causes name, in the background and once each.
type logFetcher struct {
	life   context.Context //nolint:containedctx // fetches outlive the verdicts that start them
	reader *podlog.Reader

	mu   sync.Mutex
	logs map[logKey]*fetchedLog
}

func newLogFetcher(life context.Context, client *cluster.Client, unchecked bool) *logFetcher {
	return &logFetcher{life: life, reader: podlog.NewReader(client, unchecked), logs: map[logKey]*fetchedLog{}}
}

// withLogs fills in the logs that have arrived and asks for the others.
func (g *Gate) withLogs(e *entry, verdict health.Verdict) health.Verdict {
	fetching := false
	verdict.Causes = slices.Clone(verdict.Causes)
	for i := range verdict.Causes {
		cause := &verdict.Causes[i]
		if cause.Container == "" || cause.Logs != nil || !g.config.Logs {
			continue
		}
		log := g.logs.get(logKey{cmp.Or(cause.Namespace, e.Ref.Namespace), cause.Name, cause.Container, cause.Message, cause.Previous}, func() { g.mark(e) })
		fetching = fetching || !log.done
		cause.Logs, cause.LogsNote = log.lines, log.note
	}
	e.fetching = fetching
	return verdict
}

func (f *logFetcher) get(key logKey, arrived func()) fetchedLog {
	f.mu.Lock()
	defer f.mu.Unlock()
	log := f.logs[key]
	if log == nil {
		if len(f.logs) >= maxLogs {
			return fetchedLog{done: true}
		}
		log = &fetchedLog{}
		f.logs[key] = log
		go f.fetch(key, log)
	}
	if !log.done {
		log.waiters = append(log.waiters, arrived)
	}
	return *log
}

func (f *logFetcher) fetch(key logKey, log *fetchedLog) {
	ctx, cancel := context.WithTimeout(f.life, logTimeout)
	defer cancel()
	var lines excerpt
	err := f.reader.Read(ctx, key.namespace, key.pod, corev1.PodLogOptions{
		Container: key.container, Previous: key.previous, TailLines: new(int64(logLines)),
	}, lines.add)
	f.mu.Lock()
	log.done, log.lines = true, lines.lines()
	if err != nil {
		log.note = "no logs: " + err.Error()
	}
	waiters := log.waiters
	f.mu.Unlock()
	for _, arrived := range waiters {
		arrived()
	}
}
