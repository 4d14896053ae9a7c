package restart

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestLeftToReloader(t *testing.T) {
	const auto, exclude = `reloader.stakater.com/auto: "true"`, "configmaps.exclude.reloader.stakater.com/reload"
	parse := func(format string, args ...any) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), &obj.Object); err != nil {
			t.Fatal(err)
		}
		return obj
	}
	for _, tt := range []struct {
		workload, template, source string
		want                       bool
	}{
		{},
		{workload: auto, want: true},
		{template: auto, want: true},
		{workload: `reloader.stakater.com/auto: "True"`, want: true},
		{workload: `reloader.stakater.com/auto: "false"`, template: auto},
		{workload: "configmap.reloader.stakater.com/reload: other", template: auto},
		{workload: "secret.reloader.stakater.com/reload: other", template: auto, want: true},
		{workload: `configmap.reloader.stakater.com/auto: "true"`, want: true},
		{workload: `secret.reloader.stakater.com/auto: "true"`},
		{workload: `configmap.reloader.stakater.com/reload: "other, set.*"`, want: true},
		{workload: "configmap.reloader.stakater.com/reload: set"},
		{workload: auto, source: `reloader.stakater.com/ignore: "true"`},
		{workload: auto + ", " + exclude + `: "other, settings"`},
		{workload: auto + ", " + exclude + ": set.*", want: true},
		{template: auto + ", " + exclude + ": settings", want: true},
		{workload: `reloader.stakater.com/search: "true"`},
		{workload: `reloader.stakater.com/search: "true"`, source: `reloader.stakater.com/match: "true"`, want: true},
	} {
		workload := parse("{metadata: {annotations: {%s}}, spec: {template: {metadata: {annotations: {%s}}}}}", tt.workload, tt.template)
		if got := LeftToReloader(workload, parse("{kind: ConfigMap, metadata: {name: settings, annotations: {%s}}}", tt.source)); got != tt.want {
			t.Errorf("%+v: got %t", tt, got)
		}
	}
}
