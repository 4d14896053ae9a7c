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

// Stream is the poller's view of the objects that one query selects. It lists
// them once, and keeps up with them from the moment it is followed.
type Stream struct {
	client *cluster.Client
	query  cluster.Query
	wake   chan struct{}
	// firstRead and followed are closed when the first read ends, and by Follow.
	firstRead, followed chan struct{}

	mu        sync.Mutex
	store     store
	observers map[Key]map[*Observer]struct{}
	rounds    int
	following bool
	listed    bool
	// denied is the refusal of the list. Objects are then read one by one,
	// and fetched says for which that has been done, with the refusal if any.
	denied  error
	fetched map[Key]error
	failure error
	// failingSince is when reads began to fail, and overdue says that they
	// have for too long.
	failingSince time.Time
	overdue      bool
	// current is when the view was last known to be up to date.
	current time.Time
}

// Observer is told when the answer to something it looked up may have changed.
type Observer struct {
	// Changed is called with the stream locked, so it must only take note.
	Changed func()
	// Waiting says that the observer is held up by what it looked up. Only
	// for such observers does a stream check that its silence is real.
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
	// Last is the final state of a named object that was seen to go.
	Last *unstructured.Unstructured
	// Known says that Objects is an answer, if perhaps an old one. Without it
	// and without Err, the answer is on its way.
	Known bool
	// Overdue says that reads have failed for so long that whoever can do
	// without the answer should. They are still tried.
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
	return cmp.Or(s.denied, s.failure)
}

// Follow makes the stream keep up with changes, from its last list on.
func (s *Stream) Follow() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.following {
		s.following = true
		close(s.followed)
	}
}

// Relist lists the objects again and takes in what has changed, deletions included.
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

// Put takes in an object that the caller has just read or written.
func (s *Stream) Put(obj *unstructured.Unstructured) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store.put(obj)
	if s.denied != nil {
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
	view := View{Objects: s.store.pick(key), Last: s.store.gone[key], Known: s.listed, Overdue: s.overdue, Err: s.failure, AsOf: s.current}
	switch refusal, fetched := s.fetched[key]; {
	case s.denied == nil:
		view.Known = view.Known || key.kind == byName && len(view.Objects) > 0
	case key.kind != byName:
		return View{Err: s.denied}
	case refusal != nil:
		view.Known, view.Err = len(view.Objects) > 0, refusal
	default:
		view.Known = fetched
		if !fetched && observer != nil {
			s.rouse()
		}
	}
	return view
}

func (s *Stream) rouse() {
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

// noteFailure keeps track of how long reads have been failing.
func (s *Stream) noteFailure() {
	if s.failingSince.IsZero() {
		s.failingSince = time.Now()
	} else if !s.overdue && time.Since(s.failingSince) > overdueAfter {
		s.overdue = true
		s.notifyAll()
	}
}

// finishRound notes how a read ended, and tells all observers if that is news.
func (s *Stream) finishRound(err error) {
	if s.rounds == 0 || (err == nil) != (s.failure == nil) || apierrors.ReasonForError(err) != apierrors.ReasonForError(s.failure) {
		s.notifyAll()
	}
	if s.failure = err; err == nil {
		s.current, s.failingSince, s.overdue = time.Now(), time.Time{}, false
	} else {
		s.noteFailure()
	}
	if s.rounds++; s.rounds == 1 {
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
