package apply

import (
	"context"
	"errors"
	"time"

	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/dryrun"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/apply/internal/read"
	"berth.dev/berth/internal/lint/errlist"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/object"
)

// validationTimeout bounds the search for more errors in an input, which is a courtesy.
const validationTimeout = 5 * time.Second

// CheckName returns an error unless the names can be an instance's.
func CheckName(namespace, name string) error {
	return ownership.Instance{Name: name, Namespace: namespace}.Check()
}

// Check finds the errors in an instance that can be found with no cluster, and
// returns its objects without the fields that the server sets.
func Check(instance object.Instance) ([]object.Object, error) {
	cleaned, err := desired.Clean(instance)
	if err != nil {
		return nil, err
	}
	set, err := desired.Resolve(cleaned, desired.Scope{})
	if err == nil {
		err = plan.CheckCycles(set)
	}
	return cleaned.Objects, err
}

// WithValidationErrors adds to err, if that is about the input, what later checks
// would find in the instance's objects, so that one round of edits fixes all. It writes nothing.
func (c *Cluster) WithValidationErrors(ctx context.Context, instance object.Instance, err error) error {
	if !errors.As(err, new(*object.InputError)) || len(instance.Objects) == 0 || len(errlist.Split(err)) >= errlist.Shown {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, validationTimeout)
	defer cancel()
	var reader *read.Reader
	if apis, _ := c.client.Discover(ctx); apis != nil {
		reader = read.New(read.Config{Client: c.client, APIs: apis})
	}
	return dryrun.MoreErrors(ctx, reader, instance, err)
}

// Judge gives the gate's answer for objects as they are, in order, with no
// cluster. The result is never nil.
func Judge(objects []object.Object, rules []object.HealthRules, opts Options) (*Result, error) {
	if opts.OnInput != nil {
		opts.OnInput(object.Instance{Objects: objects})
	}
	judges, err := outcome.NewJudges(rules)
	if err != nil {
		return newResult(OpHealth, nil, err, opts), err
	}
	return newResult(OpHealth, lists.Map(objects, func(obj object.Object) *outcome.Row {
		return &outcome.Row{Ref: object.RefOf(obj.Unstructured), APIVersion: obj.GetAPIVersion(), Desired: obj, Verdict: judges.User.Judge(obj.Unstructured)}
	}), nil, opts), nil
}
