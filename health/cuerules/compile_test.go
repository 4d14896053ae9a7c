package cuerules_test

import (
	"errors"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"berth.dev/berth/health"
	"berth.dev/berth/health/cuerules"
	"berth.dev/berth/object"
)

const first = `
import "strings"

healthChecks: {
	group: {group: "example.com", current: true}
	synced: #HealthCheckForCondition & {group: "example.com", kind: "Mirror", conditionType: "Synced"}
	phase: #HealthCheck & {
		group: "example.com"
		kind:  "Widget"
		#object: {...}
		paused:     #object.status.hold
		inProgress: #object.status.busy > 0
		failed:     strings.HasPrefix(#object.status.phase, "Err")
		current:    #object.status.phase == "Up"
		message:    "phase \(#object.status.phase)"
	}
	core: {group: "", kind: "ConfigMap", #object: _, current: #object.data.done == "yes"}
}`

const second = `healthChecks: loser: {group: "example.com", kind: "Widget", current: true}`

func TestVerdicts(t *testing.T) {
	t.Parallel()
	rules, err := cuerules.Compile([]object.HealthRules{{File: "first.cue", CUE: first}, {File: "second.cue", CUE: second}})
	if err != nil {
		t.Fatal(err)
	}
	judge := health.NewJudge(rules...)
	if !judge.NeedsStatus(schema.GroupKind{Kind: "ConfigMap"}) {
		t.Error("a kind with a user's rule must be read whole")
	}
	const widget, mirror = "Widget.example.com", "Mirror.example.com"
	cases := []struct {
		kind, body string
		want       health.State
		message    string
	}{
		{"Other.example.com", ``, health.Ready, ""},
		{widget, ``, health.Pending, "current is not true yet"},
		{widget, `status: {phase: Up}`, health.Ready, "phase Up"},
		{widget, `status: {phase: ErrDisk}`, health.Failed, "phase ErrDisk"},
		{widget, `status: {phase: ErrDisk, busy: 1}`, health.Pending, "phase ErrDisk"},
		{widget, `status: {phase: Up, hold: true}`, health.Paused, ""},
		{widget, `status: {phase: Up, busy: [1]}`, health.Pending, "first.cue:12"},
		{"ConfigMap", `data: {done: "yes"}`, health.Ready, ""},
		{"ConfigMap", `data: {}`, health.Pending, ""},
		{mirror, ``, health.Pending, "current is not true yet"},
		{mirror, `status: {conditions: null}`, health.Pending, ""},
		{mirror, `status: {conditions: [{type: Synced, status: "True"}]}`, health.Ready, ""},
		{mirror, `status: {observedGeneration: "2", conditions: [{type: Synced, status: "True", observedGeneration: 2}]}`, health.Ready, ""},
		{mirror, `status: {observedGeneration: 7d9f8c, conditions: [{}, {type: Synced, status: "True"}]}`, health.Ready, ""},
		{mirror, `status: {observedGeneration: 1, conditions: [{type: Synced, status: "True"}]}`, health.Pending, "inProgress"},
		{mirror, `status: {conditions: [{type: Synced, status: "True", observedGeneration: 1}]}`, health.Pending, "current is not true yet"},
		{mirror, `status: {conditions: [{type: Synced, status: "True"}, {type: Synced, status: "False", message: no route}]}`, health.Pending, "no route"},
		{mirror, `status: {conditions: [{type: Stalled, status: "True", message: gave up}]}`, health.Failed, "gave up"},
	}
	for _, c := range cases {
		obj := &unstructured.Unstructured{Object: map[string]any{}}
		if err := yaml.Unmarshal([]byte("--- {"+c.body+"}"), &obj.Object); err != nil {
			t.Fatal(err)
		}
		obj.SetGroupVersionKind(schema.ParseGroupKind(c.kind).WithVersion("v1"))
		obj.SetGeneration(2)
		if got := judge.Judge(obj); got.State != c.want || !strings.Contains(got.Message, c.message) {
			t.Errorf("%s %s\n got %+v, want %s with %q", c.kind, c.body, got, c.want, c.message)
		}
	}
}

func TestMistakesNameFileAndLine(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ text, place, cause string }{
		{"checks: {}", "rules.cue: ", "healthChecks"},
		{"\nhealthChecks: {", "rules.cue:2: ", "expected"},
		{"\nhealthChecks: []", "rules.cue:2: ", "must be a struct"},
		{"\nhealthChecks: a: {current: true}", "rules.cue:2: ", "set group"},
		{"\nhealthChecks: a: {group: \"apps/v1\", current: true}", "rules.cue:2: ", "version"},
		{"\nhealthChecks: a: {group: \"x\"}", "rules.cue:2: ", "set current"},
		{"\nhealthChecks: a: #HealthCheck & {group: \"x\"}", "rules.cue:2: ", "set current"},
		{"\nhealthChecks: a: {group: \"x\", current: \"yes\"}", "rules.cue:2: ", "true or false"},
		{"\nhealthChecks: a: {group: \"x\", current: nothing}", "rules.cue:2: ", "nothing"},
		{"healthChecks: a: {group: \"x\", current: true}\nhealthChecks: b: {group: \"x\", current: true}", "rules.cue:2: ", "same objects"},
	} {
		_, err := cuerules.Compile([]object.HealthRules{{File: "rules.cue", CUE: c.text}})
		if mistake, ok := errors.AsType[*object.InputError](err); !ok || !strings.HasPrefix(mistake.Error(), c.place) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%q: got %v, want %q and %q", c.text, err, c.place, c.cause)
		}
	}
}
