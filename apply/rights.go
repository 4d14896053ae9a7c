package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/lint/mistakes"
	"berth.dev/berth/inventory"
)

var accessReviews = cluster.Resource{
	GroupVersionKind: schema.GroupVersionKind{Group: "authorization.k8s.io", Version: "v1", Kind: "SelfSubjectAccessReview"},
	Plural:           "selfsubjectaccessreviews",
}

// right is one verb on one object.
type right struct{ verb, group, plural, namespace, name string }

func (it *item) right(verb string) right {
	r := right{verb: verb, group: it.ref.Group, plural: it.resource.Plural, namespace: it.ref.Namespace, name: it.ref.Name}
	if it.ref.GroupKind() == namespaceKind {
		// The server authorizes a request for a Namespace within that namespace.
		r.namespace = it.ref.Name
	}
	return r
}

func (j *job) recordRights(verbs ...string) []right {
	rights := make([]right, len(verbs))
	for i, verb := range verbs {
		rights[i] = right{verb: verb, plural: cluster.Secrets.Plural, namespace: j.namespace, name: inventory.SecretName(j.name)}
		if verb == "create" {
			// The request that creates an object has no name in its path.
			rights[i].name = ""
		}
	}
	return rights
}

func removalRights(items []*item) []right {
	var rights []right
	for _, it := range items {
		h := it.policy.hook
		if it.releases {
			rights = append(rights, it.right("patch"))
		}
		if it.awaitsRemoval() || it.action == Recreated || it.action.Changes() && (h.deleteOnSuccess || h.deleteOnFailure) {
			rights = append(rights, it.right("delete"))
		}
	}
	return rights
}

// untriedRights are those that the run needs and that no dry run puts to the test.
// Rights in a namespace that the run creates are left out: on some platforms
// they come with it.
func (d *deploy) untriedRights() []right {
	if d.opts.DryRun {
		return nil
	}
	rights := removalRights(slices.Concat(d.items, d.stale))
	for _, it := range filter(d.stale, func(it *item) bool { return it.unclaimed }) {
		rights = append(rights, it.right("patch"))
	}
	for _, ref := range d.formerRecords {
		resource, _ := d.catalog.Any(ref.GroupKind(), "v1")
		rights = append(rights, right{verb: "delete", plural: resource.Plural, namespace: ref.Namespace, name: ref.Name})
	}
	if len(rights) > 0 || d.changesObjects() {
		rights = append(rights, d.recordRights("create", "update")...)
	}
	return filter(rights, func(r right) bool { return !d.newNamespaces[r.namespace] })
}

// allRights are what the run needs in all, for an error that names everything at once.
func (d *deploy) allRights() []right {
	rights := append(d.untriedRights(), d.recordRights("get")...)
	for _, it := range d.items {
		if it.live == nil {
			rights = append(rights, it.right("get"), it.right("create"))
		}
		if it.action != Unchanged {
			rights = append(rights, it.right("patch"))
		}
	}
	if !d.opts.DryRun && !d.newNamespaces[d.namespace] {
		rights = append(rights, d.recordRights("create", "update")...)
	}
	return rights
}

// withMissingRights replaces the denials in err, which come one for each object,
// with one list of all that the user lacks.
func (d *deploy) withMissingRights(ctx context.Context, err error) error {
	all := mistakes.Split(err)
	others := filter(all, func(err error) bool { return !isAccessDenial(err) && !errors.As(err, new(*rightsError)) })
	if len(others) == len(all) || d.items == nil {
		return err
	}
	if missing := d.checkRights(ctx, d.allRights()); missing != nil {
		return errors.Join(append(others, missing)...)
	}
	return err
}

// checkRights asks the server, once for each verb, kind and namespace. If it
// cannot be asked, the writes themselves will tell.
func (j *job) checkRights(ctx context.Context, rights []right) error {
	names := map[right][]string{}
	for _, r := range rights {
		name := r.name
		r.name = ""
		names[r] = append(names[r], name)
	}
	var (
		mu      sync.Mutex
		missing rightsError
	)
	_ = each(slices.Collect(maps.Keys(names)), func(r right) error {
		// A role may grant the verb on the very names that are needed.
		denied := j.denies(ctx, r) && slices.ContainsFunc(names[r], func(name string) bool {
			named := r
			named.name = name
			return j.denies(ctx, named)
		})
		mu.Lock()
		defer mu.Unlock()
		if denied {
			missing.rights = append(missing.rights, r)
		}
		return nil
	})
	if len(missing.rights) == 0 {
		return nil
	}
	return &missing
}

func (j *job) denies(ctx context.Context, r right) bool {
	review := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"resourceAttributes": map[string]any{
		"verb": r.verb, "group": r.group, "resource": r.plural, "namespace": r.namespace, "name": r.name,
	}}}}
	review.SetGroupVersionKind(accessReviews.GroupVersionKind)
	// A review stores nothing. The flag says so to whoever reads the audit log.
	answer, err := j.client.Create(ctx, accessReviews, review, cluster.WriteOptions{Manager: fieldManager, DryRun: true})
	if err != nil {
		return false
	}
	allowed, _, _ := unstructured.NestedBool(answer.Object.Object, "status", "allowed")
	denied, _, _ := unstructured.NestedBool(answer.Object.Object, "status", "denied")
	// An authorizer that could not answer has denied nothing.
	return denied || !allowed && text(answer.Object, "status", "evaluationError") == ""
}

// rightsError lists what the user may not do.
type rightsError struct{ rights []right }

func (e *rightsError) Error() string {
	verbs := map[string][]string{}
	for _, r := range e.rights {
		where := "the cluster"
		if r.namespace != "" {
			where = "namespace " + r.namespace
		}
		target := schema.GroupResource{Group: r.group, Resource: r.plural}.String() + " in " + where
		verbs[target] = append(verbs[target], r.verb)
	}
	var message strings.Builder
	message.WriteString("forbidden, so nothing was written; ask for the rights to:")
	for _, target := range slices.Sorted(maps.Keys(verbs)) {
		fmt.Fprintf(&message, "\n  %s %s", strings.Join(slices.Sorted(slices.Values(verbs[target])), ", "), target)
	}
	return message.String()
}
