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
	// idleTimeout is how long a watch may deliver no event before it is replaced by a new list: a stalled
	// watch looks just like one with no changes.
	idleTimeout = 6 * time.Second
	// pollInterval is the polling interval for a user without permission to watch.
	pollInterval = time.Second
	// overdueAfter is how long reads may fail before a view is marked Overdue.
	overdueAfter = 8 * time.Second
)

var errIdle = errors.New("the watch was silent")

// run lists, then watches from the list's version, for as long as ctx lasts.
func (s *Stream) run(ctx context.Context) {
	version, err := s.list(cluster.WithOptions(ctx, cluster.RequestOptions{OnRetry: func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.recordFailure()
	}}))
	// Later failures are reported in View.Err, so the transport must not retry them.
	ctx = cluster.WithOptions(ctx, cluster.RequestOptions{NoRetry: true})
	mayWatch := true
	for failures := 0; ctx.Err() == nil; version, err = s.list(ctx) {
		if apierrors.IsForbidden(err) && s.isListForbidden() {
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
			for cluster.Sleep(ctx, pollInterval) == nil && !s.hasWaiters() { //nolint:revive // it sleeps until someone waits
			}
		}
	}
}

func (s *Stream) list(ctx context.Context) (version string, err error) {
	objs, version, err := s.client.List(ctx, s.query)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case apierrors.IsNotFound(err) && s.reads == 0:
		// The kind was removed after discovery, so it has no objects.
		s.listed = true
		s.finishRead(nil)
	case err == nil:
		s.listed = true
		s.store.replace(objs, version)
		s.finishRead(nil)
	case apierrors.IsForbidden(err) && !s.listed:
		s.listForbidden = err
		s.finishRead(nil)
	default:
		s.finishRead(err)
	}
	return version, err
}

func (s *Stream) isListForbidden() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listForbidden != nil
}

// watch follows changes until the watch ends, fails or has been silent for too long.
func (s *Stream) watch(ctx context.Context, version string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var lastEvent atomic.Int64
	began := time.Now()
	go func() {
		for cluster.Sleep(ctx, time.Second) == nil {
			if time.Since(began)-time.Duration(lastEvent.Load()) >= idleTimeout && s.hasWaiters() {
				cancel(errIdle)
			}
		}
	}()
	return s.client.Watch(ctx, s.query, version, func(change watch.EventType, obj *unstructured.Unstructured) {
		lastEvent.Store(int64(time.Since(began)))
		s.mu.Lock()
		defer s.mu.Unlock()
		s.current = time.Now()
		switch change { //nolint:exhaustive // a bookmark only shows that the watch works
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
		forbidden, fetched := s.fetched[key]
		if key.kind == byName && (!fetched || again && s.following && forbidden == nil && s.isAwaited(key)) {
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
		s.finishRead(err)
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
	s.finishRead(nil)
}
