package crdschema

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestLostFields(t *testing.T) {
	const open = "{x-kubernetes-preserve-unknown-fields: true}"
	for name, tt := range map[string]struct{ before, after, value, want string }{
		"used":          {"{properties: {a: {}, b: {}}}", "{properties: {a: {}}}", "{a: 1, b: 2}", "spec.b"},
		"unused":        {"{properties: {a: {}, b: {}}}", "{properties: {a: {}}}", "{a: 1}", ""},
		"default":       {"{properties: {b: {default: 2}}}", "{}", "{b: 2}", ""},
		"other value":   {"{properties: {b: {default: 2}}}", "{}", "{b: 3}", "spec.b"},
		"only defaults": {"{properties: {b: {properties: {c: {default: x}}}}}", "{}", "{b: {c: x}}", ""},
		"whole block":   {"{properties: {b: {properties: {c: {}}}}}", "{}", "{b: {c: x}}", "spec.b"},
		"in a list":     {"{items: {properties: {a: {}, b: {}}}}", "{items: {properties: {a: {}}}}", "[{b: 1}, {b: 2}]", "spec[].b"},
		"in a map":      {"{additionalProperties: {properties: {b: {}}}}", "{additionalProperties: {}}", "{k: {b: 1}}", "spec.k.b"},
		"opened":        {"{properties: {b: {}}}", open, "{b: 1}", ""},
		"closed":        {open, "{properties: {a: {}}}", "{a: 1, b: 2}", "spec.b"},
	} {
		t.Run(name, func(t *testing.T) {
			crd := func(spec, status string) *unstructured.Unstructured {
				return parse(t, "{spec: {versions: [{name: v1, served: true, schema: {openAPIV3Schema: {properties: {spec: "+spec+status+"}}}}]}}")
			}
			var got []string
			for _, n := range Narrowings(crd(tt.before, ", status: "+open), crd(tt.after, "")) {
				got = append(got, n.Lost(parse(t, "{metadata: {name: a}, status: {phase: Up}, spec: "+tt.value+"}"))...)
			}
			if strings.Join(got, ",") != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestVersionsAreComparedOnlyWithoutAConversionWebhook(t *testing.T) {
	const v1 = "{name: v1, served: true, schema: {openAPIV3Schema: {properties: {spec: {}}}}"
	live := parse(t, "{spec: {versions: ["+v1+", storage: true}]}}")
	for strategy, want := range map[string]int{"None": 1, "Webhook": 0} {
		wanted := parse(t, "{spec: {conversion: {strategy: "+strategy+"}, versions: ["+v1+"}, {name: v2, storage: true, schema: {openAPIV3Schema: {}}}]}}")
		if got := len(Narrowings(live, wanted)); got != want {
			t.Errorf("with %s: %d narrowings, want %d", strategy, got, want)
		}
	}
}
