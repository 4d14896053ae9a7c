// Package redact keeps the values of Secrets out of everything berth prints.
//
// It finds a value as it is, quoted, in base64 and as a list of bytes. It
// cannot find one that was hashed, compressed or cut short.
package redact

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"berth.dev/berth/object"
)

// Hidden stands in for a secret value.
const Hidden = "***"

// Redactor hides the values it was given. It is safe for concurrent use.
type Redactor struct {
	mu sync.Mutex
	// Values wait here until there is text to redact, so adding costs little.
	// They are sets, since a long watch adds the same ones again and again.
	values  sets.Set[string]
	entries sets.Set[entry]
	index   index
}

// New returns a Redactor that knows no value yet.
func New() *Redactor { return &Redactor{values: sets.New[string](), entries: sets.New[entry]()} }

// Add marks values as secret. One that is too short or too ordinary to be a
// secret is ignored: hiding it would garble the output and give it away.
func (r *Redactor) Add(values ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.values.Insert(values...)
}

// AddSecret marks the data and stringData of obj as secret, if it is a Secret.
func (r *Redactor) AddSecret(obj *unstructured.Unstructured) {
	entries := entriesOf(obj)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries.Insert(entries...)
}

// String returns text with every known value replaced by [Hidden].
func (r *Redactor) String(text string) string {
	if len(text) < minLength {
		return text
	}
	return hide(text, r.find(text))
}

func (r *Redactor) find(text string) []span {
	r.mu.Lock()
	defer r.mu.Unlock()
	for entry := range r.entries {
		if value := entry.plain(); !entry.isPlainName(value) {
			r.index.addValue(value)
		}
	}
	for value := range r.values {
		r.index.addValue(value)
	}
	clear(r.entries)
	clear(r.values)
	if len(r.index.known) == 0 {
		return nil
	}
	return slices.Concat(r.index.find([]byte(text)), r.index.findBase64(text), r.index.findByteLists(text))
}

// hide replaces the spans, joining those that touch so that no part of
// either value is left.
func hide(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for i, s := range spans {
		if i == 0 || s.start > done {
			out.WriteString(text[done:s.start])
			out.WriteString(Hidden)
		}
		done = max(done, s.end)
	}
	out.WriteString(text[done:])
	return out.String()
}

// AddInstance marks as secret all that is secret in an instance. Suspects are
// values under a name that looks secret. One that names an object, as in
// tlsSecret: "shop-tls", is not hidden: reports have to name that object.
func (r *Redactor) AddInstance(instance object.Instance, suspects ...string) {
	r.Add(instance.Secrets...)
	for _, obj := range instance.Objects {
		r.AddSecret(obj.Unstructured)
	}
	if len(suspects) == 0 {
		return
	}
	names := map[string]bool{instance.Name: true, instance.Namespace: true}
	for _, obj := range instance.Objects {
		names[obj.GetName()] = true
		for _, reference := range object.References(obj.Unstructured) {
			names[reference.Name] = true
		}
	}
	r.Add(slices.DeleteFunc(slices.Clone(suspects), func(value string) bool { return names[value] })...)
}
