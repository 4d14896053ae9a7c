package custom

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// fields is a JSON object. A field of the wrong type reads as absent.
type fields map[string]any

func (f fields) child(name string) fields {
	child, _ := f[name].(map[string]any)
	return child
}

// names returns the field names in order, so that equal objects read equally.
func (f fields) names() []string { return slices.Sorted(maps.Keys(f)) }

// text returns the first of the named fields that holds a scalar.
func (f fields) text(names ...string) string {
	for _, name := range names {
		if text := scalar(f[name]); text != "" {
			return text
		}
	}
	return ""
}

// count returns the first of the named fields that holds a whole number.
func (f fields) count(names ...string) (int64, bool) {
	for _, name := range names {
		if n, ok := number(f[name]); ok {
			return n, true
		}
	}
	return 0, false
}

// at returns the values at a dotted path, going into every item of a list.
func (f fields) at(path string) []any {
	name, rest, deeper := strings.Cut(path, ".")
	if value, ok := f[path]; ok { // The key of an annotation holds dots itself.
		return []any{value}
	}
	if !deeper {
		return nil
	}
	var values []any
	for _, child := range objects(f[name]) {
		values = append(values, child.at(rest)...)
	}
	return values
}

// objects returns value if it is an object, or the objects in it if a list.
func objects(value any) []fields {
	switch value := value.(type) {
	case map[string]any:
		return []fields{value}
	case []any:
		items := make([]fields, 0, len(value))
		for _, item := range value {
			if item, ok := item.(map[string]any); ok {
				items = append(items, item)
			}
		}
		return items
	}
	return nil
}

func scalar(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case bool:
		return strconv.FormatBool(value)
	}
	if n, ok := number(value); ok {
		return strconv.FormatInt(n, 10)
	}
	return ""
}

// number reads a whole number, also from a string: Argo Rollouts, for one,
// writes its observed generation so.
func number(value any) (int64, bool) {
	switch value := value.(type) {
	case int64:
		return value, true
	case int:
		return int64(value), true
	case float64:
		return int64(value), value == math.Trunc(value) && math.Abs(value) < math.MaxInt64
	case string:
		n, err := strconv.ParseInt(value, 10, 64)
		return n, err == nil
	}
	return 0, false
}

// blank reports whether value holds nothing but zero values, as a status does
// that was defaulted or serialised before any controller saw the object.
func blank(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, item := range value {
			if !blank(item) {
				return false
			}
		}
		return true
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return !blank(item) })
	}
	text := scalar(value)
	return text == "" || text == "0" || text == "false"
}

// equivalent compares two values as a Go controller would, to which an absent field is a zero one.
func equivalent(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		other, _ := b.(map[string]any)
		differs := func(name string) bool { return !equivalent(a[name], other[name]) }
		return !slices.ContainsFunc(slices.Concat(fields(a).names(), fields(other).names()), differs)
	case []any:
		other, _ := b.([]any)
		return slices.EqualFunc(a, other, equivalent)
	}
	return blank(a) && blank(b) || fmt.Sprint(a) == fmt.Sprint(b)
}
