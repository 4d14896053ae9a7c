package apply

import (
	"cmp"
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply/internal/diagnose"
	"berth.dev/berth/apply/internal/journal"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/progress"
	"berth.dev/berth/apply/internal/read"
	"berth.dev/berth/apply/internal/remove"
	"berth.dev/berth/apply/internal/status"
	"berth.dev/berth/apply/internal/wait"
	"berth.dev/berth/apply/internal/write"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/gate"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/parallel"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/inventory"
)

// historyTimeout bounds the reading of old revisions for their secrets.
const historyTimeout = 5 * time.Second

// operation connects the stages of the work on one instance to the cluster.
type operation struct {
	session  *session
	kind     Operation
	owner    ownership.Instance
	started  time.Time
	reporter *progress.Reporter
	journal  *journal.Journal

	// poller is the session's, unless the operation has had to read everything again.
	poller  *poller.Poller
	apis    *discovery.APIs
	judges  outcome.Judges
	history sync.Once
}

func (s *session) newOperation(kind Operation, namespace, name string) *operation {
	owner := ownership.Instance{Name: name, Namespace: namespace}
	reporter := s.newReporter(owner)
	return &operation{
		session: s, kind: kind, owner: owner, started: time.Now(), reporter: reporter, poller: s.poller,
		journal: &journal.Journal{Store: s.cluster.store, Owner: owner, Actor: inventory.Actor(s.opts.Actor), Reporter: reporter},
	}
}

// open reads the inventory and discovers the cluster, both at once. The caller expects the given kinds to be served.
func (o *operation) open(ctx context.Context, expected ...schema.GroupVersionKind) error {
	if err := o.owner.Check(); err != nil {
		return err
	}
	client := o.session.cluster.client
	discovered := make(chan error, 1)
	go func() { discovered <- o.session.cluster.Discover(ctx) }()
	err := o.journal.Read(ctx)
	if err := cmp.Or(<-discovered, err); err != nil {
		return err
	}
	for _, entry := range o.journal.Record.Contents.Entries {
		expected = append(expected, entry.GroupKind().WithVersion(entry.Version))
	}
	o.apis, err = client.DiscoverKinds(ctx, o.started, expected...)
	return err
}

// openFree is open for an operation that is going to write. It returns once no live run holds the instance.
func (o *operation) openFree(ctx context.Context, expected ...schema.GroupVersionKind) error {
	// A lock that is still on the inventory of an earlier call has been seen to lapse.
	var lapsed *inventory.Lock
	if o.journal.Record != nil {
		lapsed = o.journal.Record.Lock
	}
	if err := o.open(ctx, expected...); err != nil || o.journal.Record.Lock == nil || o.journal.Record.Lock.Same(lapsed) {
		return err
	}
	if o.session.opts.DryRun {
		o.reporter.Note("a run of " + o.journal.Record.Lock.Holder + " holds the instance, so this may soon be out of date")
		return nil
	}
	if err := o.journal.AwaitFree(ctx, o.started.Add(o.session.opts.LockTimeout)); err != nil {
		return err
	}
	return o.startOver(ctx)
}

// openAny is open for an operation that only reads, which takes timoni's instances too.
func (o *operation) openAny(ctx context.Context) error {
	if err := o.open(ctx); err != nil || o.journal.Record.Exists() {
		return err
	}
	found, err := status.TimoniRecords(ctx, o.session.cluster.client, o.owner.Namespace, o.owner.Name, "")
	if len(found) == 0 {
		return cmp.Or(err, o.notFound(ctx))
	}
	o.journal.Record = found[0].Record
	return nil
}

func (o *operation) notFound(ctx context.Context) error {
	return o.session.cluster.notFound(ctx, o.owner.Namespace, o.owner.Name)
}

// startOver drops what the operation has seen, since another run has been at work.
func (o *operation) startOver(ctx context.Context) (err error) {
	client := o.session.cluster.client
	o.poller = poller.New(client)
	context.AfterFunc(o.session.life, o.poller.Close)
	o.apis, err = client.Rediscover(ctx, o.apis)
	return err
}

