package kustomize

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/types"

	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/object"
)

// sources are the objects as they were written, before any transformer.
// kustomize's own origin annotations would be exact, but patches and
// replacements can see them, so turning them on can change the result.
type sources map[schema.GroupKind][]object.Object

func (s sources) add(obj object.Object) {
	kind := obj.GroupVersionKind().GroupKind()
	// A base that several overlays share is read once for each.
	if !slices.ContainsFunc(s[kind], func(known object.Object) bool {
		return known.Origin == obj.Origin && known.GetName() == obj.GetName()
	}) {
		s[kind] = append(s[kind], obj)
	}
}

func (s sources) addGenerated(kind string, generator types.GeneratorArgs, file string) {
	if behavior := types.NewGenerationBehavior(generator.Behavior); behavior == types.BehaviorMerge || behavior == types.BehaviorReplace {
		return
	}
	generated := &unstructured.Unstructured{}
	generated.SetGroupVersionKind(schema.GroupVersionKind{Version: "v1", Kind: kind})
	generated.SetName(generator.Name)
	generated.SetNamespace(generator.Namespace)
	s.add(object.Object{Unstructured: generated, Origin: object.Origin{File: file}})
}

// place gives built the origin of the one source with the longest name inside
// its own, since transformers only add prefixes and suffixes.
func (s sources) place(built *unstructured.Unstructured, fallback object.Origin) object.Object {
	var best []object.Object
	name, longest := built.GetName(), 0
	for _, source := range s[built.GroupVersionKind().GroupKind()] {
		if written := source.GetName(); len(written) >= longest && strings.Contains(name, written) {
			if len(written) > longest {
				best, longest = nil, len(written)
			}
			best = append(best, source)
		}
	}
	if len(best) > 1 {
		best = slices.DeleteFunc(best, func(source object.Object) bool { return source.GetNamespace() != built.GetNamespace() })
	}
	if len(best) != 1 {
		return object.Object{Unstructured: built, Origin: fallback}
	}
	source := best[0]
	return object.Object{Unstructured: built, Origin: source.Origin, LineOf: func(path ...string) int {
		// A field that a patch has set or moved is not at this path in the source.
		written, _ := fieldset.Path(path).Get(source.Object)
		if result, _ := fieldset.Path(path).Get(built.Object); !reflect.DeepEqual(written, result) {
			return source.Origin.Line
		}
		return source.OriginOf(path...).Line
	}}
}
