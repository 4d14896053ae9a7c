package prune

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/object"
)

// Referrers names, for each object that an input refers to, one that does.
type Referrers map[object.Ref]string

// anyGroup stands in where a custom resource names only a kind.
const anyGroup = "*"

// Add notes what objects refer to.
func (r Referrers) Add(objs []*desired.Object) {
	for _, o := range objs {
		name := o.Ref.Kind + "/" + o.Ref.Name
		for _, reference := range object.References(o.Unstructured) {
			// An HPA acts on its target and a binding on its subjects: neither needs them.
			if o.Kind() != kinds.HPA && (o.Ref.Group != kinds.RBACGroup || reference.Group == kinds.RBACGroup) {
				r[reference.Ref] = name
			}
		}
		o.VisitNamedRefs(func(field string, ref object.Ref) {
			for _, kind := range []schema.GroupKind{kinds.Secret, kinds.ConfigMap, kinds.ServiceAccount} {
				if ref.Kind == "" && strings.Contains(strings.ToLower(field), strings.ToLower(kind.Kind)) {
					ref.Kind = kind.Kind
				}
			}
			ref.Group, ref.Namespace = anyGroup, cmp.Or(ref.Namespace, o.Ref.Namespace)
			r[ref] = name
		})
	}
}

func (r Referrers) of(ref object.Ref) string {
	return cmp.Or(r[ref], r[object.Ref{Group: anyGroup, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}])
}
