package rbac

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/lint/errlist"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/parallel"
)

var accessReviews = discovery.Resource{
	GroupVersionKind: authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"), Plural: "selfsubjectaccessreviews",
}

// Reviewer asks the server what the user may do.
type Reviewer struct{ Client *cluster.Client }

// Check asks once for each verb, kind and namespace. If the server cannot be
// asked, the writes themselves will tell.
func (r Reviewer) Check(ctx context.Context, needed []Permission) error {
	names := map[Permission][]string{}
	for _, p := range needed {
		name := p.name
		p.name = ""
		names[p] = append(names[p], name)
	}
	asked := slices.Collect(maps.Keys(names))
	denied, _ := parallel.Map(asked, func(p Permission) (bool, error) {
		// A role may grant the verb on the very names that are needed.
		return r.denies(ctx, p) && slices.ContainsFunc(names[p], func(name string) bool {
			p.name = name
			return name == "" || r.denies(ctx, p)
		}), nil
	})
	var missing missingError
	for i, p := range asked {
		if denied[i] {
			missing = append(missing, p)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return &missing
}

// Summarize replaces the denials in err, which come one for each object, with one
// list of all that the user lacks.
func (r Reviewer) Summarize(ctx context.Context, err error, needed []Permission) error {
	all := errlist.Split(err)
	others := lists.Filter(all, func(err error) bool { return !apierr.IsAccessDenial(err) && !errors.As(err, new(*missingError)) })
	if len(others) == len(all) {
		return err
	}
	if missing := r.Check(ctx, needed); missing != nil {
		return errors.Join(append(others, missing)...)
	}
	return err
}

func (r Reviewer) denies(ctx context.Context, p Permission) bool {
	review := authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: p.verb, Group: p.group, Resource: p.plural, Namespace: p.namespace, Name: p.name},
	}}
	review.SetGroupVersionKind(accessReviews.GroupVersionKind)
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&review)
	// A review stores nothing. The flag says so to whoever reads the audit log.
	answer, err := r.Client.Create(ctx, accessReviews, &unstructured.Unstructured{Object: content}, cluster.WriteOptions{Manager: ownership.FieldManager, DryRun: true})
	if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(answer.Object.Object, &review) != nil {
		return false
	}
	// An authorizer that could not answer has denied nothing.
	return review.Status.Denied || !review.Status.Allowed && review.Status.EvaluationError == ""
}

// missingError lists what the user may not do.
type missingError []Permission

func (e *missingError) Error() string {
	verbs := map[string][]string{}
	for _, p := range *e {
		where := "the cluster"
		if p.namespace != "" && p.plural != discovery.Namespaces.Plural {
			where = "namespace " + p.namespace
		}
		target := schema.GroupResource{Group: p.group, Resource: p.plural}.String() + " in " + where
		verbs[target] = append(verbs[target], p.verb)
	}
	var message strings.Builder
	message.WriteString("forbidden, so nothing was written; ask for the RBAC permissions to:")
	for _, target := range slices.Sorted(maps.Keys(verbs)) {
		fmt.Fprintf(&message, "\n  %s %s", strings.Join(slices.Compact(slices.Sorted(slices.Values(verbs[target]))), ", "), target)
	}
	return message.String()
}
