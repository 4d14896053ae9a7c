package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// Delete removes an instance's objects and then its record. If any object is
// not gone in time the record stays, so that another call can finish the job.
// The result is never nil.
func (c *Cluster) Delete(ctx context.Context, namespace, name string, opts Options) (*Result, error) {
	ctx, s, end := c.begin(ctx, opts, name)
	defer end()
	u := &uninstall{job: s.newJob(OpDelete, namespace, name)}
	err := u.run(ctx)
	for errors.Is(err, inventory.ErrChanged) {
		if err = u.lookAfresh(ctx); err == nil {
			err = u.run(ctx)
		}
	}
	if u.lease == nil && err != nil {
		u.items = nil
	}
	return u.newResult(filter(u.items, (*item).isWorthReporting), err), err
}

// uninstall is a job that removes an instance.
type uninstall struct {
	*job

	items []*item
	// mayDeleteAll says that the user has the rights for the record and all that it lists.
	mayDeleteAll bool
}

func (u *uninstall) run(ctx context.Context) error {
	if err := u.plan(ctx); err != nil || u.opts.DryRun {
		return err
	}
	if !u.mayDeleteAll || slices.ContainsFunc(u.items, func(it *item) bool { return it.releases }) {
		if err := u.checkRights(ctx, append(removalRights(u.items), u.recordRights("update", "delete")...)); err != nil {
			return err
		}
	}
	// The revision keeps its verdict, in case the user thinks better of it and rolls back.
	u.record.Latest().Message = "a delete by " + u.opts.Actor.Name + " began and did not finish"
	held, err := u.acquire(ctx)
	if err != nil {
		return err
	}
	u.emit(Event{Phase: Deleting, Total: len(u.items)})
	isHome := func(it *item) bool { return it.ref == object.Ref{Kind: namespaceKind.Kind, Name: u.namespace} }
	errs := []error{u.remove(held, filter(u.items, func(it *item) bool { return !isHome(it) }))}
	for _, it := range filter(u.items, func(it *item) bool { return it.unreachable != nil }) {
		errs = append(errs, fmt.Errorf("deleting %s: %w", it.ref, it.unreachable))
	}
	if err := errors.Join(errs...); err != nil || stateOf(u.items, nil, u.opts) != health.Ready {
		return errors.Join(err, u.keepRest(held))
	}
	spareContainers(u.items, nil)
	home := filter(u.items, func(it *item) bool { return isHome(it) && it.awaitsRemoval() })
	// The namespace is asked to go while the record still lists it. If the run
	// ends here, the record goes with it.
	for _, it := range home {
		if _, err := u.deleteChecked(held, it); err != nil {
			return errors.Join(u.endRemoval(held, it, err), u.keepRest(held))
		}
	}
	if err := u.erase(held); err != nil && (len(home) == 0 || !errors.Is(err, inventory.ErrLockLost)) {
		return err
	}
	if u.recorded = true; !u.opts.Wait {
		return nil
	}
	return u.awaitRemoval(ctx, home)
}

func (u *uninstall) erase(ctx context.Context) error {
	writing, cancel := recording(ctx)
	defer cancel()
	if err := u.lease.Erase(writing); err != nil {
		return fmt.Errorf("deleting the record: %w", cluster.Plain(writing, err))
	}
	return nil
}

func (u *uninstall) plan(ctx context.Context) error {
	u.emit(Event{Phase: Planning})
	if err := u.openFree(ctx); err != nil {
		return err
	}
	if !u.record.Exists() {
		return u.notFound(ctx, u.namespace, u.name)
	}
	u.judge, u.items = health.NewJudge(), u.recordedItems(u.record.Contents.Entries)
	rights := u.recordRights("update", "delete")
	for _, it := range filter(u.items, func(it *item) bool { return it.resource.Plural != "" }) {
		rights = append(rights, it.right("delete"))
	}
	var claims ownedClaims
	// Asking for everything while the lists are read usually saves a round trip.
	if err := together(func() error { return u.readLive(ctx, u.items) }, func() error {
		u.mayDeleteAll = !u.opts.DryRun && u.checkRights(ctx, rights) == nil
		return nil
	}, func() (err error) {
		claims, err = u.readClaims(ctx, u.items)
		return err
	}); err != nil {
		return err
	}
	if err := u.readLeaving(ctx, u.items); err != nil {
		return err
	}
	for _, it := range u.items {
		u.decideRemoval(it)
	}
	u.spareClaimOwners(u.items, claims)
	if err := u.spareOthers(ctx, u.items); err != nil {
		return err
	}
	spareContainers(u.items, nil)
	u.diffPruned(u.items)
	return nil
}

// keepRest ends a delete that did not finish.
func (u *uninstall) keepRest(ctx context.Context) error {
	keepUnreached(u.items)
	// What is gone stays listed, so that status does not call the rest a whole instance.
	return u.release(ctx)
}
