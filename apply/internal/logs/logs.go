// Package logs reads the logs of an instance's pods.
package logs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/apply/internal/progress"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/parallel"
	"berth.dev/berth/internal/podlog"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/inventory"
)

// readAhead is how many lines of a log are held while earlier logs are shown.
const readAhead = 1000

// Config says which logs are wanted, and what to read them with.
type Config struct {
	Poller   *poller.Poller
	APIs     *discovery.APIs
	Pods     *podlog.Reader
	Reporter *progress.Reporter
	Record   *inventory.Record

	Follow bool
	// Tail, unless negative, is how many of the lines already written are shown for each container.
	Tail   int64
	OnLine func(pod, container, line string) error
}

type printer struct {
	Config

	finder *podFinder
	stop   context.CancelCauseFunc
	showMu sync.Mutex
}

// Show passes the lines on. timed bounds all but the following.
func Show(ctx, timed context.Context, config Config) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	l := &printer{Config: config, finder: newPodFinder(config), stop: stop}
	sources, err := l.finder.sources(timed)
	if err != nil {
		return err
	}
	if len(sources) == 0 {
		l.Reporter.Note("no container of the instance has started; \"berth status\" says why")
	}
	if config.Follow {
		return l.follow(ctx, sources)
	}
	timed, l.stop = context.WithCancelCause(timed)
	defer l.stop(nil)
	return l.dump(timed, sources)
}

func (l *printer) options(source podlog.Source, tailed bool) corev1.PodLogOptions {
	opts := corev1.PodLogOptions{Container: source.Container}
	if tailed && l.Tail >= 0 {
		opts.TailLines = &l.Tail
	}
	return opts
}

func (l *printer) show(source podlog.Source, line string) {
	l.showMu.Lock()
	defer l.showMu.Unlock()
	if err := l.OnLine(source.Pod, source.Container, line); err != nil {
		l.stop(err)
	}
}

// dump reads the logs at once and shows them one after another.
func (l *printer) dump(ctx context.Context, sources []podlog.Source) error {
	lines := make(map[podlog.Source]chan string, len(sources))
	for _, source := range sources {
		lines[source] = make(chan string, readAhead)
	}
	done := make(chan error, 1)
	go func() {
		done <- parallel.Each(sources, func(source podlog.Source) error {
			defer close(lines[source])
			err := l.Pods.Read(ctx, source.Namespace, source.Pod, l.options(source, true), func(line string) { lines[source] <- line })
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

func (l *printer) follow(ctx context.Context, first []podlog.Source) error {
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
		case <-l.finder.changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		var err error
		if sources, err = l.finder.sources(ctx); err != nil {
			l.stop(err)
		}
	}
}

func (l *printer) followOne(ctx context.Context, source podlog.Source, opts corev1.PodLogOptions) {
	err := l.Pods.Follow(ctx, source.Namespace, source.Pod, opts,
		func() bool { return l.finder.isRunning(source) }, func(line string) { l.show(source, line) })
	switch err = unreadLog(ctx, source, err); {
	case apierr.IsAccessDenial(err):
		l.stop(err)
	case err != nil && ctx.Err() == nil:
		l.Reporter.Note(err.Error())
	}
}

func unreadLog(ctx context.Context, source podlog.Source, err error) error {
	if err == nil || errors.Is(err, podlog.ErrGone) {
		return nil
	}
	return fmt.Errorf("reading the log of %s/%s: %w", source.Pod, source.Container, cluster.UnwrapURLError(ctx, err))
}
