package inquiry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/compare"
	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/gate"
	"berth.dev/berth/object"
)

// mostByName is how many Secrets or CRDs are read one by one. A list of either may be very large.
const mostByName = 20

// file is an object of the files.
type file struct {
	object.Object

	policy annotations.Policy
	byName bool
	// member is set once the cluster serves the object's kind.
	member *member
}

func (q *inquiry) readFiles() error {
	if q.set.Files == nil {
		return nil
	}
	instance, err := desired.Clean(*q.set.Files)
	if errors.Is(err, result.ErrEmpty) {
		return errors.New("the files hold no objects")
	} else if err != nil {
		return err
	}
	var errs []error
	count := map[schema.GroupKind]int{}
	for _, obj := range instance.Objects {
		kind := obj.GroupVersionKind()
		// A custom group has a dot, and its CRD may arrive with the files.
		if !q.config.Gate.APIs.Serves(kind) && !strings.Contains(kind.Group, ".") {
			errs = append(errs, desired.UnknownKind(obj, q.config.Gate.APIs, nil))
		}
		policy, err := annotations.Parse(obj)
		// A hook need not exist before or after its run.
		if errs = append(errs, err); !policy.Hook.Is && !policy.Skip {
			q.files = append(q.files, &file{Object: obj, policy: policy})
			count[kind.GroupKind()]++
		}
	}
	for _, f := range q.files {
		kind := f.GroupVersionKind().GroupKind()
		f.byName = (kind == kinds.Secret || kind == kinds.CRD) && count[kind] <= mostByName
	}
	if len(q.files) == 0 {
		errs = append(errs, errors.New("the files hold only hooks and objects that are never applied, so there is nothing to wait for"))
	}
	return errors.Join(errs...)
}

func (q *inquiry) memberOfFile(f *file) *member {
	if f.member != nil {
		return f.member
	}
	resource, served := q.config.Gate.APIs.Exact(f.GroupVersionKind())
	ref := object.RefOf(f.Unstructured)
	if ref.Namespace = cmp.Or(ref.Namespace, q.set.Namespace); served && !resource.Namespaced {
		ref.Namespace = ""
	}
	var m *member
	switch {
	case ref.Name == "" || compare.HasVariable(ref.Name) || compare.HasVariable(ref.Namespace):
		ref.Name = cmp.Or(ref.Name, f.GetGenerateName())
		m = decided(ref, f.GetAPIVersion(), health.Unverified, "NameUnknown", "its name or namespace is filled in when it is applied, so it cannot be found")
	case !served:
		m = decided(ref, f.GetAPIVersion(), health.Pending, gate.ReasonNotThere, outcome.FirstLine(desired.UnknownKind(f.Object, q.config.Gate.APIs, nil)))
	default:
		m = q.comparedMember(f, resource, ref)
		f.member = m
	}
	m.row.Desired = f.Object
	return m
}

func (q *inquiry) comparedMember(f *file, resource discovery.Resource, ref object.Ref) *member {
	query := cluster.Query{Resource: resource, Namespace: ref.Namespace}
	if f.byName {
		query.Fields = cluster.NameIs(ref.Name)
	}
	m := newMember(resource, ref.Namespace, ref.Name, q.config.Gate.Poller.Stream(query))
	m.target.Awaited, m.target.Desired = true, f.Unstructured
	if !f.policy.CreateOnly {
		m.target.Compare = compare.New(f.Unstructured, f.policy.Ignored...).Verdict
	}
	if f.policy.NoWait {
		m.target.NoWait = "an annotation turns waiting off"
	}
	if _, expires, _ := unstructured.NestedFieldNoCopy(f.Object.Object, "spec", "ttlSecondsAfterFinished"); expires && ref.GroupKind() == kinds.Job {
		m.target.MayExpire = true
	}
	return m
}

// rediscover looks for the kinds of the files that the cluster did not serve. A failure is left to the next try.
func (q *inquiry) rediscover(ctx context.Context) {
	config := &q.config.Gate
	if slices.ContainsFunc(q.files, func(f *file) bool { return !config.APIs.Serves(f.GroupVersionKind()) }) {
		if apis, err := config.Client.Rediscover(ctx, config.APIs); err == nil {
			config.APIs = apis
		}
	}
}
