package poller

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"berth.dev/berth/internal/cluster"
)

const (
	// silence is how long a watch may say nothing before it is doubted: one
	// that has stalled looks just like one with no news.
	silence = 6 * time.Second
	// pollInterval is the pace for a user who may not watch.
	pollInterval = time.Second
	// overdueAfter is longer than the hiccups that a run sits out unnoticed.
	overdueAfter = 8 * time.Second
)

var errSilent = errors.New("the watch was silent")

// run lists, then watches from the list's version, for as long as ctx lasts.
func (s *Stream) run(ctx context.Context) {
	version, err := s.list(cluster.With(ctx, cluster.Treatment{OnRetry: func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.noteFailure()
	}}))
	// From here on a failure is shown beside the last view, not sat out.
	ctx = cluster.With(ctx, cluster.Treatment{Once: true})
	mayWatch := true
	for failures := 0; ctx.Err() == nil; version, err = s.list(ctx) {
		if apierrors.IsForbidden(err) && s.isDenied() {
			s.pollByName(ctx)
			return
		}
		select {
		case <-s.followed:
		case <-ctx.Done():
		}
		switch {
		case err != nil:
			failures++
			_ = cluster.Sleep(ctx, cluster.Backoff(failures))
		case mayWatch && version != "":
			began := time.Now()
			err = s.watch(ctx, version)
			mayWatch = !apierrors.IsForbidden(err) && !apierrors.IsMethodNotSupported(err)
			if failures++; time.Since(began) > pollInterval {
				failures = 0
			} else {
				// A watch that keeps failing at once degrades to polling.
				_ = cluster.Sleep(ctx, min(cluster.Backoff(failures), pollInterval))
			}
		default:
			for cluster.Sleep(ctx, pollInterval) == nil && !s.hasWaiters() { //nolint:revive // the condition does the work
			}
		}
	}
}

func (s *Stream) list(ctx context.Context) (version string, err error) {
	objs, version, err := s.client.List(ctx, s.query)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case apierrors.IsNotFound(err) && s.rounds == 0:
		// The kind has gone since discovery, and its objects with it.
		s.listed = true
		s.finishRound(nil)
	case err == nil:
		s.listed = true
		s.store.replace(objs, version)
		s.finishRound(nil)
	case apierrors.IsForbidden(err) && !s.listed:
		s.denied = err
		s.finishRound(nil)
	default:
		s.finishRound(err)
	}
	return version, err
}

func (s *Stream) isDenied() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.denied != nil
}

// watch follows changes until the watch ends, fails or has been silent for too long.
func (s *Stream) watch(ctx context.Context, version string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var heard atomic.Int64
	began := time.Now()
	go func() {
		for cluster.Sleep(ctx, time.Second) == nil {
			if time.Since(began)-time.Duration(heard.Load()) >= silence && s.hasWaiters() {
				cancel(errSilent)
			}
		}
	}()
	return s.client.Watch(ctx, s.query, version, func(change watch.EventType, obj *unstructured.Unstructured) {
		heard.Store(int64(time.Since(began)))
		s.mu.Lock()
		defer s.mu.Unlock()
		s.current = time.Now()
		switch change { //nolint:exhaustive // a bookmark is only a sign of life
		case watch.Added, watch.Modified:
			s.store.put(obj)
		case watch.Deleted:
			s.store.remove(obj)
		}
	})
}

// pollByName serves a user who may not list: it gets each object that was
// looked up, and again at intervals while someone is waiting for it.
func (s *Stream) pollByName(ctx context.Context) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for again := false; ; {
		var fetches sync.WaitGroup
		for _, key := range s.namesToFetch(again) {
			fetches.Go(func() { s.fetch(ctx, key) })
		}
		fetches.Wait()
		select {
		case <-s.wake:
			again = false
		case <-ticker.C:
			again = true
		case <-ctx.Done():
			return
		}
	}
}

func (s *Stream) namesToFetch(again bool) []Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	var keys []Key
	for key := range s.observers {
		refusal, fetched := s.fetched[key]
		if key.kind == byName && (!fetched || again && s.following && refusal == nil && s.isAwaited(key)) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *Stream) fetch(ctx context.Context, key Key) {
	s.mu.Lock()
	before := s.store.live[key]
	s.mu.Unlock()
	obj, err := s.client.Get(ctx, s.query.Resource, key.namespace, key.value)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && !apierrors.IsForbidden(err) {
		s.finishRound(err)
		return
	}
	if _, fetched := s.fetched[key]; !fetched || err != nil {
		s.notify(key)
	}
	s.fetched[key] = err
	if obj != nil {
		s.store.put(obj)
	} else if err == nil && before != nil {
		s.store.remove(before)
	}
	s.finishRound(nil)
}