func (o *operation) newReader(selector string) *read.Reader {
	return read.New(read.Config{Client: o.session.cluster.client, Poller: o.poller, APIs: o.apis, Selector: selector, NeedsStatus: o.judges.User.NeedsStatus})
}

func (o *operation) waitConfig() wait.Config {
	opts := o.session.opts
	config := gate.Config{
		Client: o.session.cluster.client, APIs: o.apis, Poller: o.poller, Judge: o.judges.User, Grace: opts.Grace, Settle: opts.Settle,
		Waits: true, Logs: true, UncheckedLogs: opts.UncheckedLogs, OnNote: func(text string) { o.reporter.Note(text) },
	}
	if record := o.journal.Record; record != nil && record.Latest() != nil && record.Latest().Outcome == inventory.Ready {
		config.Passed = record.Latest().Finished
	}
	return wait.Config{Gate: config, Strict: opts.Strict, Reporter: o.reporter, BeforeCause: o.shareHistory}
}

func (o *operation) diagnoser(reader *read.Reader) diagnose.Diagnoser {
	return diagnose.Diagnoser{Gate: o.waitConfig().Gate, Reader: reader, Reporter: o.reporter, DryRun: o.session.opts.DryRun}
}

// remover is for an operation that holds the lock.
func (o *operation) remover(reader *read.Reader) remove.Remover {
	writer := write.Writer{
		Client: o.session.cluster.client, EnsureHeld: o.journal.EnsureHeld, Owner: o.owner,
		Reader: reader, Diagnoser: o.diagnoser(reader), Reporter: o.reporter,
	}
	return remove.Remover{Reader: reader, Writer: writer, Reporter: o.reporter, BeforeDenial: o.shareHistory}
}

// shareHistory shares the secrets of every kept revision, since a pod may still use a
// password that was rotated long ago. It is called before anything that a pod or a
// webhook has said is shown, so a run without trouble pays nothing for it.
func (o *operation) shareHistory() {
	if record := o.journal.Record; record != nil && !status.IsTimonis(record) {
		o.history.Do(func() {
			ctx, cancel := context.WithTimeout(o.session.life, historyTimeout)
			defer cancel()
			o.shareRevisions(cluster.WithOptions(ctx, cluster.RequestOptions{Unlimited: true, NoRetry: true}), record.Revisions)
		})
	}
}

// shareRevisions passes over a revision whose manifests were never stored.
func (o *operation) shareRevisions(ctx context.Context, revisions []inventory.Revision) {
	_ = parallel.Each(revisions, func(revision inventory.Revision) error {
		instance, err := o.session.cluster.store.Instance(ctx, o.journal.Record, revision)
		if err == nil {
			o.session.shareSecrets(instance)
		}
		return err
	})
}

// result sums up the operation, and reports that it is done.
func (o *operation) result(rows []*outcome.Row, err error) *Result {
	r := newResult(o.kind, rows, err, o.session.opts)
	if err != nil {
		o.shareHistory()
	}
	r.Instance, r.Namespace, r.Notes, r.Recorded = o.owner.Name, o.owner.Namespace, o.reporter.Notes(), o.journal.Recorded
	if record := o.journal.Record; record != nil && record.Latest() != nil {
		r.Bundle, r.Revision, r.Source = record.Bundle, record.Latest().Number, new(record.Latest().Source)
	}
	r.Seconds = outcome.Seconds(time.Since(o.started))
	o.reporter.Phase(Done, len(r.Objects))
	return r
}

func newResult(kind Operation, rows []*outcome.Row, err error, opts Options) *Result {
	now := time.Now()
	r := &Result{Operation: kind, DryRun: opts.DryRun, State: outcome.State(rows, err, opts.Strict)}
	r.Objects = lists.Map(lists.Filter(rows, func(row *outcome.Row) bool { return !row.Hidden }), func(row *outcome.Row) ObjectResult { return row.Result(now) })
	if r.State == health.Ready && opts.DryRun {
		r.State = health.Unverified
	}
	if err != nil {
		r.Error = err.Error()
	}
	return r
}
