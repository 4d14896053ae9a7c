package lint_test

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/internal/lint"
)

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// The errors were recorded from a Kubernetes 1.37 API server.
func TestRecordedAPIErrors(t *testing.T) {
	crd := parse(t, read(t, "widgets.yaml"))[0].Unstructured
	refusals := json.NewDecoder(strings.NewReader(read(t, "refusals.jsonl")))
	var got strings.Builder
	for _, obj := range parse(t, read(t, "refused.yaml")) {
		refusal := &apierrors.StatusError{}
		if err := refusals.Decode(&refusal.ErrStatus); err != nil {
			t.Fatal(err)
		}
		err := lint.ExplainRefusal(obj, refusal, crd)
		if !errors.Is(err, refusal) {
			t.Errorf("%v hides its cause", err)
		}
		got.WriteString(err.Error() + "\n")
	}
	if diff := cmp.Diff(read(t, "explained.txt"), got.String()); diff != "" {
		t.Error(diff)
	}
}

func invalid(field, message string) metav1.Status {
	return metav1.Status{Reason: metav1.StatusReasonInvalid, Details: &metav1.StatusDetails{
		Causes: []metav1.StatusCause{{Field: field, Message: message}},
	}}
}

const pod = "spec:\n  hostnme: a\n  nodeSelector:\n    a.b/c: d"

func TestOtherWordings(t *testing.T) {
	obj := parse(t, doc("Pod v1", "", pod))[0]
	rule := strings.Repeat("a long rule (with brackets) ", 5) + "failed"
	for want, status := range map[string]metav1.Status{
		`f:5: Pod/a: unknown field spec.hostnme; did you mean "hostname"?`: {Message: `strict decoding error: unknown field "spec.hostnme"`},
		"f:4: Pod/a: spec: Invalid value: field is immutable":              invalid("spec", `Invalid value: core.PodSpec{Name:"a: }", B:[]int(nil)}: field is immutable`),
		"f:4: Pod/a: spec: Invalid value: " + rule:                         invalid("spec", "Invalid value: "+rule),
		"f:7: Pod/a: spec.nodeSelector.a.b/c: Required value":              invalid("spec.nodeSelector.a.b/c", "Required value"),
		"Pod/a: a webhook said no":                                         {Message: "a webhook said no"},
	} {
		if err := lint.ExplainRefusal(obj, &apierrors.StatusError{ErrStatus: status}, nil); err.Error() != want {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}

// FuzzExplainRefusal checks that no wording makes an API error vanish.
func FuzzExplainRefusal(f *testing.F) {
	f.Add(`.spec.ports[port=80,protocol="TCP"].name`, "field not declared in schema")
	f.Add("spec.nodeSelector[a.b/c]", `Invalid value: {"a":"\""}: no`)
	f.Fuzz(func(t *testing.T, field, message string) {
		obj := parse(t, doc("Pod v1", "", pod+"\n  ports: [{port: 80}]"))[0]
		for _, status := range []metav1.Status{
			invalid(field, message),
			{Message: "failed to create typed patch object (a): " + field + ": " + message},
		} {
			refusal := &apierrors.StatusError{ErrStatus: status}
			if err := lint.ExplainRefusal(obj, refusal, nil); !errors.Is(err, refusal) {
				t.Errorf("got %v", err)
			}
		}
	})
}
