package desired

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	meta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"

	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lint"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// maxNamePrefix leaves room for five more characters in a name that must fit a label.
const maxNamePrefix = 58

// Scope says where the scope of each kind comes from.
type Scope struct {
	// APIs is nil with no cluster. A custom kind then counts as namespaced.
	APIs *discovery.APIs
	// Postpones, if set, says that a kind which is not served is no error yet.
	Postpones func(schema.GroupVersionKind) bool
}

// Resolver resolves the objects of one instance.
type Resolver struct {
	scope   Scope
	owner   ownership.Instance
	defined map[schema.GroupVersionKind]discovery.Resource
	// preHooks holds the runs that each named Job or Pod is a pre hook of.
	preHooks  map[object.Ref]annotations.Events
	parse     func(object.Object) (annotations.Policy, error)
	chartCRDs []string
}

// NewResolver returns a resolver, which is safe for concurrent use.
func NewResolver(instance object.Instance, scope Scope) *Resolver {
	parse := annotations.Parse
	if instance.Source.Kind == object.Chart {
		parse = annotations.ParseRendered
	}
	return &Resolver{
		scope: scope, owner: ownership.Instance{Name: instance.Name, Namespace: instance.Namespace},
		defined: kinds.Defined(instance.Objects), preHooks: preHooks(instance.Objects, parse), parse: parse, chartCRDs: instance.ChartCRDs,
	}
}

// locate gives an object its policy and, if its kind is known, its resource and scope.
func (r *Resolver) locate(obj object.Object) (*Object, bool, error) {
	policy, err := r.parse(obj)
	resource, known := r.resourceOf(obj.GroupVersionKind())
	o := &Object{Object: obj, Ref: object.RefOf(obj.Unstructured), Resource: resource, Policy: policy}
	if known {
		o.Ref.Namespace = r.namespaceOf(o)
	}
	if o.ChartCRD = o.Kind() == kinds.CRD && slices.Contains(r.chartCRDs, o.Ref.Name); o.ChartCRD {
		// Helm reads no hooks in that directory.
		o.Policy.Hook = annotations.Hook{}
	}
	return o, known, err
}

// Resolve returns the one or, for some hooks, two objects that obj stands for.
func (r *Resolver) Resolve(obj object.Object) ([]*Object, error) {
	o, known, err := r.locate(obj)
	switch policy := o.Policy; {
	case policy.Skip:
		o.SkipReason = "its annotations say not to apply it"
	case policy.Hook.Is && !policy.Hook.Runs():
		o.SkipReason = "a test, delete or failure hook, which no apply runs"
	case known:
		resolved := splitHook(o, r.preHooks[object.RefOf(obj.Unstructured)])
		for _, o := range resolved {
			err = errors.Join(err, r.complete(o))
		}
		return resolved, err
	case r.scope.Postpones == nil || !r.scope.Postpones(obj.GroupVersionKind()):
		return nil, errors.Join(err, UnknownKind(obj, r.scope.APIs, r.defined))
	}
	return []*Object{o}, err
}

func (r *Resolver) resourceOf(kind schema.GroupVersionKind) (discovery.Resource, bool) {
	if r.scope.APIs != nil {
		if resource, served := r.scope.APIs.Exact(kind); served {
			return resource, true
		}
	}
	if resource, defined := r.defined[kind]; defined {
		return resource, true
	}
	if r.scope.APIs != nil {
		return discovery.Resource{GroupVersionKind: kind}, false
	}
	clusterScoped, _ := lint.ClusterScoped(kind.GroupKind())
	guessed, _ := meta.UnsafeGuessKindToResource(kind)
	return discovery.Resource{GroupVersionKind: kind, Plural: guessed.Resource, Namespaced: !clusterScoped}, true
}

// UnknownKind explains that neither the cluster nor the input serves an object's kind.
func UnknownKind(obj object.Object, apis *discovery.APIs, defined map[schema.GroupVersionKind]discovery.Resource) error {
	if kind := obj.GroupVersionKind(); apis.Unavailable(kind.Group) {
		return obj.Errorf("%w", apis.NotServed(kind))
	}
	return lint.UnknownKind(obj, slices.AppendSeq(apis.Kinds(), maps.Keys(defined)))
}

func (r *Resolver) namespaceOf(o *Object) string {
	if !o.Resource.Namespaced {
		return ""
	}
	return cmp.Or(o.GetNamespace(), r.owner.Namespace)
}

// complete gives an object its namespace, labels, hash and name.
func (r *Resolver) complete(o *Object) (err error) {
	o.Unstructured = Editable(o.Unstructured)
	o.SetNamespace(o.Ref.Namespace)
	o.SetLabels(r.owner.Labels(o.GetLabels()))
	stampNonce(o.Unstructured)
	if o.Hash, err = hash(o.Unstructured); err != nil {
		return o.Errorf("%w", err)
	}
	if o.Generated = o.GetName() == ""; o.Generated {
		// berth makes up the name itself, to record it before the object exists.
		prefix := o.GetGenerateName()
		o.SetName(prefix[:min(len(prefix), maxNamePrefix)] + rand.String(5))
	}
	o.Ref = object.RefOf(o.Unstructured)
	if o.Ref == (object.Ref{Kind: kinds.Secret.Kind, Namespace: r.owner.Namespace, Name: inventory.SecretName(r.owner.Name)}) {
		return o.Errorf("that name is taken by the inventory of the instance; rename the Secret")
	}
	return nil
}

// stampNonce fills in the annotation by which kapp's users force a change on every run.
func stampNonce(obj *unstructured.Unstructured) {
	const key = "kapp.k14s.io/nonce"
	if _, ok := (fieldset.Path{"metadata", "annotations", key}).Get(obj.Object); ok {
		all := obj.GetAnnotations()
		all[key] = strconv.FormatInt(time.Now().UnixNano(), 10)
		obj.SetAnnotations(all)
	}
}
