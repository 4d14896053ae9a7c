package dryrun

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/apply/internal/read"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/internal/lint"
	"berth.dev/berth/internal/lint/errlist"
	"berth.dev/berth/internal/parallel"
	"berth.dev/berth/object"
)

// MoreErrors adds to err, which is about the input, what later checks would find
// in the instance's objects, so that one round of edits fixes all. Only what is
// wrong with an object in itself counts, since the input may be incomplete. The
// reader is nil if the cluster does not answer.
func MoreErrors(ctx context.Context, reader *read.Reader, instance object.Instance, err error) error {
	var scope desired.Scope
	if reader != nil {
		apis := reader.Snapshot().APIs
		scope = desired.Scope{APIs: apis, Postpones: func(kind schema.GroupVersionKind) bool {
			// Its CRD may be in another instance, or in a part of the input that could not be read.
			return apis.Unavailable(kind.Group) || kinds.IsCustom(kind.GroupKind()) &&
				(instance.Bundle != "" || !slices.ContainsFunc(apis.Kinds(), func(known schema.GroupVersionKind) bool { return known.Group == kind.Group }))
		}}
	}
	resolver, defined := desired.NewResolver(instance, scope), kinds.Defined(instance.Objects)
	more := parallel.Each(instance.Objects, func(obj object.Object) error {
		cleaned, err := lint.Clean([]object.Object{obj})
		if err != nil {
			return err
		}
		resolved, err := resolver.Resolve(cleaned[0])
		if err != nil || reader == nil {
			return err
		}
		o := resolved[0]
		if _, redefined := defined[o.GroupVersionKind()]; redefined || o.SkipReason != "" || o.IsHook() || o.Resource.Plural == "" {
			return nil
		}
		malformed, _ := read.For(ctx, reader, func(v *snapshot.View) (error, error) { return plan.Malformed(o, o.Ref.Namespace, v), nil })
		if malformed == nil {
			return nil
		}
		return lint.ExplainRefusal(o.Object, malformed, nil)
	})
	return errlist.Join(errlist.Split(parallel.Join(slices.Concat(errlist.Split(err), errlist.Split(more))...)))
}
