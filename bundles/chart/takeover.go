package chart

import (
	"context"
	"errors"
	"fmt"
)

// takeOver renders the objects that Helm did, if the chart and values allow it.
// Otherwise it renders an upgrade that keeps the values that Helm drew.
func (r *renderer) takeOver(ctx context.Context, from *HelmRelease) (attempt, error) {
	objects, err := r.parser.objects(documentsOf(from))
	if err != nil {
		return attempt{}, errors.Join(fmt.Errorf("cannot read the manifest of revision %d of Helm's release", from.Revision), err)
	}
	for _, obj := range objects {
		r.known.AddSecret(obj.Unstructured)
		r.helmMembers = append(r.helmMembers, memberOf(obj.Unstructured, r.request.Namespace))
	}
	r.request.IsUpgrade = true
	if r.request.Regenerate {
		return r.upgrade(ctx, state{Revision: from.Revision}, nil)
	}

	// Helm's first revision saw none of the release's objects and APIs. A later
	// one saw much what is there now.
	var before *state
	if from.Revision == 1 {
		before = &state{Members: r.helmMembers, AbsentAPIs: DefinedAPIs(objects)}
	}
	// Helm does not store whether a number came from --set, as an integer.
	given := r.request.Values
	for _, r.request.Values = range given.readings() {
		same := r.execution(ctx, release{revision: from.Revision, isInstall: from.Revision == 1}, before)
		if result, equal, err := same.templates.Adopt(objects, false); err == nil && equal && !same.view.edited {
			return attempt{execution: same, Result: result, repeated: true}, nil
		}
	}
	r.request.Values = given
	next := r.execution(ctx, r.nextRelease(from.Revision), nil)
	result, _, err := next.templates.Adopt(objects, true)
	return attempt{execution: next, Result: result}, err
}
