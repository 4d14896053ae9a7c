// Package inquiry finds the objects that a user points at, with no inventory to go
// by, and holds them before the gate. It never writes.
package inquiry

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"berth.dev/berth/apply/internal/compare"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/wait"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/apply/target"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/gate"
	"berth.dev/berth/internal/githistory"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/object"
)

// member is an object of the set. Without a stream it has its verdict already, and the gate has nothing to look at.
type member struct {
	row    *outcome.Row
	target gate.Target
	// routine marks a Job that nobody asked about, so it is no news that it is running.
	routine bool
}

func decided(ref object.Ref, apiVersion string, state health.State, reason, message string) *member {
	m := &member{row: &outcome.Row{Ref: ref, APIVersion: apiVersion}}
	m.row.SetVerdict(state, reason, message)
	return m
}

type inquiry struct {
	set      target.Set
	config   wait.Config
	revision *health.Revision

	named    []*member
	files    []*file
	searches []*search

	members map[object.Ref]*member
	watch   *wait.Watch
}

// Run returns a row for each object of the set, and the kinds that the user may not list.
// config needs neither APIs nor a Judge. shareSecrets is shown the files before anything could quote them.
func Run(ctx context.Context, kind result.Operation, set target.Set, config wait.Config, shareSecrets func(object.Instance)) (rows []*outcome.Row, unread []string, err error) {
	if config.Gate.Waits = kind == result.OpWait; set.Files != nil {
		shareSecrets(*set.Files)
	}
	q := &inquiry{set: set, config: config}
	if err := q.prepare(ctx); err != nil {
		return nil, nil, err
	}
	if config.Gate.Waits {
		err = q.await(ctx)
	} else {
		err = q.look(ctx)
	}
	if q.watch.Close(); err != nil && !errors.Is(err, context.Canceled) {
		return nil, nil, err
	}
	for _, ref := range slices.SortedFunc(maps.Keys(q.members), object.Ref.Compare) {
		if m := q.members[ref]; !m.routine || m.row.Verdict.Reason != "JobNotComplete" {
			rows = append(rows, m.row)
		}
	}
	for _, s := range q.searches {
		unread = append(unread, s.unread...)
	}
	slices.Sort(unread)
	return rows, slices.Compact(unread), err
}

func (q *inquiry) prepare(ctx context.Context) error {
	if err := q.set.Check(); err != nil {
		return err
	}
	judges, err := outcome.NewJudges(q.set.HealthRules)
	if err != nil {
		return err
	}
	config := &q.config.Gate
	config.Judge, config.AllNamespaces = judges.User, q.set.AllNamespaces
	if config.APIs, err = config.Client.Discover(ctx); err != nil {
		return err
	}
	if q.set.Revision != "" {
		if q.revision = (&health.Revision{Wanted: q.set.Revision}); q.set.GitDir != "" {
			q.revision.ContainedIn = githistory.Containing(ctx, q.set.GitDir, q.set.Revision)
		}
	}
	if err := errors.Join(q.readNames(), q.readFiles()); err != nil {
		return err
	}
	for _, s := range q.searches {
		if err := s.awaitLists(ctx); err != nil {
			return err
		}
	}
	return nil
}

// begin puts the set before a new gate.
func (q *inquiry) begin(ctx context.Context, config wait.Config) {
	if q.watch != nil {
		q.watch.Close()
	}
	q.watch, q.members = wait.New(ctx, config), map[object.Ref]*member{}
	q.refresh()
}

// refresh brings the members up to date with what the searches find now, and reports whether that changed any.
func (q *inquiry) refresh() (changed bool) {
	found := map[object.Ref]*member{}
	var all []*member
	for _, s := range q.searches {
		all = append(all, q.find(s)...)
	}
	for _, m := range slices.Concat(all, q.named, lists.Map(q.files, q.memberOfFile)) {
		found[m.row.Ref] = m
	}
	for ref, old := range q.members {
		now := found[ref]
		if now != nil && now.target.Stream == old.target.Stream && (now.target.Stream != nil || now.row.Verdict.Message == old.row.Verdict.Message) {
			continue
		}
		if delete(q.members, ref); old.target.Stream != nil {
			q.watch.Drop(old.row)
		}
		old.row.Verdict, changed = health.Verdict{}, true
		q.config.Reporter.Object(old.row)
	}
	for ref, m := range found {
		if q.members[ref] != nil {
			continue
		}
		if q.members[ref], changed = m, true; m.target.Stream != nil {
			m.row.Verdict, m.target.Revision = health.Verdict{}, q.revision
			q.watch.Add(m.row, m.target)
		} else if q.config.Gate.Waits {
			q.config.Reporter.Object(m.row)
		}
	}
	if changed && q.config.Gate.Waits {
		q.config.Reporter.Phase(result.Waiting, len(q.members))
	}
	return changed
}

