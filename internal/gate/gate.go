// Package gate keeps the verdicts of a set of objects up to date. It joins the
// poller, which knows when something changed, to the pure rules of package
// health, and judges an object again only when something it depends on has.
package gate

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/object"
)

// relatedPause spaces out the verdicts that changes to related objects cause,
// so that a storm of events does not cause a verdict for each.
const relatedPause = 100 * time.Millisecond

// Config is what a gate works with.
type Config struct {
	Client *cluster.Client
	APIs   *discovery.APIs
	Poller *poller.Poller
	Judge  *health.Judge

	Grace, Settle time.Duration
	// Passed is that of [health.Situation].
	Passed time.Time
	// Waits is false for a one-time check, which opens no watch.
	Waits bool
	// AllNamespaces has related objects listed once for the cluster, and not for each namespace.
	AllNamespaces bool
	// Recovers lets an object that has failed pass later. Without it a failure is final.
	Recovers bool
	// Logs is false when only states are wanted, and neither logs nor field conflicts.
	Logs bool
	// UncheckedLogs allows logs of a pod whose Secrets cannot be read, and so
	// cannot be taken out.
	UncheckedLogs bool
	// Known returns an object that the caller has already read, which saves a request.
	Known func(object.Ref) *unstructured.Unstructured
	// InInput reports whether the run has an object to write, and Applied whether
	// that is in the cluster by now. Either may be nil.
	InInput, Applied func(object.Ref) bool
	// Input indexes all that the run is to apply. If it is nil, the targets are indexed as they are in the cluster.
	Input *health.Index
	// Defined holds the kinds that the run installs, which discovery may lack.
	Defined map[schema.GroupKind]discovery.Resource
	// OnNote is told, once, of detail that the user may not read.
	OnNote func(string)
}

// Gate judges targets. Only Wake may be used concurrently with its other methods.
type Gate struct {
	config  Config
	entries map[object.Ref]*entry
	logs    *logFetcher
	rereads *rereader
	noted   map[string]bool
	// progress is the last time that an object or a replica became ready.
	progress time.Time
	expired  bool
	// busy holds the entries that wait for a read or a log.
	busy map[*entry]struct{}
	// index is Config.Input, or made from the targets when first needed.
	index *health.Index
	// unlisted is the last target that kept the index from being made.
	unlisted *entry
	// dependents holds, for an object, the entries whose verdicts asked for its state.
	dependents map[object.Ref]map[*entry]struct{}

	wake  chan struct{}
	mu    sync.Mutex
	dirty map[*entry]struct{}
}

// New returns an empty gate, which works in the background until ctx ends.
func New(ctx context.Context, config Config) *Gate {
	g := &Gate{
		config:     config,
		entries:    map[object.Ref]*entry{},
		logs:       newLogFetcher(ctx, config.Client, config.UncheckedLogs),
		rereads:    newRereader(ctx, config.Client),
		busy:       map[*entry]struct{}{},
		index:      config.Input,
		dependents: map[object.Ref]map[*entry]struct{}{},
		noted:      map[string]bool{},
		wake:       make(chan struct{}, 1),
		dirty:      map[*entry]struct{}{},
	}
	if config.Waits {
		g.progress = config.Client.Now()
	}
	return g
}

// Add begins to judge a target. Its first status comes from the next Update.
func (g *Gate) Add(target Target) {
	e := &entry{Target: target, added: g.config.Client.Now(), status: Status{Ref: target.Ref}}
	e.own.Changed = func() { g.mark(e) }
	e.related.Changed = func() { g.markSoon(e) }
	g.entries[target.Ref], g.index = e, g.config.Input
	g.mark(e)
}

// Remove ends the judging of a target.
func (g *Gate) Remove(ref object.Ref) {
	e := g.entries[ref]
	delete(g.entries, ref)
	delete(g.busy, e)
	e.stopWaiting()
}

// Wake receives when Update has something to do.
func (g *Gate) Wake() <-chan struct{} { return g.wake }

// Update judges what may have changed and returns the statuses that have.
func (g *Gate) Update() []Status {
	g.mu.Lock()
	dirty := g.dirty
	g.dirty = map[*entry]struct{}{}
	g.mu.Unlock()

	// Dependents follow in the same call, so that the caller never sees an object pass beside an
	// outdated verdict that rests on it.
	dependents := map[*entry]struct{}{}
	for e := range dirty {
		before := e.standing()
		if g.judge(e); e.standing() != before {
			maps.Copy(dependents, g.dependents[e.Ref])
		}
	}
	for e := range dependents {
		g.judge(e)
	}
	maps.Copy(dirty, dependents)

	var changed []Status
	for e := range dirty {
		if g.entries[e.Ref] == e && e.judged && e.report() {
			changed = append(changed, e.reported)
		}
	}
	return changed
}

// Status returns a target's latest status.
func (g *Gate) Status(ref object.Ref) Status { return g.entries[ref].status }

// FollowAll has every target watched, also those that pass, so that one which
// vanishes or becomes unready during a long wait is noticed.
func (g *Gate) FollowAll() {
	for _, e := range g.entries {
		if !e.Unwritten {
			e.Stream.Follow()
		}
		// What could not be verified may become ready, as when an operator labels its pods.
		if e.status.Verdict.State == health.Unverified && e.lastRead != nil {
			e.lastRead.follow()
		}
	}
}

// Finish makes the last check, after which every target has a status. It waits
// for reads and logs that are on their way, until ctx ends. expired says that
// the time for waiting ran out.
func (g *Gate) Finish(ctx context.Context, expired bool) {
	g.expired = expired
	for _, e := range g.entries {
		if !e.status.Verdict.State.Passes() {
			g.mark(e)
		}
	}
	g.updateWhile(ctx, func(*entry) bool { return true })
	if !errors.Is(ctx.Err(), context.Canceled) {
		// The log of a failure is what the user came for, so it has its own time.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), logTimeout)
		defer cancel()
		g.updateWhile(ctx, func(e *entry) bool { return e.fetching && e.status.Verdict.State == health.Failed })
	}
	for _, e := range g.entries {
		e.stopWaiting()
		if !e.judged && e.status.Verdict.State == "" {
			e.status.Verdict = health.Verdict{State: health.Pending, Reason: "NotRead", Message: "its state has not been read yet"}
		}
	}
}

// updateWhile returns once no busy entry is awaited, or ctx ends.
func (g *Gate) updateWhile(ctx context.Context, awaited func(*entry) bool) {
	for g.Update(); slices.ContainsFunc(slices.Collect(maps.Keys(g.busy)), awaited) && ctx.Err() == nil; g.Update() {
		select {
		case <-g.wake:
		case <-ctx.Done():
		}
	}
}

func (g *Gate) mark(e *entry) {
	g.mu.Lock()
	g.dirty[e] = struct{}{}
	e.throttled = false
	g.mu.Unlock()
	g.signalWake()
}

func (g *Gate) signalWake() {
	select {
	case g.wake <- struct{}{}:
	default:
	}
}

func (g *Gate) markSoon(e *entry) {
	g.mu.Lock()
	_, dirty := g.dirty[e]
	first := e.loading
	schedule := !dirty && !e.throttled && !first
	e.throttled = e.throttled || schedule
	g.mu.Unlock()
	if first {
		g.mark(e)
	} else if schedule {
		time.AfterFunc(relatedPause, func() { g.mark(e) })
	}
}
