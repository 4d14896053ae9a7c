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

// State has the values of health.State.
type State string

// The states that a status can show.
const (
	Ready      State = "ready"
	Pending    State = "pending"
	Failed     State = "failed"
	Paused     State = "paused"
	Unverified State = "unverified"
)

// Basis says what a reading rests on, and so whether time and related objects can change it.
type Basis int

// The bases of a reading.
const (
	// Reported means that the status says so.
	Reported Basis = iota
	// Declared means that the kind or the spec says so, whatever the status.
	Declared
	// Unobserved means that the status is about an earlier generation.
	Unobserved
	// NoStatus means that there is no status, and one may or may not come.
	NoStatus
	// StatusExpected means that there is no status, and the kind is known to get one.
	StatusExpected
	// NoGatewayStatus means that no gateway has reported on a route or a policy.
	NoGatewayStatus
	// NoHealthFields means that there is a status, but nothing in it is about health.
	NoHealthFields
	// Inconclusive means that the status speaks of health in words that are not known.
	Inconclusive
)

// Reading is what an object says about itself.
type Reading struct {
	State   State
	Reason  string
	Message string
	// Rule names what decided.
	Rule  string
	Basis Basis
	// GenerationObserved says that the status names the generation that it is about.
	GenerationObserved bool
}
