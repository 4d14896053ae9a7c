// Package dryrun puts a draft to the server, and returns the complete plan.
package dryrun

import (
	"context"
	"errors"

	"berth.dev/berth/apply/internal/diagnose"
	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/apply/internal/rbac"
	"berth.dev/berth/apply/internal/read"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/internal/parallel"
)

// Runner is what a dry run works with.
type Runner struct {
	Reader    *read.Reader
	Diagnoser diagnose.Diagnoser
	Reviewer  rbac.Reviewer
}

// Run tries every change, and asks for the permissions that trying cannot prove.
func (r Runner) Run(ctx context.Context, draft *plan.Plan) (*plan.Plan, error) {
	complete := func(steps []plan.Step) (*plan.Plan, error) {
		return read.For(ctx, r.Reader, func(v *snapshot.View) (*plan.Plan, error) { return draft.Complete(steps, v) })
	}
	var (
		steps []plan.Step
		asked []rbac.Permission
	)
	err := parallel.Do(
		func() error { return errors.Join(draft.Refusals...) },
		func() error { return r.tryOwnNamespace(ctx, draft) },
		func() (err error) {
			steps, err = r.validate(ctx, draft)
			return err
		},
		func() error {
			// The dry runs rarely change what this reads and asks, so it need not wait for them.
			if likely, _ := complete(draft.Steps); likely != nil {
				asked = rbac.Untried(likely)
			}
			return r.Reviewer.Check(ctx, asked)
		},
	)
	var done *plan.Plan
	if err == nil {
		done, err = complete(steps)
	}
	if err != nil {
		return nil, r.Reviewer.Summarize(ctx, err, append(rbac.ForSteps(draft), asked...))
	}
	if needed := rbac.Untried(done); len(needed) > len(asked) {
		err = r.Reviewer.Check(ctx, needed)
	}
	return done, err
}

func (r Runner) validate(ctx context.Context, draft *plan.Plan) ([]plan.Step, error) {
	if !draft.ChangesObjects() {
		return draft.Steps, nil
	}
	validator := draft.Validator()
	return parallel.Map(draft.Steps, func(s plan.Step) (validated plan.Step, err error) {
		if !s.Action.Changes() {
			return s, nil
		}
		err = r.Diagnoser.OutwaitWebhook(ctx, func() (err error) {
			validated, err = read.For(ctx, r.Reader, func(v *snapshot.View) (plan.Step, error) { return validator.Validate(s, v) })
			return err
		})
		if err = r.Diagnoser.Explain(ctx, draft, validated, err); ctx.Err() != nil {
			return validated, err
		}
		return draft.Tolerate(validated, err)
	})
}

func (r Runner) tryOwnNamespace(ctx context.Context, draft *plan.Plan) error {
	_, err := read.For(ctx, r.Reader, func(v *snapshot.View) (struct{}, error) {
		if request := draft.OwnNamespace(); request != nil {
			return struct{}{}, draft.ExplainOwnNamespace(v.Try(request.Verb, request.Resource, request.Body).Err)
		}
		return struct{}{}, nil
	})
	return err
}
