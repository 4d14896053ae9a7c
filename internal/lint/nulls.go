package lint

import (
	"maps"
	"slices"
	"strconv"
)

// dropNulls removes the nulls that mean "absent", which server-side apply would
// take as ownership of the field, and checks labels and annotations on its way.
func (c *cleaner) dropNulls() {
	path := make([]string, 0, 16)
	for _, key := range slices.Sorted(maps.Keys(c.fields)) {
		switch value := c.fields[key]; {
		case value == nil:
			delete(c.fields, key)
		case key == "spec" && c.kind == "CustomResourceDefinition.apiextensions.k8s.io":
			// A schema may hold any key, and null as a default.
		default:
			c.fields[key], _ = c.withoutNulls(value, append(path, key))
		}
	}
}

// withoutNulls returns the value at path, or a changed copy of it.
func (c *cleaner) withoutNulls(value any, path []string) (result any, changed bool) {
	// In a custom resource, null may mean something: it unsets a Helm value, for one.
	known := c.builtIn || path[0] == "metadata"
	if known && isLabelMap(c.kind, path) {
		c.checkTextMap(value, path)
		return value, false
	}
	switch original := value.(type) {
	case []any:
		items := original
		for i, item := range original {
			if item, differs := c.withoutNulls(item, append(path, strconv.Itoa(i))); differs {
				if !changed {
					items, changed = slices.Clone(original), true
				}
				items[i] = item
			}
		}
		if changed {
			return items, true
		}
	case map[string]any:
		return c.fieldsWithoutNulls(original, path, known)
	}
	return value, false
}

func (c *cleaner) fieldsWithoutNulls(original map[string]any, path []string, known bool) (fields map[string]any, changed bool) {
	fields = original
	name, before := path[len(path)-1], len(c.errs)
	for key, field := range original {
		var differs bool
		switch {
		case field == nil && known && name == "nodeSelector":
			// "node-role.kubernetes.io/control-plane:" selects the empty value.
			field, differs = "", true
		case field == nil:
			differs = known || name == "metadata" && key == "creationTimestamp"
		case key == "status" && known && len(path) == 3 && path[1] == "volumeClaimTemplates":
			field, differs = nil, true
		default:
			field, differs = c.withoutNulls(field, append(path, key))
		}
		if !differs {
			continue
		}
		if !changed {
			fields, changed = maps.Clone(original), true
		}
		if fields[key] = field; field == nil {
			delete(fields, key)
		}
	}
	sortByLine(c.errs[before:])
	return fields, changed
}

// isLabelMap reports whether path leads to labels, annotations or a selector.
func isLabelMap(kind string, path []string) bool {
	if len(path) < 2 {
		return false
	}
	switch path[len(path)-1] {
	case "labels", "annotations":
		return path[len(path)-2] == "metadata"
	case "selector":
		return kind == "Service" || kind == "ReplicationController"
	case "matchLabels":
		return path[0] == "spec" || path[0] == "webhooks" || path[0] == "aggregationRule"
	default:
		return false
	}
}

func (c *cleaner) checkTextMap(value any, path []string) {
	name := path[len(path)-1]
	fields, ok := value.(map[string]any)
	if !ok {
		c.fail(path, "%s is %s; write it as a map of key: value", name, typeName(value))
	}
	for key, field := range fields {
		if _, ok := field.(string); !ok {
			c.fail(extend(path, key), "the value of %q in %s is %s, not text; put it in quotes", key, name, typeName(field))
		}
	}
}
