// Package progress shows an operation while it runs: as a live view on a terminal, as
// lines in a log, or as a stream of JSON events.
package progress

import (
	"sync"
	"time"

	"berth.dev/berth/apply"
	"berth.dev/berth/internal/report/plain"
)

// Level is the weight of a message that is not about one operation.
type Level string

// The levels.
const (
	Debug Level = "debug"
	Info  Level = "info"
	Error Level = "error"
)

// View is one way of showing progress. Its methods are called one at a time.
type View interface {
	// event shows a change that the operation already holds.
	event(op *operation, event apply.Event)
	message(now time.Time, level Level, text string)
	// tick is called several times a second while operations run.
	tick(now time.Time, operations []*operation)
	// end says that a report or the end of the program follows.
	end(now time.Time)
}

const tickInterval = 100 * time.Millisecond

// Display feeds a View from a goroutine of its own, so that a slow terminal or
// a full pipe never holds up an operation. It is safe for concurrent use.
type Display struct {
	filter *plain.Filter

	queueMu sync.Mutex
	queue   []func()
	// stop and stopped are set while the goroutine runs.
	stop, stopped chan struct{}

	viewMu  sync.Mutex
	view    View
	tracker tracker
}

// New returns a Display that starts with its first event. withNamespaces has
// it name an instance as NAMESPACE/NAME.
func New(view View, filter *plain.Filter, withNamespaces bool) *Display {
	return &Display{view: view, filter: filter, tracker: tracker{withNamespaces: withNamespaces}}
}

// Event queues an event and returns at once.
func (d *Display) Event(event apply.Event) {
	if event.Object != nil {
		snapshot := *event.Object
		snapshot.Diff = nil
		snapshot.Causes = append(snapshot.Causes[:0:0], snapshot.Causes...)
		event.Object = &snapshot
	}
	if event.Time.IsZero() {
		event.Time = time.Now()
	}
	d.enqueue(func() {
		shown := plain.Copy(d.filter, event)
		if op, changed := d.tracker.record(event, shown); changed {
			d.view.event(op, shown)
		}
	})
}

func (d *Display) enqueue(show func()) {
	d.queueMu.Lock()
	defer d.queueMu.Unlock()
	d.queue = append(d.queue, show)
	if d.stop == nil {
		d.stop, d.stopped = make(chan struct{}), make(chan struct{})
		go d.run(d.stop, d.stopped)
	}
}

// Message shows text after the events so far. A debug line is only queued,
// since it comes from within a request.
func (d *Display) Message(level Level, text string) {
	now := time.Now()
	show := func() { d.view.message(now, level, d.filter.String(text)) }
	if level == Debug {
		d.enqueue(show)
	} else {
		d.show(show)
	}
}

// End shows what is queued and clears the live view. A later event starts afresh.
func (d *Display) End() {
	d.queueMu.Lock()
	stop, stopped := d.stop, d.stopped
	d.stop, d.stopped = nil, nil
	d.queueMu.Unlock()
	if stop != nil {
		close(stop)
		<-stopped
	}
	d.show(func() {
		d.view.end(time.Now())
		d.tracker = tracker{withNamespaces: d.tracker.withNamespaces}
	})
}

func (d *Display) run(stop <-chan struct{}, stopped chan<- struct{}) {
	defer close(stopped)
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		select {
		case <-stop:
			return
		case <-ticker.C:
			d.show(func() { d.view.tick(time.Now(), d.tracker.operations) })
		}
	}
}

// show hands what is queued to the view and then calls next.
func (d *Display) show(next func()) {
	d.viewMu.Lock()
	defer d.viewMu.Unlock()
	d.queueMu.Lock()
	queued := d.queue
	d.queue = nil
	d.queueMu.Unlock()
	for _, show := range queued {
		show()
	}
	next()
}