func (q *inquiry) any(is func(*member) bool) bool {
	for _, m := range q.members {
		if is(m) {
			return true
		}
	}
	return false
}

func isMissing(m *member) bool { return m.row.Verdict.Reason == gate.ReasonNotThere }

// checkRevision refuses a revision that nothing would be held to, since the gate would pass on any.
func (q *inquiry) checkRevision() error {
	for ref, m := range q.members {
		unread := m.row.Verdict.Reason == "Forbidden" || m.target.Stream == nil && m.row.Verdict.State == health.Unverified
		if q.revision != nil && health.HasRevision(ref.GroupKind()) && unread {
			return fmt.Errorf("the revision of %s cannot be checked: %s", ref, m.row.Verdict.Message)
		}
	}
	if q.revision == nil || q.any(func(m *member) bool {
		return health.HasRevision(m.row.Ref.GroupKind()) || m.row.Ref.Kind == kindOfSelection
	}) {
		return nil
	}
	return fmt.Errorf("only a Flux Kustomization or HelmRelease or an Argo CD Application has a revision, and there is none in %s; name one, or compare with files", q.set)
}

func (q *inquiry) look(ctx context.Context) error {
	q.begin(ctx, q.config)
	if err := q.checkRevision(); err != nil {
		return err
	}
	q.watch.Check(ctx, false)
	var errs []error
	for _, ref := range slices.SortedFunc(maps.Keys(q.members), object.Ref.Compare) {
		if m := q.members[ref]; isMissing(m) && m.row.Desired.Unstructured == nil {
			errs = append(errs, fmt.Errorf("%s: %s", ref, m.row.Verdict.Message))
		}
	}
	return errors.Join(append(errs, q.watch.Err(ctx))...)
}

func (q *inquiry) await(ctx context.Context) error {
	// Until all of the files have arrived nothing has failed for good, since the rest may mend it.
	config := q.config
	config.Gate.Recovers = len(q.files) > 0
	q.begin(ctx, config)
	if err := q.checkRevision(); err != nil {
		return err
	}
	if config.Gate.Recovers {
		if q.until(ctx, q.hasArrived); q.hasArrived() {
			config.Gate.APIs, config.Gate.Recovers = q.config.Gate.APIs, false
			q.begin(ctx, config)
		}
	}
	q.until(ctx, q.isDecided)
	q.watch.Finish(ctx)
	return errors.Join(q.checkRevision(), q.watch.Err(ctx))
}

func (q *inquiry) hasArrived() bool {
	return !q.any(func(m *member) bool {
		return m.row.Verdict.State == "" || isMissing(m) || m.row.Verdict.Reason == compare.ReasonDiffers || m.row.Verdict.Reason == "NotRead"
	})
}

func (q *inquiry) isDecided() bool {
	return q.any(func(m *member) bool { return m.row.Fails(q.config.Strict) }) || !q.any(func(m *member) bool { return !m.row.Verdict.State.Passes() })
}

// until runs the gate until done holds for the set as it then is, or the wait is cut short.
func (q *inquiry) until(ctx context.Context, done func() bool) {
	for ctx.Err() == nil && q.watch.Err(ctx) == nil {
		if q.watch.Update(nil); done() {
			if !q.refresh() {
				return
			}
			continue
		}
		select {
		case <-q.watch.Wake():
		case <-q.watch.Tick():
			q.watch.FollowAll()
			for _, s := range q.searches {
				s.follow()
			}
			q.rediscover(ctx)
			q.refresh()
		case <-ctx.Done():
		}
	}
}
