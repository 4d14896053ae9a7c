package chart

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"berth.dev/berth/bundles/chart/internal/draw"
	"berth.dev/berth/internal/redact"
	"berth.dev/berth/object"
)

// answers asks the cluster each query once.
type answers struct {
	cluster Cluster
	asked   sync.Map
}

func (a *answers) get(ctx context.Context, query Query) (map[string]any, error) {
	ask, _ := a.asked.LoadOrStore(query, sync.OnceValues(func() (map[string]any, error) { return a.cluster.Lookup(ctx, query) }))
	return ask.(func() (map[string]any, error))()
}

// prefetch asks at once what templates would ask one after the other. An error
// matters only if a template repeats the query.
func (a *answers) prefetch(ctx context.Context, lookups []lookup) {
	var requests errgroup.Group
	requests.SetLimit(parallelRequests)
	for _, l := range lookups {
		requests.Go(func() error {
			_, err := a.get(ctx, l.Query)
			return err
		})
	}
	_ = requests.Wait()
}

// lookup is a query that a render made.
type lookup struct {
	Query
	// Own holds the instance's own objects that were in the answer.
	Own []unstructured.Unstructured `json:"own,omitempty"`
}

// member is one of the instance's objects.
type member struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Data holds a digest of each value of a Secret or ConfigMap.
	Data map[string]string `json:"data,omitempty"`
}

func memberOf(obj *unstructured.Unstructured, namespace string) member {
	m := member{Kind: obj.GetKind(), Namespace: cmp.Or(obj.GetNamespace(), namespace), Name: obj.GetName(), Data: map[string]string{}}
	// A hook is not written at every apply, so it may well differ from the live object.
	if obj.GetAnnotations()[draw.HookAnnotation] != "" {
		return m
	}
	data := redact.ByKey(obj)
	if m.Kind == "ConfigMap" {
		data, _, _ = unstructured.NestedStringMap(obj.Object, "data")
	} else if m.Kind != "Secret" {
		return m
	}
	for key, value := range data {
		m.Data[key] = draw.Digest(value)
	}
	return m
}

func (m member) is(live *unstructured.Unstructured) bool {
	return m.Kind == live.GetKind() && m.Name == live.GetName() && (live.GetNamespace() == "" || m.Namespace == live.GetNamespace())
}

// editedIn reports whether live has another value for one of the member's keys.
func (m member) editedIn(live *unstructured.Unstructured) bool {
	for key, digest := range memberOf(live, "").Data {
		if written, ok := m.Data[key]; ok && written != digest {
			return true
		}
	}
	return false
}

// view answers the lookups of templates. With a state to repeat, it shows the
// instance's own objects as they were before that render: what the instance
// wrote since is no change of its input.
type view struct {
	answers *answers
	repeat  *state
	// shown holds the objects that each query was answered with.
	shown map[Query][]unstructured.Unstructured
	// edited is set when an object that was hidden holds values of someone
	// else's, which a chart looks up in order to keep.
	edited bool
}

func (v *view) lookup(ctx context.Context, query Query) (map[string]any, error) {
	answer, err := v.answers.get(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", strings.Join(strings.Fields(query.Kind+" "+query.Namespace+" "+query.Name), " "), err)
	}
	items := itemsOf(query, answer)
	if v.repeat != nil {
		items = v.asBefore(query, items)
	}
	v.shown[query] = items

	// Templates can change what they are given.
	copies := make([]any, len(items))
	for i, item := range items {
		copies[i] = runtime.DeepCopyJSON(item.Object)
	}
	switch {
	case query.Name == "" && answer != nil:
		return map[string]any{"apiVersion": query.APIVersion, "kind": query.Kind + "List", "metadata": map[string]any{}, "items": copies}, nil
	case query.Name != "" && len(items) > 0:
		return copies[0].(map[string]any), nil
	}
	return map[string]any{}, nil
}

func itemsOf(query Query, answer map[string]any) []unstructured.Unstructured {
	found, _ := answer["items"].([]any)
	if query.Name != "" && len(answer) > 0 {
		found = []any{answer}
	}
	var items []unstructured.Unstructured
	for _, item := range found {
		if fields, ok := item.(map[string]any); ok {
			// The API server leaves the kind out of the items of a list.
			fields = maps.Clone(fields)
			fields["apiVersion"], fields["kind"] = query.APIVersion, query.Kind
			items = append(items, unstructured.Unstructured{Object: fields})
		}
	}
	return items
}

func (v *view) asBefore(query Query, live []unstructured.Unstructured) []unstructured.Unstructured {
	var items []unstructured.Unstructured
	if i := slices.IndexFunc(v.repeat.Lookups, func(l lookup) bool { return l.Query == query }); i >= 0 {
		items = slices.Clone(v.repeat.Lookups[i].Own)
	}
	for _, item := range live {
		if i := slices.IndexFunc(v.repeat.Members, func(m member) bool { return m.is(&item) }); i < 0 {
			items = append(items, item)
		} else if v.repeat.Members[i].editedIn(&item) {
			v.edited = true
		}
	}
	slices.SortStableFunc(items, func(a, b unstructured.Unstructured) int {
		return cmp.Compare(a.GetNamespace()+"/"+a.GetName(), b.GetNamespace()+"/"+b.GetName())
	})
	return items
}

// record returns what repeating the view's answers takes. Former members that
// were in an answer stay members, since the apply is about to prune them.
func (v *view) record(objects []object.Object, namespace string, former []member) (lookups []lookup, members []member) {
	kinds := map[string]bool{}
	for query := range v.shown {
		kinds[query.Kind] = true
	}
	for _, obj := range objects {
		if kinds[obj.GetKind()] {
			members = append(members, memberOf(obj.Unstructured, namespace))
		}
	}
	for _, query := range slices.SortedFunc(maps.Keys(v.shown), func(a, b Query) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }) {
		l := lookup{Query: query}
		for _, item := range v.shown[query] {
			is := func(m member) bool { return m.is(&item) }
			if !slices.ContainsFunc(members, is) {
				if !slices.ContainsFunc(former, is) {
					continue
				}
				members = append(members, member{Kind: item.GetKind(), Namespace: item.GetNamespace(), Name: item.GetName()})
			}
			kept := item.DeepCopy()
			kept.SetManagedFields(nil)
			l.Own = append(l.Own, *kept)
		}
		lookups = append(lookups, l)
	}
	return lookups, members
}

// secretValues returns the values of the Secrets that templates have seen.
func (v *view) secretValues() []string {
	var values []string
	for _, items := range v.shown {
		for _, item := range items {
			values = append(values, redact.Values(&item)...)
		}
	}
	return values
}
