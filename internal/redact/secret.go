package redact

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/lists"
)

// entry is one value of a Secret, as it was written.
type entry struct {
	key, text string
	encoded   bool
}

// IsSecret reports whether obj is a core Secret.
func IsSecret(obj *unstructured.Unstructured) bool {
	return obj != nil && obj.GetKind() == "Secret" && !strings.Contains(obj.GetAPIVersion(), "/")
}

// entriesOf lists data, then stringData, which wins on the server. It takes
// values of the wrong type too: a server that refuses them quotes them.
func entriesOf(obj *unstructured.Unstructured) []entry {
	if !IsSecret(obj) {
		return nil
	}
	var entries []entry
	for _, field := range []string{"data", "stringData"} {
		entries = appendEntries(entries, field, obj.Object[field], field == "data")
	}
	return entries
}

func appendEntries(entries []entry, key string, value any, encoded bool) []entry {
	switch value := value.(type) {
	case nil:
	case string:
		entries = append(entries, entry{key: key, text: value, encoded: encoded})
	case map[string]any:
		for key, inner := range value {
			entries = appendEntries(entries, key, inner, encoded)
		}
	case []any:
		for _, inner := range value {
			entries = appendEntries(entries, key, inner, encoded)
		}
	default:
		text, _ := json.Marshal(value) // What is left is a number or a boolean.
		entries = append(entries, entry{key: key, text: string(text)})
	}
	return entries
}

// plain returns the decoded value, or bad base64 as it was written.
func (e entry) plain() string {
	if e.encoded {
		if decoded, err := base64.StdEncoding.DecodeString(e.text); err == nil {
			return string(decoded)
		}
	}
	return e.text
}

// isPlainName reports whether the entry is a simple name of a user, host or database, such as
// "database: wordpress". Objects are often named after these, so masking them would garble reports.
func (e entry) isPlainName(value string) bool {
	return isWord(value) && endsInAny(e.key, "user", "username", "database", "dbname", "db_name", "_db", "host", "hostname", "namespace", "type")
}

// Values returns the plain values of a Secret, sorted, and none for another kind.
func Values(obj *unstructured.Unstructured) []string {
	return slices.Sorted(slices.Values(lists.Map(entriesOf(obj), entry.plain)))
}

// ByKey returns the plain values of a Secret as the server would store them.
func ByKey(obj *unstructured.Unstructured) map[string]string {
	values := map[string]string{}
	for _, entry := range entriesOf(obj) {
		values[entry.key] = entry.plain()
	}
	return values
}

// Mask returns a copy of a Secret with its values hidden, in its annotations
// too. An object of another kind is returned as it is.
func Mask(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if !IsSecret(obj) {
		return obj
	}
	masked := obj.DeepCopy()
	for _, field := range []string{"data", "stringData"} {
		switch values := masked.Object[field].(type) {
		case nil:
		case map[string]any:
			for key := range values {
				values[key] = Hidden
			}
		default:
			masked.Object[field] = Hidden
		}
	}
	own := New()
	own.AddSecret(obj)
	own.MaskAnnotations(masked)
	return masked
}

// MaskAll is [Mask], and also hides the known values wherever else an object of
// any kind has them, as a ConfigMap may in a URL.
func (r *Redactor) MaskAll(obj *unstructured.Unstructured) *unstructured.Unstructured {
	content, _ := r.maskValue(Mask(obj).Object).(map[string]any)
	return &unstructured.Unstructured{Object: content}
}

func (r *Redactor) maskValue(value any) any {
	switch value := value.(type) {
	case string:
		return r.String(value)
	case []any:
		return lists.Map(value, r.maskValue)
	case map[string]any:
		masked := make(map[string]any, len(value))
		for key, inner := range value {
			masked[key] = r.maskValue(inner)
		}
		return masked
	}
	return value
}

// MaskAnnotations hides, in place, known values in the annotations of obj, and
// the whole of each annotation in which a tool keeps a copy of the object.
func (r *Redactor) MaskAnnotations(obj *unstructured.Unstructured) {
	field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "annotations")
	annotations, _ := field.(map[string]any)
	for key, value := range annotations {
		if copiesObject(key) {
			annotations[key] = Hidden
		} else if text, ok := value.(string); ok {
			annotations[key] = r.String(text)
		}
	}
}

func copiesObject(annotation string) bool {
	return strings.Contains(annotation, "/last-applied") ||
		strings.HasPrefix(annotation, "kapp.k14s.io/original") ||
		annotation == "objectset.rio.cattle.io/applied"
}
