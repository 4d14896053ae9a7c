package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/podlog"
	"berth.dev/berth/object"
)

// readAhead is how many lines of a log are held while earlier logs are shown.
const readAhead = 1000

// LogOptions say which logs are wanted.
type LogOptions struct {
	// Follow goes on until the context ends, with the pods and the restarts
	// that come later too. Options.Timeout then bounds only the start.
	Follow bool
	// Tail, unless negative, is how many of the lines already written are shown
	// for each container.
	Tail int64
	// OnLine receives the lines one at a time. An error ends the call.
	OnLine func(pod, container, line string) error
}

// Logs reads the logs of an instance's pods: those that its objects own, at
// any depth. The values of a pod's Secrets are taken out, and Options.OnInput
// is shown the instance's own.
func (c *Cluster) Logs(ctx context.Context, namespace, name string, logs LogOptions, opts Options) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	timed, s, end := c.begin(ctx, opts, name)
	defer end()
	l := &logJob{job: s.newJob(OpStatus, namespace, name), logs: logs, reader: podlog.NewReader(c.client, opts.UncheckedLogs), stop: stop}
	err := l.open(timed)
	if err == nil && !l.record.Exists() {
		err = (&look{job: l.job}).openTimonis(timed)
	}
	if err != nil {
		return err
	}
	if err := l.shareOwnSecrets(timed); err != nil {
		return err
	}
	l.shareHistory()
	l.pods = l.newPodFinder(logs.Follow)
	sources, err := l.pods.sources(timed)
	if err != nil {
		return err
	}
	if len(sources) == 0 {
		l.note("no container of the instance has started; \"berth status\" says why")
	}
	if logs.Follow {
		return l.follow(ctx, sources)
	}
	return l.dump(timed, sources)
}

type logJob struct {
	*job

	logs   LogOptions
	reader *podlog.Reader
	pods   *podFinder
	stop   context.CancelCauseFunc
	showMu sync.Mutex
}

// shareOwnSecrets covers the Secrets that an app reads through the API.
func (l *logJob) shareOwnSecrets(ctx context.Context) error {
	secrets := filter(l.recordedItems(l.record.Contents.Entries), func(it *item) bool { return it.ref.GroupKind() == secretKind })
	err := each(secrets, func(it *item) (err error) {
		if it.live, err = l.client.Get(ctx, it.resource, it.ref.Namespace, it.ref.Name); err != nil && !isAccessDenial(err) {
			return readError(ctx, it.ref.String(), err)
		}
		return nil
	})
	var instance object.Instance
	for _, it := range filter(secrets, func(it *item) bool { return it.live != nil }) {
		instance.Objects = append(instance.Objects, object.Object{Unstructured: it.live})
	}
	l.shareSecrets(instance)
	return err
}

func (l *logJob) options(source podlog.Source, tailed bool) corev1.PodLogOptions {
	opts := corev1.PodLogOptions{Container: source.Container}
	if tailed && l.logs.Tail >= 0 {
		opts.TailLines = &l.logs.Tail
	}
	return opts
}

func (l *logJob) show(source podlog.Source, line string) {
	l.showMu.Lock()
	defer l.showMu.Unlock()
	if err := l.logs.OnLine(source.Pod, source.Container, line); err != nil {
		l.stop(err)
	}
}

// dump reads the logs at once and shows them one after another.
func (l *logJob) dump(ctx context.Context, sources []podlog.Source) error {
	lines := make(map[podlog.Source]chan string, len(sources))
	for _, source := range sources {
		lines[source] = make(chan string, readAhead)
	}
	done := make(chan error, 1)
	go func() {
		done <- each(sources, func(source podlog.Source) error {
			defer close(lines[source])
			err := l.reader.Read(ctx, source.Namespace, source.Pod, l.options(source, true), func(line string) { lines[source] <- line })
			return unreadLog(ctx, source, err)
		})
	}()
	for _, source := range sources {
		for line := range lines[source] {
			l.show(source, line)
		}
	}
	if err := <-done; ctx.Err() == nil {
		return err
	}
	return context.Cause(ctx)
}

func (l *logJob) follow(ctx context.Context, first []podlog.Source) error {
	var reading sync.WaitGroup
	defer reading.Wait()
	begun := map[podlog.Source]bool{}
	for sources, tailed := first, true; ; tailed = false {
		for _, source := range slices.DeleteFunc(sources, func(source podlog.Source) bool { return begun[source] }) {
			begun[source] = true
			opts := l.options(source, tailed)
			reading.Go(func() { l.followOne(ctx, source, opts) })
		}
		select {
		case <-l.pods.changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		var err error
		if sources, err = l.pods.sources(ctx); err != nil {
			l.stop(err)
		}
	}
}

func (l *logJob) followOne(ctx context.Context, source podlog.Source, opts corev1.PodLogOptions) {
	err := l.reader.Follow(ctx, source.Namespace, source.Pod, opts,
		func() bool { return l.pods.isRunning(source) }, func(line string) { l.show(source, line) })
	switch err = unreadLog(ctx, source, err); {
	case isAccessDenial(err):
		l.stop(err)
	case err != nil && ctx.Err() == nil:
		l.note(err.Error())
	}
}

func unreadLog(ctx context.Context, source podlog.Source, err error) error {
	if err == nil || errors.Is(err, podlog.ErrGone) {
		return nil
	}
	return fmt.Errorf("reading the log of %s/%s: %w", source.Pod, source.Container, cluster.Plain(ctx, err))
}
