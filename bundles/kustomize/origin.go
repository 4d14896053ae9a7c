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
type sources map[sourceName][]object.Object

type sourceName struct {
	kind schema.GroupKind
	name string
}

func (s sources) add(obj object.Object) {
	key := sourceName{obj.GroupVersionKind().GroupKind(), obj.GetName()}
	s[key] = append(s[key], obj)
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

// within returns the sources with the longest name inside that of built, since
// transformers only add prefixes and suffixes.
func (s sources) within(built *unstructured.Unstructured) []object.Object {
	var found []object.Object
	kind, name := built.GroupVersionKind().GroupKind(), built.GetName()
	for length := len(name); length >= 0 && found == nil; length-- {
		for start := 0; start+length <= len(name); start++ {
			written := name[start : start+length]
			if named := s[sourceName{kind, written}]; named != nil && strings.Index(name, written) == start {
				found = append(found, named...)
			}
		}
	}
	return found
}

// place gives built the origin of its source, if only one can be that.
func (s sources) place(built *unstructured.Unstructured, fallback object.Origin) object.Object {
	best := s.within(built)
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
