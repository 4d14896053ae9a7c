// Package compare decides whether a live object holds what a file says, without asking the server.
package compare

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/redact"
)

// Difference is a field whose live value is not the file's.
type Difference struct {
	// Field is for people, and Path has the keys and indexes that lead to it in the file.
	Field string
	Path  []string
	// Detail completes a sentence that begins with the field. It quotes no value of a Secret, and none that looks like a credential.
	Detail string
}

// Outcome is how a live object stands to a file.
type Outcome struct {
	Differences []Difference
	// Variables are the fields that cannot be compared, because Flux fills them in.
	Variables []string
}

// File is an object as a file has it, ready to be compared many times.
type File struct {
	content, canonical map[string]any
	secret             bool
	ignored            []fieldset.Path
}

// New prepares an object. The fields at and below the ignored paths are never a difference.
func New(obj *unstructured.Unstructured, ignored ...fieldset.Path) *File {
	f := &File{content: maps.Clone(obj.Object), secret: obj.GroupVersionKind().GroupKind() == kinds.Secret}
	// Helm overwrites the label, and a controller fills in the rules of an aggregated ClusterRole.
	f.ignored = append(slices.Clone(ignored), fieldset.Path{"status"}, fieldset.Path{"metadata", "labels", "app.kubernetes.io/managed-by"})
	if f.content["aggregationRule"] != nil {
		f.ignored = append(f.ignored, fieldset.Path{"rules"})
	}
	metadata, _ := f.content["metadata"].(map[string]any)
	f.content["metadata"] = map[string]any{"labels": metadata["labels"], "annotations": metadata["annotations"]}
	if f.secret {
		mergeStringData(f.content)
	}
	// A trip through the kind's Go type spells values as the server does, and drops the empty ones that it drops.
	if typed, err := scheme.Scheme.New(obj.GroupVersionKind()); err == nil {
		plain, _ := withoutVariables(f.content).(map[string]any)
		if runtime.DefaultUnstructuredConverter.FromUnstructured(plain, typed) == nil {
			f.canonical, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
		}
	}
	return f
}

func mergeStringData(secret map[string]any) {
	data := map[string]any{}
	encoded, _ := secret["data"].(map[string]any)
	for key, value := range encoded {
		// The files' stringData may have been encoded already, with its variables.
		if data[key] = value; HasVariable(decodedText(value)) {
			data[key] = decodedText(value)
		}
	}
	plain, _ := secret["stringData"].(map[string]any)
	for key, value := range plain {
		if text, _ := value.(string); HasVariable(text) {
			data[key] = text
		} else {
			data[key] = base64.StdEncoding.EncodeToString([]byte(text))
		}
	}
	secret["data"] = data
	delete(secret, "stringData")
}

// decodedText returns a value of a Secret's data, or nothing if it is not text.
func decodedText(value any) string {
	encoded, _ := value.(string)
	if plain, err := base64.StdEncoding.DecodeString(encoded); err == nil && utf8.Valid(plain) {
		return string(plain)
	}
	return ""
}

// With compares the file with a live object. What only the live object has is a default or an addition.
func (f *File) With(live *unstructured.Unstructured) Outcome {
	return f.compare(place{}, f.content, f.canonical, live.Object)
}

// place is a field of the file.
type place struct {
	field string
	path  []string
	// name is that of the nearest list item, such as an environment variable.
	name string
}

func (p place) key(key string) place {
	field := strings.TrimPrefix(p.field+"."+key, ".")
	if strings.ContainsAny(key, "./") {
		field = p.field + "[" + strconv.Quote(key) + "]"
	}
	return place{field, append(slices.Clip(p.path), key), p.name}
}

func (p place) item(index int, name string) place {
	return place{p.field + "[" + cmp.Or(name, strconv.Itoa(index)) + "]", append(slices.Clip(p.path), strconv.Itoa(index)), name}
}

func (p place) last() string { return p.path[len(p.path)-1] }

