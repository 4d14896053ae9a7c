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

// Basis says what a reading rests on, and so what time and surroundings may change.
type Basis int

// The bases of a reading.
const (
	// Reported means that the status says so.
	Reported Basis = iota
	// Declared means that the kind or the spec says so, whatever the status.
	Declared
	// Behind means that the status is about an earlier generation.
	Behind
	// Silent means that there is no status, and one may or may not come.
	Silent
	// Awaited means that there is no status, and the kind is known to get one.
	Awaited
	// Unrouted means that no gateway has reported on a route or a policy.
	Unrouted
	// Opaque means that there is a status, but nothing in it is about health.
	Opaque
	// Unclear means that the status speaks of health in words that are not known.
	Unclear
)

// Reading is what an object says about itself.
type Reading struct {
	State   State
	Reason  string
	Message string
	// Rule names what decided.
	Rule  string
	Basis Basis
	// Dated says that the status names the generation that it is about.
	Dated bool
}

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
	return r
}

// NewConventionReader returns a reader with the conventions alone.
func NewConventionReader() *Reader {
	var r Reader
	mustDecode(wordsYAML, &r.words)
	return &r
}

// mustDecode panics on a mistake, since the data is part of the program.
func mustDecode(data []byte, into any) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(into); err != nil {
		panic(fmt.Sprintf("embedded health data: %v", err))
	}
}

// Read returns what obj says about itself.
func (r *Reader) Read(obj *unstructured.Unstructured) Reading {
	rule := r.ruleFor(obj.GroupVersionKind().GroupKind())
	s := r.newSubject(obj, rule)
	reading := s.read()
	reading.Dated = s.dated()
	return reading
}

// subject is one object while it is being read.
type subject struct {
	words      *vocabulary
	rule       kindRule
	kind       string
	object     fields
	status     fields
	generation int64
	conditions []condition
	// settled says that the summary among them is true.
	settled bool
	// runsOnce says that the object is a piece of work, so running is not enough.
	runsOnce bool
	// recurs says that it starts such work, and may have nothing to report until then.
	recurs bool
}

func (r *Reader) newSubject(obj *unstructured.Unstructured, rule kindRule) subject {
	object := fields(obj.Object)
	status := object.child("status")
	if phrase, ok := object["status"].(string); ok {
		status = fields{"status": phrase}
	}
	generation, _ := number(object.child("metadata")["generation"])
	once, recurs := r.words.workOf(obj.GetKind())
	conditions := conditionsOf(status, rule.Ignore)
	summary, _ := r.words.summaryOf(conditions)
	return subject{
		words:      &r.words,
		rule:       rule,
		kind:       obj.GetKind(),
		object:     object,
		status:     status,
		generation: generation,
		conditions: conditions,
		settled:    summary.status == "true",
		runsOnce:   once,
		recurs:     recurs,
	}
}

func (s subject) read() Reading {
	if s.rule.Status == never {
		return s.rule.quiet(Declared)
	}
	// A paused controller does not observe the change that paused it.
	if reading, ok := s.declared(); ok {
		reading.Basis = Declared
		return reading
	}
	reading := s.reported()
	observed, behind := s.behind()
	// Some controllers move observedGeneration only on success. What they say
	// of the current generation meanwhile is worth more than that they lag.
	if !behind || (s.hasCurrentSummary() && (reading.State == Pending || reading.State == Failed)) {
		return reading
	}
	return s.lagging(observed)
}

func (s subject) declared() (Reading, bool) {
	if reading, ok := s.firstMatch(s.rule.Spec); ok {
		return reading, true
	}
	return s.suspension()
}

func (s subject) reported() Reading {
	if reading, ok := s.firstMatch(s.rule.Checks); ok {
		return reading
	}
	reading := s.byConvention()
	return s.tighten(reading)
}
