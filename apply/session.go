package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"berth.dev/berth/health"
	"berth.dev/berth/health/cuerules"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/gate"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

const (
	fieldManager   = "berth"
	instanceLabel  = "berth.dev/instance"
	namespaceLabel = "berth.dev/namespace"

	// lastLookTimeout bounds the reads for a final report after time ran out.
	lastLookTimeout = 2 * time.Second
)

// session is one call of the library. The instances in it share one poller.
type session struct {
	*Cluster

	opts   Options
	poller *poller.Poller
	life   context.Context //nolint:containedctx // ends the pollers that jobs add
	// selector picks the objects of all the session's instances.
	selector string
	events   sync.Mutex
}

// begin starts a session for the named instances, or for all if none is named.
// The context it returns carries the timeout.
func (c *Cluster) begin(ctx context.Context, opts Options, names ...string) (context.Context, *session, func()) {
	s := &session{Cluster: c, opts: opts, poller: poller.New(c.client), selector: instanceLabel}
	if len(names) > 0 {
		s.selector = fmt.Sprintf("%s in (%s)", instanceLabel, strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ","))
	}
	deadline := time.Now().Add(opts.Timeout)
	if !opts.Deadline.IsZero() && opts.Deadline.Before(deadline) {
		deadline = opts.Deadline
	}
	ctx, cancel := context.WithDeadlineCause(ctx, deadline, fmt.Errorf("%w after %s", ErrTimeout, opts.Timeout))
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	s.life = life
	return ctx, s, func() {
		cancel()
		end()
		s.poller.Close()
		// This run or another may have changed a CRD or an APIService by the next call.
		c.client.ExpireCatalog()
	}
}

// job is the work on one instance, with what every kind of job needs.
type job struct {
	*session

	operation       Operation
	name, namespace string
	started         time.Time
	// view is the session's poller, unless the job has had to look afresh.
	view     *poller.Poller
	selector string
	catalog  *cluster.Catalog
	record   *inventory.Record
	lease    *inventory.Lease
	// judge has the user's rules, and ownJudge only berth's.
	judge, ownJudge *health.Judge
	// recorded says that the record holds the job's outcome.
	recorded bool

	// inputKinds are the kinds of the input that it does not define itself.
	inputKinds []schema.GroupVersionKind
	// staying are the objects of the input, if the job has one.
	staying map[object.Ref]*item

	historyShared sync.Once
	notesMu       sync.Mutex
	notes         []string
	// told holds the lines of progress that are not to be repeated.
	told sync.Map
}

func (s *session) newJob(operation Operation, namespace, name string) *job {
	return &job{session: s, operation: operation, name: name, namespace: namespace, started: time.Now(), view: s.poller, selector: s.selector}
}

// CheckName returns an error unless the names can be an instance's.
func CheckName(namespace, name string) error {
	for _, named := range [][2]string{{"instance name", name}, {"namespace", namespace}} {
		if len(validation.IsDNS1123Label(named[1])) > 0 {
			return fmt.Errorf("%q is no valid %s: use up to 63 of a-z, 0-9 and \"-\", with no \"-\" at either end", named[1], named[0])
		}
	}
	return nil
}

// open reads the record and discovers the cluster, both at once.
func (j *job) open(ctx context.Context) error {
	if err := CheckName(j.namespace, j.name); err != nil {
		return err
	}
	var (
		discovering  sync.WaitGroup
		discoveryErr error
	)
	discovering.Go(func() { j.catalog, discoveryErr = j.client.Catalog(ctx) })
	record, err := j.store.Get(ctx, j.namespace, j.name)
	discovering.Wait()
	if discoveryErr != nil {
		return discoveryErr
	}
	if j.record = record; err != nil {
		return explainRecordError(ctx, j.namespace, err)
	}
	kinds := slices.Clone(j.inputKinds)
	for _, entry := range record.Contents.Entries {
		kinds = append(kinds, entry.GroupKind().WithVersion(entry.Version))
	}
	j.catalog, err = j.client.CatalogFor(ctx, j.started, kinds...)
	return err
}

func explainRecordError(ctx context.Context, namespace string, err error) error {
	if apierrors.IsForbidden(err) && isAccessDenial(err) {
		kind, where := "role", " --namespace="+namespace
		if namespace == "" {
			kind, where = "clusterrole", ""
		}
		return fmt.Errorf("%w\nberth keeps its record in Secrets, which the built-in view role cannot read. With view, this is enough to look; a deploy needs create, update and delete too:\n"+
			"  kubectl create %[2]s berth --verb=get,list --resource=secrets%[3]s\n  kubectl create %[2]sbinding berth --%[2]s=berth --user=USER%[3]s", err, kind, where)
	}
	return cluster.Plain(ctx, err)
}

func (j *job) useRules(sets []object.HealthRules) error {
	var rules []health.Rule
	if len(sets) > 0 {
		var err error
		if rules, err = cuerules.Compile(sets); err != nil {
			return err
		}
	}
	j.judge, j.ownJudge = health.NewJudge(rules...), health.NewJudge()
	return nil
}

func (j *job) gateConfig() gate.Config {
	return gate.Config{
		Client: j.client, Catalog: j.catalog, Poller: j.view, Judge: j.judge,
		Grace: j.opts.Grace, Settle: j.opts.Settle, Waits: true,
		Logs: true, UncheckedLogs: j.opts.UncheckedLogs, OnNote: j.note,
	}
}

func (j *job) emit(event Event) {
	if j.opts.OnEvent == nil {
		return
	}
	event.Time, event.Instance, event.Namespace = time.Now(), j.name, j.namespace
	j.events.Lock()
	defer j.events.Unlock()
	j.opts.OnEvent(event)
}

func (j *job) announce(it *item) {
	if j.opts.OnEvent != nil {
		j.emit(Event{Object: new(it.result())})
	}
}

// note says something once, as an event and again in the result.
func (j *job) note(text string) {
	j.notesMu.Lock()
	known := slices.Contains(j.notes, text)
	if !known {
		j.notes = append(j.notes, text)
	}
	j.notesMu.Unlock()
	if !known {
		j.emit(Event{Note: text})
	}
}

// tell says something once, as an event only, since it will not be true at the end.
func (j *job) tell(text string) {
	if _, known := j.told.LoadOrStore(text, true); !known {
		j.emit(Event{Note: text})
	}
}

// expired reports whether ctx has ended for lack of time, and not on a signal.
func expired(ctx context.Context) bool { return errors.Is(context.Cause(ctx), ErrTimeout) }
