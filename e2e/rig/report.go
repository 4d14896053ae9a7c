package rig

import (
	"encoding/json"
	"testing"
)

// Report is the document of `-o json`. It is declared apart from berth's own
// types, so that a renamed field fails tests as it would fail users' scripts.
type Report struct {
	Instance  string   `json:"instance"`
	Namespace string   `json:"namespace"`
	Revision  int      `json:"revision"`
	State     string   `json:"state"`
	Error     string   `json:"error"`
	Objects   []Object `json:"objects"`

	t testing.TB
}

// Object is one object of a Report.
type Object struct {
	APIVersion string  `json:"apiVersion"`
	Kind       string  `json:"kind"`
	Namespace  string  `json:"namespace"`
	Name       string  `json:"name"`
	Action     string  `json:"action"`
	State      string  `json:"state"`
	Reason     string  `json:"reason"`
	Message    string  `json:"message"`
	Causes     []Cause `json:"causes"`
}

// Cause is a reason why an Object is not ready.
type Cause struct {
	Kind    string   `json:"kind"`
	Name    string   `json:"name"`
	Reason  string   `json:"reason"`
	Message string   `json:"message"`
	Logs    []string `json:"logs"`
}

// Decode reads stdout, which must be exactly one JSON document, into v.
func (r Result) Decode(v any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), v); err != nil {
		r.t.Fatalf("stdout is not one JSON document (%v) from %s", err, r)
	}
}

// Report decodes the output of a run with `-o json`.
func (r Result) Report() Report {
	r.t.Helper()
	report := Report{t: r.t}
	r.Decode(&report)
	return report
}

// Object returns the entry for "Kind/name", which must be there.
func (r Report) Object(ref string) Object {
	r.t.Helper()
	for _, object := range r.Objects {
		if object.ref() == ref {
			return object
		}
	}
	r.t.Fatalf("the report has no %s: %+v", ref, r.Objects)
	return Object{}
}

// InState lists the objects in a state, as "Kind/name".
func (r Report) InState(state string) []string {
	return r.refs(func(o Object) bool { return o.State == state })
}

// WithAction lists the objects that met an action, as "Kind/name".
func (r Report) WithAction(action string) []string {
	return r.refs(func(o Object) bool { return o.Action == action })
}

func (r Report) refs(match func(Object) bool) []string {
	var refs []string
	for _, object := range r.Objects {
		if match(object) {
			refs = append(refs, object.ref())
		}
	}
	return refs
}

func (o Object) ref() string { return o.Kind + "/" + o.Name }
