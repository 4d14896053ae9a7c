package diff

import (
	"cmp"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Fields holds the scalars of an object by their paths. A list item is known by
// its name if it has one, so it keeps its path when others are put before it.
type Fields map[string]string

// FieldsOf returns two forms of an object with no more than [Objects] shows of
// them. Either may be nil.
func FieldsOf(before, after *unstructured.Unstructured) (from, to Fields) {
	shownBefore, shownAfter := shown(before, after)
	from, to = Fields{}, Fields{}
	from.add("", shownBefore)
	to.add("", shownAfter)
	return from, to
}

func (f Fields) add(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			f.add(path+"/"+strconv.Quote(key), inner)
		}
		if len(value) == 0 && path != "" {
			f[path] = "{}"
		}
	case []any:
		taken := map[string]bool{}
		for i, item := range value {
			named, _ := item.(map[string]any)
			name, _ := named["name"].(string)
			if taken[name] {
				name = ""
			}
			taken[name] = true
			f.add(path+"/"+cmp.Or(name, "#"+strconv.Itoa(i)), item)
		}
	default:
		f[path] = fmt.Sprintf("%#v", value)
	}
}

// Masked returns an object as [Objects] shows one that is created.
func Masked(obj *unstructured.Unstructured) map[string]any {
	_, masked := shown(nil, obj)
	return masked
}
