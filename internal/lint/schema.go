package lint

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"berth.dev/berth/object"
)

// fieldSchema is the schema of a value: the Go type of a built-in kind's field, or
// the OpenAPI schema of a custom one's. The zero value means that it is unknown.
type fieldSchema struct {
	goType  reflect.Type
	openAPI map[string]any
}

func schemaOf(obj object.Object, crd *unstructured.Unstructured) fieldSchema {
	kind := obj.GroupVersionKind()
	if typed, err := scheme.Scheme.New(kind); err == nil {
		return fieldSchema{goType: reflect.TypeOf(typed).Elem()}
	}
	// Every kind has the same metadata.
	s := fieldSchema{goType: reflect.TypeFor[metav1.PartialObjectMetadata]()}
	if crd != nil {
		versions, _ := valueAt(crd.Object, "spec", "versions").([]any)
		for _, version := range versions {
			if valueAt(version, "name") == kind.Version {
				s.openAPI, _ = valueAt(version, "schema", "openAPIV3Schema").(map[string]any)
			}
		}
	}
	return s
}

func (s fieldSchema) at(path []string) fieldSchema {
	for _, step := range path {
		s = s.child(step)
	}
	return s
}

func (s fieldSchema) child(step string) fieldSchema {
	if s.goType != nil {
		child := jsonFields(s.goType)[step]
		if kind := s.goType.Kind(); kind == reflect.Slice || kind == reflect.Map {
			child = s.goType.Elem()
		}
		if child != nil && child.Kind() == reflect.Pointer {
			child = child.Elem()
		}
		if child != nil {
			return fieldSchema{goType: child}
		}
	}
	for _, path := range [][]string{{"properties", step}, {"items"}, {"additionalProperties"}} {
		if child, ok := valueAt(s.openAPI, path...).(map[string]any); ok {
			return fieldSchema{openAPI: child}
		}
	}
	return fieldSchema{}
}

// names returns the fields that a value of this schema may have.
func (s fieldSchema) names() []string {
	properties, _ := s.openAPI["properties"].(map[string]any)
	return slices.AppendSeq(slices.Collect(maps.Keys(properties)), maps.Keys(jsonFields(s.goType)))
}

func jsonFields(t reflect.Type) map[string]reflect.Type {
	if t == nil || t.Kind() != reflect.Struct {
		return nil
	}
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = field.Type
		} else if field.Anonymous {
			maps.Copy(fields, jsonFields(field.Type))
		}
	}
	return fields
}

// typeMismatch returns what value should have been, if it is a scalar that its Go type
// cannot hold.
func (s fieldSchema) typeMismatch(value any) string {
	if s.goType == nil {
		return ""
	}
	target := reflect.New(s.goType).Interface()
	_, decodesItself := target.(json.Unmarshaler)
	switch value.(type) {
	case map[string]any, []any:
		if !decodesItself {
			return ""
		}
	}
	if text, err := json.Marshal(value); err != nil || json.Unmarshal(text, target) == nil {
		return ""
	}
	switch target.(type) {
	case *resource.Quantity:
		return "a quantity; write it like 500m, 2, 128Mi or 1G"
	case *int32, *int64:
		return "a whole number in the range of " + s.goType.Name()
	case *[]byte:
		return "base64; encode it"
	default:
		return "a valid " + s.goType.Name()
	}
}
