package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/internal/userfile"
	"berth.dev/berth/object"
)

const kustomizeGroup = "kustomize.config.k8s.io"

// objectFields are the top-level fields by which an object is known.
var objectFields = []string{"apiVersion", "kind", "metadata"}

// addDocument adds doc as an object, or the items of a List.
func (c *collector) addDocument(file string, doc document) {
	obj := object.Object{Origin: object.Origin{File: file, Line: doc.line}, LineOf: doc.lineOf}
	fields, ok := doc.value.(map[string]any)
	if !ok {
		c.fail(obj.Origin, notAnObject(doc.value))
		return
	}
	obj.Unstructured = &unstructured.Unstructured{Object: fields}
	if path, err := checkIdentity(obj); err != nil {
		origin := obj.Origin
		if path != nil {
			origin = obj.OriginOf(path...)
		}
		c.fail(origin, err)
	} else if isList(obj) {
		c.addItems(obj, doc.itemLines)
	} else {
		c.objects = append(c.objects, obj)
	}
}

func notAnObject(value any) error {
	if text, _ := value.(string); strings.HasPrefix(text, "//") {
		return errors.New(`neither JSON nor YAML has "//" comments; remove the comment`)
	}
	if _, ok := value.([]any); ok {
		return errors.New(`expected an object, found a list; separate objects by "---" lines, or make them the items of a kind: List`)
	}
	return errors.New(`expected an object with apiVersion and kind, found plain text; remove it, or make it a comment with "#"`)
}

func isNamed(obj object.Object) bool {
	return obj.GetName() != "" || obj.GetGenerateName() != ""
}

// isList distinguishes a List from a custom kind such as AllowList, which has a name.
func isList(obj object.Object) bool {
	return obj.GetKind() == "List" || strings.HasSuffix(obj.GetKind(), "List") && !isNamed(obj)
}

func (c *collector) addItems(list object.Object, lines []int) {
	value, present := list.Object["items"]
	items, ok := value.([]any)
	if !present || !ok && value != nil {
		c.fail(list.OriginOf("items"), fmt.Errorf("%q needs a list under items%s", list.GetKind(), misspellingHint("items", list.Object)))
		return
	}
	lineOf := list.LineOf
	for i, item := range items {
		if item == nil {
			continue
		}
		// The API server leaves the kind out of the items of a typed list.
		if fields, ok := item.(map[string]any); ok && list.GetKind() != "List" && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["apiVersion"], fields["kind"] = list.GetAPIVersion(), strings.TrimSuffix(list.GetKind(), "List")
		}
		prefix := []string{"items", strconv.Itoa(i)}
		doc := document{value: item, lineOf: func(path ...string) int { return lineOf(slices.Concat(prefix, path)...) }}
		if i < len(lines) {
			doc.line = lines[i]
		} else {
			doc.line = doc.lineOf()
		}
		c.addDocument(list.Origin.File, doc)
	}
}

// checkIdentity checks the apiVersion, kind and name of obj, and returns the path
// of the invalid field with the error.
func checkIdentity(obj object.Object) ([]string, error) {
	for _, field := range []string{"kind", "apiVersion"} {
		if text, _ := obj.Object[field].(string); userfile.IsEncrypted(text) {
			return []string{field}, fmt.Errorf("the document %w", userfile.ErrEncrypted)
		} else if text == "" {
			return []string{field}, fmt.Errorf("the document has no %s%s; every object needs apiVersion and kind as text",
				field, misspellingHint(field, obj.Object))
		}
	}
	version, err := schema.ParseGroupVersion(obj.GetAPIVersion())
	if err != nil || version.Version == "" {
		return []string{"apiVersion"}, fmt.Errorf("apiVersion %q is malformed; write it like v1 or apps/v1", obj.GetAPIVersion())
	}
	if version.Group == kustomizeGroup {
		return nil, fmt.Errorf("this is a kustomization, not a manifest, so %w", ErrKustomization)
	}
	metadata, _ := obj.Object["metadata"].(map[string]any)
	for _, field := range []string{"name", "generateName", "namespace"} {
		if _, ok := metadata[field].(string); !ok && metadata[field] != nil {
			return []string{"metadata", field}, fmt.Errorf("metadata.%s must be text; put it in quotes", field)
		}
	}
	kappConfig := version.Group == "kapp.k14s.io" && obj.GetKind() == "Config"
	if !isNamed(obj) && !isList(obj) && !kappConfig {
		return []string{"metadata"}, fmt.Errorf("the object of kind %q has no metadata.name%s%s; give it a name",
			obj.GetKind(), misspellingHint("metadata", obj.Object), misspellingHint("name", metadata))
	}
	return nil, nil
}

// misspellingHint points at the key of fields that was probably meant to be want.
func misspellingHint(want string, fields map[string]any) string {
	if _, present := fields[want]; !present {
		if found := nearest.Name(want, slices.Collect(maps.Keys(fields))); found != "" {
			return fmt.Sprintf(" (is %q a misspelling?)", found)
		}
	}
	return ""
}
