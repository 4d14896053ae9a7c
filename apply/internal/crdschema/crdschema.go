// Package crdschema works out which fields of custom resources a change of their CRD hides.
package crdschema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

type schema = apiextensionsv1.JSONSchemaProps

// anything is the schema of a value in which the server keeps every field.
var anything = &schema{XPreserveUnknownFields: new(true)}

// Narrowing is a schema that gives way to one with fewer fields.
type Narrowing struct {
	// Version is the one at which objects show the fields today.
	Version       string
	before, after *schema
}

// Narrowings compares each served version with itself, and the old storage version
// with the new one, unless a webhook converts between them.
func Narrowings(live, wanted *unstructured.Unstructured) []Narrowing {
	var before, after apiextensionsv1.CustomResourceDefinition
	convert := runtime.DefaultUnstructuredConverter.FromUnstructured
	if convert(live.Object, &before) != nil || convert(wanted.Object, &after) != nil || after.Spec.PreserveUnknownFields {
		return nil
	}
	converts := after.Spec.Conversion != nil && after.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
	var found []Narrowing
	for _, old := range before.Spec.Versions {
		for _, next := range after.Spec.Versions {
			if !old.Served || old.Name != next.Name && (converts || !old.Storage || !next.Storage) {
				continue
			}
			if n := (Narrowing{Version: old.Name, before: rootOf(old), after: rootOf(next)}); narrows(n.before, n.after) {
				found = append(found, n)
			}
		}
	}
	return found
}

// rootOf returns a version's schema, in which the status, which a controller writes anew, is never lost.
func rootOf(version apiextensionsv1.CustomResourceDefinitionVersion) *schema {
	if version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
		return anything
	}
	root := *version.Schema.OpenAPIV3Schema
	root.XEmbeddedResource, root.Properties = true, map[string]schema{}
	maps.Copy(root.Properties, version.Schema.OpenAPIV3Schema.Properties)
	root.Properties["status"] = *anything
	return &root
}

// fieldOf returns the schema of an object's field, or nil if the server drops the field.
func fieldOf(s *schema, name string) *schema {
	if s.XEmbeddedResource && (name == "apiVersion" || name == "kind" || name == "metadata") {
		return anything
	}
	if field, declared := s.Properties[name]; declared {
		return &field
	}
	return undeclaredOf(s)
}

func undeclaredOf(s *schema) *schema {
	if s.AdditionalProperties != nil {
		return cmp.Or(s.AdditionalProperties.Schema, &schema{})
	}
	if s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields {
		return anything
	}
	return nil
}

func itemsOf(s *schema) *schema {
	if s.Items == nil || s.Items.Schema == nil || s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields {
		return anything
	}
	return s.Items.Schema
}

// narrows reports whether some value that fits one schema would lose a field to the other.
func narrows(before, after *schema) bool {
	if before == nil || after == anything {
		return false
	} else if after == nil {
		return true
	}
	declared := map[string]schema{}
	maps.Copy(declared, before.Properties)
	maps.Copy(declared, after.Properties)
	for name := range declared {
		if narrows(fieldOf(before, name), fieldOf(after, name)) {
			return true
		}
	}
	return narrows(undeclaredOf(before), undeclaredOf(after)) || narrows(itemsOf(before), itemsOf(after))
}

// Lost returns the fields of an object that the new schema hides. A default is nobody's data.
func (n Narrowing) Lost(obj *unstructured.Unstructured) []string {
	return lost(obj.Object, n.before, n.after, "")
}

func lost(value any, before, after *schema, path string) (fields []string) {
	if before == nil || after == anything || isDefault(value, before) {
		return nil
	}
	hidden := after == nil
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			var next *schema
			if !hidden {
				next = fieldOf(after, name)
			}
			fields = append(fields, lost(value[name], fieldOf(before, name), next, path+"."+name)...)
		}
	case []any:
		if !hidden {
			after = itemsOf(after)
		}
		for _, item := range value {
			fields = append(fields, lost(item, itemsOf(before), after, path+"[]")...)
		}
	default:
		if hidden && value != nil {
			fields = []string{path}
		}
	}
	if hidden && len(fields) > 0 {
		return []string{path[1:]}
	}
	return slices.Compact(slices.Sorted(slices.Values(fields)))
}

func isDefault(value any, s *schema) bool {
	if s.Default == nil {
		return false
	}
	encoded, err := json.Marshal(value)
	return err == nil && bytes.Equal(encoded, s.Default.Raw)
}
