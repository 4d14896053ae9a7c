package draw

import (
	"encoding/base64"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"berth.dev/berth/object"
)

// HookAnnotation marks an object as one of Helm's hooks.
const HookAnnotation = "helm.sh/hook"

// field is a scalar in an object.
type field struct {
	// object is the index of the object, and path leads from there to the value.
	object int
	path   []any
	value  any
	hook   bool
	// text is the value with any layers of base64 taken off, outermost first.
	text []string
}

// fields holds the scalars of all objects by place. A place begins with the
// object's kind and stays the same when its neighbors come and go.
type fields map[string]field

// positions names each object without its name: by kind, file and count.
func positions(objects []object.Object) []string {
	names, counts := make([]string, len(objects)), map[string]int{}
	for i, obj := range objects {
		// What comes before the templates directory depends on where the chart is.
		file := filepath.ToSlash(obj.Origin.File)
		file = file[max(0, strings.LastIndex(file, "templates/")):]
		prefix := fmt.Sprintf("%s %s%s", obj.GetKind(), file, obj.GetAnnotations()[HookAnnotation])
		names[i] = fmt.Sprintf("%s#%d", prefix, counts[prefix])
		counts[prefix]++
	}
	return names
}

// identities names each object by kind and name, or by position if it is among
// unnamed. The namespace counts only where names repeat, since a chart may begin
// to spell out the release's own.
func identities(objects []object.Object, unnamed []string) []string {
	ids, counts := positions(objects), map[string]int{}
	for i, obj := range objects {
		if !slices.Contains(unnamed, ids[i]) && obj.GetName() != "" {
			ids[i] = obj.GetKind() + " " + obj.GetName()
		}
		counts[ids[i]]++
	}
	for i, obj := range objects {
		if counts[ids[i]] > 1 {
			ids[i] += " " + obj.GetNamespace() + obj.GetAnnotations()[HookAnnotation]
		}
	}
	return ids
}

func fieldsOf(objects []object.Object, unnamed []string) fields {
	all, hooks := fields{}, make([]bool, len(objects))
	for i, id := range identities(objects, unnamed) {
		hooks[i] = objects[i].GetAnnotations()[HookAnnotation] != ""
		for key, value := range objects[i].Object {
			switch kind := objects[i].GetKind(); {
			case kind == "CustomResourceDefinition" && key == "spec":
				// The schemas are large, and nothing in them is drawn.
				spec, _ := value.(map[string]any)
				all.add(id+" .spec.conversion", i, []any{key, "conversion"}, spec["conversion"])
			case kind == "Secret" && key == "stringData":
				all.add(id+" .data", i, []any{key}, value)
			default:
				all.add(id+" ."+key, i, []any{key}, value)
			}
		}
	}
	for place, f := range all {
		if hooks[f.object] {
			f.hook = true
			all[place] = f
		}
	}
	return all
}

func (f fields) add(place string, index int, path []any, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, item := range value {
			f.add(place+"."+key, index, append(slices.Clip(path), key), item)
		}
	case []any:
		taken := map[string]bool{}
		for i, item := range value {
			entry, _ := item.(map[string]any)
			name, _ := entry["name"].(string)
			if name == "" || taken[name] {
				name = strconv.Itoa(i)
			}
			taken[name] = true
			f.add(place+"["+name+"]", index, append(slices.Clip(path), i), item)
		}
	default:
		f[place] = field{object: index, path: path, value: value, text: layers(fmt.Sprint(value))}
	}
}

func layers(text string) []string {
	all := []string{text}
	for text != "" {
		decoded, err := base64.StdEncoding.DecodeString(text)
		if err != nil || !utf8.Valid(decoded) {
			break
		}
		text = string(decoded)
		all = append(all, text)
	}
	return all
}

// differing returns the places of f that other lacks or has another value at.
func (f fields) differing(other fields) []string {
	var places []string
	for _, place := range f.places() {
		if f[place].value != other[place].value {
			places = append(places, place)
		}
	}
	return places
}

func (f fields) places() []string { return slices.Sorted(maps.Keys(f)) }

// spelling is a form in which templates commonly print a value.
type spelling struct {
	text    string
	encoded bool
}

func spellings(value string) []spelling {
	if value == "" {
		return nil
	}
	return []spelling{
		{text: value}, {text: strings.ToLower(value)}, {text: strings.ToUpper(value)},
		{text: base64.StdEncoding.EncodeToString([]byte(value)), encoded: true},
	}
}

// find returns the first of the spellings that the field holds, and the layer
// that holds it. Inner layers come first.
func (f field) find(wanted []spelling) (layer int, found spelling, ok bool) {
	for layer, text := range slices.Backward(f.text) {
		for _, s := range wanted {
			if strings.Contains(text, s.text) {
				return layer, s, true
			}
		}
	}
	return 0, spelling{}, false
}
