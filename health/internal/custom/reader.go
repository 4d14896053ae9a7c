// Package custom reads the status of custom resources: by a rule for the kind
// where rules.yaml has one, and otherwise by the conventions that operators
// share. A status may have any shape, so it is walked and never decoded whole.
package custom

import (
	"bytes"
	_ "embed"
	"fmt"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var (
	//go:embed words.yaml
	wordsYAML []byte
	//go:embed rules.yaml
	rulesYAML []byte
)

// Reader reads objects. It is safe for concurrent use.
type Reader struct {
	words vocabulary
	rules []kindRule
}

// NewReader returns a reader with the conventions and the rules for kinds.
func NewReader() *Reader {
	r := NewConventionReader()
	mustDecode(rulesYAML, &r.rules)
	for i := range r.rules {
		rule := &r.rules[i]
		rule.vocabulary = new(r.words)
		must(rule.Words.Decode(rule.vocabulary))
	}
	return r
}

// NewConventionReader returns a reader with the conventions alone.
func NewConventionReader() *Reader {
	var r Reader
	mustDecode(wordsYAML, &r.words)
	return &r
}

func mustDecode(data []byte, into any) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	must(decoder.Decode(into))
}

// must panics on an error, since the data is part of the program.
func must(err error) {
	if err != nil {
		panic(fmt.Sprintf("embedded health data: %v", err))
	}
}

// Read returns what obj says about itself.
func (r *Reader) Read(obj *unstructured.Unstructured) Reading {
	s := r.newResource(obj)
	reading := s.read()
	reading.GenerationObserved = s.generationObserved()
	return reading
}