// isCredential goes by names and by the form of the values, since the redactor knows only the values of Secrets.
func (p place) isCredential(values ...string) bool {
	if p.last() == "image" {
		return false
	}
	return slices.ContainsFunc(p.path, redact.LooksSecret) || p.last() == "value" && redact.LooksSecret(p.name) || slices.ContainsFunc(values, redact.HoldsCredential)
}

func (p place) differs(format string, args ...any) Outcome {
	return Outcome{Differences: []Difference{{Field: p.field, Path: p.path, Detail: fmt.Sprintf(format, args...)}}}
}

func (o *Outcome) add(other Outcome) {
	o.Differences, o.Variables = append(o.Differences, other.Differences...), append(o.Variables, other.Variables...)
}

// compare takes the file's value, that value as the kind's Go type has it, and the live one.
func (f *File) compare(at place, wanted, canonical, live any) Outcome {
	if wanted == nil || slices.ContainsFunc(f.ignored, func(path fieldset.Path) bool { return slices.Equal(path, at.path) }) {
		return Outcome{}
	}
	if text, ok := wanted.(string); ok && HasVariable(text) {
		return f.compareVariable(at, text, live)
	}
	// The server drops a field that it does not know, and drops or defaults an empty one.
	if dropped := f.canonical != nil && canonical == nil; dropped && (live == nil || isEmpty(wanted) && !emptyMeansEmpty.Has(at.last())) {
		return Outcome{}
	}
	switch wanted := wanted.(type) {
	case map[string]any:
		if len(wanted) == 0 && live == nil && emptySelects.Has(at.last()) {
			return at.differs("is missing")
		}
		var outcome Outcome
		canonical, _ := canonical.(map[string]any)
		live, _ := live.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(wanted)) {
			outcome.add(f.compare(at.key(key), wanted[key], canonical[key], live[key]))
		}
		return outcome
	case []any:
		canonical, _ := canonical.([]any)
		live, _ := live.([]any)
		return f.compareLists(at, wanted, canonical, live)
	}
	if canonical != nil {
		wanted = canonical
	}
	if f.isSame(at, wanted, live) {
		return Outcome{}
	}
	return f.mismatch(at, wanted, live)
}

func (f *File) compareLists(at place, wanted, canonical, live []any) Outcome {
	var outcome Outcome
	extensible := extensibleLists.Has(at.last())
	if !extensible && len(wanted) != len(live) {
		return at.differs("has %d items, and %d in the files", len(live), len(wanted))
	}
	for i, item := range wanted {
		name := nameOf(item)
		// Of two variables with one name the last counts, and an apply may keep only that.
		if at.last() == "env" && slices.ContainsFunc(wanted[i+1:], func(later any) bool { return nameOf(later) == name }) {
			continue
		}
		var typed any
		if i < len(canonical) {
			typed = canonical[i]
		}
		candidates := live
		// A merge may reorder the items that have names.
		if name != "" && !HasVariable(name) {
			candidates = slices.DeleteFunc(slices.Clone(live), func(other any) bool { return nameOf(other) != name })
		} else if !extensible {
			candidates = live[i : i+1]
		}
		outcome.add(f.closest(at.item(i, name), item, typed, candidates))
	}
	return outcome
}

func (f *File) closest(at place, wanted, canonical any, candidates []any) Outcome {
	best := at.differs("is missing")
	for i, candidate := range candidates {
		if outcome := f.compare(at, wanted, canonical, candidate); i == 0 || len(outcome.Differences) < len(best.Differences) {
			best = outcome
		}
	}
	return best
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}

// mismatch quotes values whole or not at all, since the redactor would not know a part of a secret.
func (f *File) mismatch(at place, wanted, live any) Outcome {
	const longest = 160
	is, should := fmt.Sprint(live), fmt.Sprint(wanted)
	switch {
	case live == nil:
		return at.differs("is missing")
	case f.secret || at.isCredential(is, should) || max(len(is), len(should)) > longest || strings.Contains(is+should, "\n"):
		return at.differs("is not as in the files")
	}
	return at.differs("is %s, and %s in the files", cmp.Or(is, "empty"), cmp.Or(should, "empty"))
}
