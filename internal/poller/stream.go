package poller

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/cluster"
)

// Stream caches the objects that one query selects. It lists them once, and watches them once Follow
// has been called.
type Stream struct {
	client *cluster.Client
	query  cluster.Query
	wake   chan struct{}
	// firstRead and followed are closed when the first read ends, and by Follow.
	firstRead, followed chan struct{}

	mu        sync.Mutex
	store     store
	observers map[Key]map[*Observer]struct{}
	reads     int
	following bool
	listed    bool
	// listForbidden is the 403 of the first list. Objects are then fetched by name, and fetched holds
	// those that have been, each with its own 403 if it got one.
	listForbidden error
	fetched       map[Key]error
	failure       error
	// failingSince is when reads began to fail, and overdue says that they
	// have for too long.
	failingSince time.Time
	overdue      bool
	// current is when the view was last known to be up to date.
	current time.Time
}

// Observer is told when the answer to something it looked up may have changed.
type Observer struct {
	// Changed is called with the stream locked, so it must not block or call the stream.
	Changed func()
	// Waiting is set while the observer waits for a change. A stream replaces an idle watch, or polls,
	// only if it has such an observer.
	Waiting atomic.Bool

	lookups []lookup
}

type lookup struct {
	stream *Stream
	key    Key
}

// Reset forgets what the observer has looked up, such as the events of pods that
// are long gone. It must not run at the same time as the observer's lookups.
func (o *Observer) Reset() {
	for _, l := range o.lookups {
		l.stream.mu.Lock()
		if delete(l.stream.observers[l.key], o); len(l.stream.observers[l.key]) == 0 {
			delete(l.stream.observers, l.key)
		}
		l.stream.mu.Unlock()
	}
	o.lookups = o.lookups[:0]
}

// View is the answer to a lookup. Its objects are shared and must not be changed.
type View struct {
	Objects []*unstructured.Unstructured
	// Last is the final state of a named object that has been deleted.
	Last *unstructured.Unstructured
	// Known says that Objects is valid, though perhaps outdated. If it is false and Err is nil, the first
	// read has not finished.
	Known bool
	// Overdue says that reads have failed for so long that callers should do without the answer if they
	// can. The reads are still retried.
	Overdue bool
	// Err is why the last read failed, and AsOf when the last one succeeded.
	Err  error
	AsOf time.Time
}

// Object returns the one object of a lookup by name, or nil.
func (v View) Object() *unstructured.Unstructured {
	if len(v.Objects) == 0 {
		return nil
	}
	return v.Objects[0]
}

func newStream(client *cluster.Client, query cluster.Query) *Stream {
	s := &Stream{
		client:    client,
		query:     query,
		wake:      make(chan struct{}, 1),
		observers: map[Key]map[*Observer]struct{}{},
		firstRead: make(chan struct{}),
		followed:  make(chan struct{}),
		fetched:   map[Key]error{},
	}
	s.store = newStore(s.notify)
	s.store.observed = func(key Key) bool { return len(s.observers[key]) > 0 }
	return s
}

// Query returns what the stream selects.
func (s *Stream) Query() cluster.Query { return s.query }

// Listed waits for the first list and returns its error.
func (s *Stream) Listed(ctx context.Context) error {
	select {
	case <-s.firstRead:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listed {
		return nil
	}
	return cmp.Or(s.listForbidden, s.failure)
}

// Follow starts watching, from the resourceVersion of the last list.
func (s *Stream) Follow() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.following {
		s.following = true
		close(s.followed)
	}
}

// Relist lists the objects again and stores what has changed, deletions included.
func (s *Stream) Relist(ctx context.Context) error {
	objs, version, err := s.client.List(ctx, s.query)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store.replace(objs, version)
	return nil
}

// Put stores an object that the caller has just read or written.
func (s *Stream) Put(obj *unstructured.Unstructured) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store.put(obj)
	if s.listForbidden != nil {
		s.fetched[nameOf(obj)] = nil
	}
}

// Lookup returns the objects under a key. An observer, if given, is told of
// changes to that answer from now on.
func (s *Stream) Lookup(key Key, observer *Observer) View {
	s.mu.Lock()
	defer s.mu.Unlock()
	if observer != nil {
		if s.observers[key] == nil {
			s.observers[key] = map[*Observer]struct{}{}
		}
		if _, known := s.observers[key][observer]; !known {
			s.observers[key][observer] = struct{}{}
			observer.lookups = append(observer.lookups, lookup{s, key})
		}
	}
	view := View{Objects: s.store.pick(key), Last: s.store.deleted[key], Known: s.listed, Overdue: s.overdue, Err: s.failure, AsOf: s.current}
	switch forbidden, fetched := s.fetched[key]; {
	case s.listForbidden == nil:
		view.Known = view.Known || key.kind == byName && len(view.Objects) > 0
	case key.kind != byName:
		return View{Err: s.listForbidden}
	case forbidden != nil:
		view.Known, view.Err = len(view.Objects) > 0, forbidden
	default:
		view.Known = fetched
		if !fetched && observer != nil {
			s.wakeUp()
		}
	}
	return view
}

func (s *Stream) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Stream) notify(key Key) {
	for observer := range s.observers[key] {
		observer.Changed()
	}
}

func (s *Stream) notifyAll() {
	for key := range s.observers {
		s.notify(key)
	}
}

// recordFailure keeps track of how long reads have been failing.
func (s *Stream) recordFailure() {
	if s.failingSince.IsZero() {
		s.failingSince = time.Now()
	} else if !s.overdue && time.Since(s.failingSince) > overdueAfter {
		s.overdue = true
		s.notifyAll()
	}
}

// finishRead records how a read ended, and notifies all observers if that differs from the last one.
func (s *Stream) finishRead(err error) {
	if s.reads == 0 || (err == nil) != (s.failure == nil) || apierrors.ReasonForError(err) != apierrors.ReasonForError(s.failure) {
		s.notifyAll()
	}
	if s.failure = err; err == nil {
		s.current, s.failingSince, s.overdue = time.Now(), time.Time{}, false
	} else {
		s.recordFailure()
	}
	if s.reads++; s.reads == 1 {
		close(s.firstRead)
	}
}

func (s *Stream) isAwaited(key Key) bool {
	for observer := range s.observers[key] {
		if observer.Waiting.Load() {
			return true
		}
	}
	return false
}

func (s *Stream) hasWaiters() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.observers {
		if s.isAwaited(key) {
			return true
		}
	}
	return false
}
