// Package apply deploys instances to a cluster, and reports how they stand. It
// prints nothing: results and events are data.
//
// A run goes through packages under internal: desired and snapshot are the input
// of plan, dryrun puts the plan to the server, and execute carries it out.
package apply

import (
	"cmp"
	"fmt"

	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/nearest"
)

// What operations report. Package result describes each type.
//
//nolint:revive // the comments are there
type (
	Result       = result.Result
	ObjectResult = result.Object
	Operation    = result.Operation
	Action       = result.Action
	Staleness    = result.Staleness
	Drift        = result.Drift
	Diff         = result.Diff
	Revision     = result.Revision
	Actor        = result.Actor
	Summary      = result.Summary
	Event        = result.Event
	Phase        = result.Phase
)

// The operations, actions and phases of package result.
const (
	OpApply    = result.OpApply
	OpDiff     = result.OpDiff
	OpStatus   = result.OpStatus
	OpRollback = result.OpRollback
	OpDelete   = result.OpDelete
	OpTest     = result.OpTest
	OpHealth   = result.OpHealth

	Created    = result.Created
	Configured = result.Configured
	Unchanged  = result.Unchanged
	Recreated  = result.Recreated
	Adopted    = result.Adopted
	Pruned     = result.Pruned
	Kept       = result.Kept
	Skipped    = result.Skipped

	Planning = result.Planning
	Locking  = result.Locking
	Applying = result.Applying
	Waiting  = result.Waiting
	Pruning  = result.Pruning
	Deleting = result.Deleting
	Done     = result.Done
	Watching = result.Watching
)

var (
	// ErrTimeout is in the error of an operation whose time ran out before it could
	// get to the gate. Time that runs out at the gate gives a pending result instead.
	ErrTimeout = result.ErrTimeout
	// ErrEmpty is an input with no object to deploy.
	ErrEmpty = result.ErrEmpty
)

// NotFoundError says that there is no such instance.
type NotFoundError struct {
	Instance, Namespace string
	// Others are the instances that the namespace does have.
	Others []string
}

func (e *NotFoundError) Error() string {
	hint := cmp.Or(nearest.Hint(e.Instance, e.Others), `; "berth list -A" shows what is deployed`)
	return fmt.Sprintf("there is no instance %q in namespace %q%s", e.Instance, e.Namespace, hint)
}
