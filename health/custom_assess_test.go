package health_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/health"
	"berth.dev/berth/object"
)

// relatedObjects holds objects by name. The zero value may read nothing.
type relatedObjects map[string]*unstructured.Unstructured

func (s relatedObjects) Get(ref object.Ref) (*unstructured.Unstructured, bool) {
	return s[ref.Name], s != nil
}

func (s relatedObjects) Names(kind schema.GroupKind, _ string) (names []string, known bool) {
	for name, obj := range s {
		if obj.GetKind() == kind.Kind {
			names = append(names, name)
		}
	}
	return names, s != nil
}

func (s relatedObjects) List(schema.GroupKind, string) ([]*unstructured.Unstructured, bool) {
	return nil, s != nil
}

func (s relatedObjects) Owned(schema.GroupKind, string, types.UID) ([]*unstructured.Unstructured, bool) {
	return nil, s != nil
}

func (s relatedObjects) Events(string, types.UID) ([]*unstructured.Unstructured, bool) {
	return nil, s != nil
}

// changedAtNoon is metadata that dates the spec and names the controller.
const changedAtNoon = `metadata: {managedFields: [
	{manager: berth, time: "2026-01-01T12:00:00Z", fieldsV1: {"f:spec": {}}},
	{manager: annotator, time: "2026-01-01T12:00:50Z", fieldsV1: {"f:metadata": {}}},
	{manager: widget-operator, subresource: status, time: "2026-01-01T11:00:00Z"}]}, `

func afterNoon(d time.Duration) time.Time { return time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC).Add(d) }

func TestCustomResourceWithoutStatus(t *testing.T) {
	t.Parallel()
	definition := func(subresources, properties string) relatedObjects {
		return relatedObjects{"widgets.example.com": customResource(t, "CustomResourceDefinition.apiextensions.k8s.io",
			`spec: {versions: [{name: v1, subresources: {`+subresources+`}, schema: {openAPIV3Schema: {properties: {`+properties+`}}}}]}`)}
	}
	declared := definition("status: {}", "status: {properties: {conditions: {}}}")
	class := customResource(t, "GatewayClass.gateway.networking.k8s.io", "")
	gateway := customResource(t, "Gateway.gateway.networking.k8s.io", "spec: {gatewayClassName: absent}")
	const widget, route = "Widget.example.com", "HTTPRoute.gateway.networking.k8s.io"
	cases := []struct {
		name, kind, body string
		cluster          relatedObjects
		early, late      health.State
	}{
		{"conditions declared", widget, "", declared, health.Pending, health.Pending},
		{"conditions declared, other fields written", widget, "status: {url: x}", declared, health.Pending, health.Pending},
		{"conditions declared, generation observed", widget, "status: {observedGeneration: 2}", declared, health.Pending, health.Unverified},
		{"open status", widget, "", definition("status: {}", "status: {x-kubernetes-preserve-unknown-fields: true}"), health.Pending, health.Pending},
		{"a state under another name", widget, "", definition("status: {}", "status: {properties: {jobState: {}}}"), health.Pending, health.Pending},
		{"a gateway's policy", widget, "", definition("status: {}", "status: {properties: {ancestors: {}}}"), health.Unverified, health.Unverified},
		{"no status", widget, "", definition("", "spec: {}"), health.Ready, health.Ready},
		{"empty status", widget, "", definition("status: {}", "status: {type: object}"), health.Ready, health.Ready},
		{"definition unreadable", widget, "", nil, health.Pending, health.Unverified},
		{"unknown phase", widget, "status: {phase: Purple}", declared, health.Pending, health.Unverified},
		{"known to report", "Prometheus.monitoring.coreos.com", "", nil, health.Pending, health.Pending},
		{"known to stay silent", "PodMonitor.monitoring.coreos.com", "", nil, health.Ready, health.Ready},
		{"route, no controller", route, "", relatedObjects{}, health.Unverified, health.Unverified},
		{"route, a controller", route, "", relatedObjects{"envoy": class}, health.Pending, health.Unverified},
		{"route, classes unreadable", route, "", nil, health.Pending, health.Unverified},
		{"route, its Gateway has a controller", route, "spec: {parentRefs: [{name: edge}]}", relatedObjects{"absent": class, "edge": gateway}, health.Pending, health.Pending},
		{"route, another's controller", route, "spec: {parentRefs: [{name: edge}]}", relatedObjects{"envoy": class, "edge": gateway}, health.Unverified, health.Unverified},
	}
	for _, c := range cases {
		obj := customResource(t, c.kind, changedAtNoon+c.body)
		s := health.Situation{Now: afterNoon(59 * time.Second), Grace: time.Minute, Resource: "widgets", Cluster: c.cluster}
		early := health.NewJudge().Assess(obj, s)
		s.Now = afterNoon(time.Minute)
		late := health.NewJudge().Assess(obj, s)
		if early.State != c.early || late.State != c.late {
			t.Errorf("%s: got %+v, then %+v; want %s, then %s", c.name, early, late, c.early, c.late)
		}
		if c.early != c.late && !early.Recheck.Equal(s.Now) {
			t.Errorf("%s: recheck at %v, want %v", c.name, early.Recheck, s.Now)
		}
		if c.late == health.Pending && strings.Contains(late.Message, "berth.dev/wait: disabled") == strings.HasPrefix(late.Rule, "builtin/") {
			t.Errorf("%s: %q must say how to mark a silent kind, unless the kind is known to report", c.name, late.Message)
		}
	}
}

func TestChangedSpecWithNoMarker(t *testing.T) {
	t.Parallel()
	cases := []struct {
		before, now string
		early, late health.State
	}{
		{"Ready=True", "Ready=True", health.Pending, health.Unverified},
		{"Ready=False", "Ready=False", health.Pending, health.Pending},
		{"Stalled=True", "Stalled=True", health.Pending, health.Pending},
		{"Ready=True", "Ready=True/Updated", health.Ready, health.Ready},
		{"Ready=True@1", "Ready=True@1", health.Pending, health.Pending},
	}
	for _, c := range cases {
		before := customResource(t, "Widget.example.com", withConditions(c.before))
		before.SetGeneration(1)
		obj := customResource(t, "Widget.example.com", withConditions(c.now))
		for age, want := range map[time.Duration]health.State{9 * time.Second: c.early, 10 * time.Second: c.late} {
			s := health.Situation{Now: afterNoon(age), Written: afterNoon(0), Before: before, Grace: time.Minute, Cluster: relatedObjects{}}
			if got := health.NewJudge().Assess(obj, s); got.State != want {
				t.Errorf("%s to %s after %v: got %+v, want %s", c.before, c.now, age, got, want)
			}
		}
	}
}

func TestLaggingControllerIsNamed(t *testing.T) {
	t.Parallel()
	got := health.NewJudge().Judge(customResource(t, "Widget.example.com", changedAtNoon+withConditions("Ready=True@1")))
	const want = `controller "widget-operator" has not observed generation 2 (its status is about generation 1); behind since 2026-01-01T12:00:00Z`
	if got.Message != want {
		t.Errorf("got %q, want %q", got.Message, want)
	}
}
