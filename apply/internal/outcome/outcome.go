package outcome

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/result"
	"berth.dev/berth/health"
	"berth.dev/berth/health/cuerules"
	"berth.dev/berth/internal/diff"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// Expired reports whether ctx has ended for lack of time, and not on a signal.
func Expired(ctx context.Context) bool { return errors.Is(context.Cause(ctx), result.ErrTimeout) }

// State gives the gate's answer for the rows of a run that ended with err.
func State(rows []*Row, err error, strict bool) health.State {
	switch {
	case err != nil && !errors.Is(err, result.ErrTimeout) && !errors.Is(err, context.Canceled),
		slices.ContainsFunc(rows, func(r *Row) bool { return r.Fails(strict) }):
		return health.Failed
	case err != nil, slices.ContainsFunc(rows, func(r *Row) bool { return r.Verdict.State == health.Pending }):
		return health.Pending
	}
	return health.Ready
}

// Of gives what the history is to say about a run.
func Of(rows []*Row, err error, strict, waited bool) (ended inventory.Outcome, message string) {
	switch state := State(rows, err, strict); {
	case errors.Is(err, context.Canceled):
		return inventory.Interrupted, firstBlocker(rows, strict)
	case err != nil && state == health.Failed:
		return inventory.Errored, err.Error()
	case state == health.Failed:
		return inventory.Failed, firstBlocker(rows, strict)
	case state == health.Pending:
		return inventory.Pending, firstBlocker(rows, strict)
	case !waited:
		return inventory.Unverified, ""
	}
	return inventory.Ready, ""
}

func firstBlocker(rows []*Row, strict bool) string {
	for _, blocks := range []func(*Row) bool{
		func(r *Row) bool { return r.Fails(strict) },
		func(r *Row) bool { return r.Verdict.State == health.Pending && r.Action != result.Skipped },
		func(r *Row) bool { return r.Verdict.State == health.Pending },
	} {
		if i := slices.IndexFunc(rows, blocks); i >= 0 {
			return fmt.Sprintf("%s/%s: %s (%s)", rows[i].Ref.Kind, rows[i].Ref.Name, rows[i].Verdict.Message, rows[i].Verdict.Reason)
		}
	}
	return ""
}

// Diff shows the change from one form of an object to another. Either may be nil.
func Diff(before, after *unstructured.Unstructured) *result.Diff {
	unified, restarts := diff.Objects(before, after)
	return &result.Diff{Unified: unified, RestartsPods: restarts}
}

// Judges decide whether a Job or Pod may be deleted. They ask berth's own rules
// beside the user's, so that a mistake in a rule cuts no migration short and runs
// none twice.
type Judges struct{ User, BuiltIn *health.Judge }

// NewJudges compiles the user's rules.
func NewJudges(sets []object.HealthRules) (Judges, error) {
	judges := Judges{User: health.NewJudge(), BuiltIn: health.NewJudge()}
	if len(sets) == 0 {
		return judges, nil
	}
	rules, err := cuerules.Compile(sets)
	judges.User = health.NewJudge(rules...)
	return judges, err
}

// HasFailed reports whether both judges say so.
func (j Judges) HasFailed(live *unstructured.Unstructured) bool {
	return j.User.Judge(live).State == health.Failed && j.BuiltIn.Judge(live).State == health.Failed
}

// IsRunning reports whether either judge says so.
func (j Judges) IsRunning(live *unstructured.Unstructured) bool {
	return j.User.Judge(live).State == health.Pending || j.BuiltIn.Judge(live).State == health.Pending
}
