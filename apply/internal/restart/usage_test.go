package restart

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/object"
)

func TestVolumeIsReadOnceUnlessARunningContainerMountsIt(t *testing.T) {
	const (
		whole   = "volumeMounts: [{name: settings, mountPath: /settings}]"
		oneFile = "volumeMounts: [{name: settings, mountPath: /other, subPath: other}]"
	)
	for name, test := range map[string]struct {
		init, app, items string
		restarts         bool
	}{
		"only the app":                   {app: whole},
		"only an init container":         {init: whole, restarts: true},
		"an init container and the app":  {init: whole, app: whole},
		"a sidecar":                      {init: "restartPolicy: Always, " + whole},
		"the app mounts another file":    {init: whole, app: oneFile, restarts: true},
		"the volume has the changed key": {init: whole, items: "{key: mode, path: mode}", restarts: true},
		"the volume has another key":     {init: whole, items: "{key: other, path: other}"},
	} {
		t.Run(name, func(t *testing.T) {
			var workload unstructured.Unstructured
			if err := yaml.Unmarshal([]byte(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {
  initContainers: [{name: init, `+test.init+`}], containers: [{name: app, `+test.app+`}],
  volumes: [{name: settings, configMap: {name: settings, items: [`+test.items+`]}}]}}}}`), &workload); err != nil {
				t.Fatal(err)
			}
			usage := UsageOf(&workload, object.Ref{Kind: "ConfigMap", Name: "settings"}, false)
			before, after := usage.Hash(Values{"mode": "a", "other": "x"}), usage.Hash(Values{"mode": "b", "other": "x"})
			if restarts := before != after; restarts != test.restarts {
				t.Errorf("restarts = %v, want %v: %+v", restarts, test.restarts, usage)
			}
		})
	}
}
