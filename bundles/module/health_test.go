package module

import (
	"strings"
	"testing"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
)

func TestHealthRulesStandAlone(t *testing.T) {
	instance := mustBuild(t, shop(file("v.cue", `values: {replicas: 3, password: "m4rker-m4rker"}`)))
	text := instance.HealthRules[0].CUE
	if strings.Contains(text, "m4rker") {
		t.Errorf("the rules hold a value that they do not use:\n%s", text)
	}
	evaluator := cuecontext.New()
	rules := evaluator.CompileString(text)
	for _, test := range []struct{ check, live, want string }{
		{"Crate", `status: phase: "Stored"`, "current"},
		{"Pallet", `status: phase: "Lost"`, "failed"},
		{"Pallet", `{}`, ""},
		{"shelf", `status: stocked: 3`, "current"},
		{"shelf", `status: stocked: 2`, ""},
		{"till", `metadata: generation: 2`, ""},
		{"till", `status: conditions: [{type: "Open", status: "True"}]`, "current"},
		{"till", `status: conditions: [{type: "Ready", status: "True"}]`, ""},
		{"till", `status: conditions: [{type: "Stalled", status: "True"}, {type: "Open", status: "False"}]`, "failed"},
		{"till", `metadata: generation: 2, status: conditions: [{type: "Open", status: "True", observedGeneration: 2}]`, "current"},
		{"till", `metadata: generation: 2, status: conditions: [{type: "Open", status: "True", observedGeneration: 1}]`, ""},
		{"till", `metadata: generation: 2, status: {observedGeneration: 1, conditions: [{type: "Open", status: "True"}]}`, "inProgress"},
	} {
		check := rules.LookupPath(cue.ParsePath("healthChecks."+test.check)).FillPath(cue.ParsePath("#object"), evaluator.CompileString(test.live))
		if err := check.Validate(); err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		got := ""
		for _, name := range []string{"current", "failed", "inProgress"} {
			if holds, _ := check.LookupPath(cue.ParsePath(name)).Bool(); holds {
				got = name
			}
		}
		if got != test.want {
			t.Errorf("%s of %s = %q, want %q", test.check, test.live, got, test.want)
		}
	}
}
