package desired

import (
	"strings"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/object"
)

// VisitNamedRefs follows the convention of custom resources: a field of the spec
// that ends in Ref or Refs holds the name, and perhaps the kind, of another object.
func (o *Object) VisitNamedRefs(visit func(field string, ref object.Ref)) {
	if kinds.IsCustom(o.Kind()) {
		visitNamedRefs(o.Object.Object["spec"], visit)
	}
}

func visitNamedRefs(value any, visit func(field string, ref object.Ref)) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			visitNamedRefs(element, visit)
		}
	case map[string]any:
		for key, child := range value {
			if strings.HasSuffix(strings.TrimSuffix(key, "s"), "Ref") {
				for _, ref := range namedRefs(child) {
					visit(key, ref)
				}
			}
			visitNamedRefs(child, visit)
		}
	}
}

func namedRefs(value any) []object.Ref {
	elements, isList := value.([]any)
	if !isList {
		elements = []any{value}
	}
	return lists.Map(elements, func(element any) (ref object.Ref) {
		fields, _ := element.(map[string]any)
		ref.Kind, _ = fields["kind"].(string)
		ref.Namespace, _ = fields["namespace"].(string)
		ref.Name, _ = fields["name"].(string)
		return ref
	})
}
