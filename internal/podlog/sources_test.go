package podlog

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func TestSourcesAreTheContainersThatHaveRun(t *testing.T) {
	pod := &unstructured.Unstructured{}
	err := yaml.Unmarshal([]byte(`
status:
  initContainerStatuses: [{name: done, state: {terminated: {}}}]
  containerStatuses:
  - {name: up, restartCount: 2, state: {running: {}}}
  - {name: unborn, state: {waiting: {}}}
  - {name: resting, restartCount: 1, state: {waiting: {}}, lastState: {terminated: {}}}
`), &pod.Object)
	if err != nil {
		t.Fatal(err)
	}
	up := Source{Container: "up", Restarts: 2}
	all, running := Sources(pod)
	if !slices.Equal(all, []Source{{Container: "done"}, up, {Container: "resting", Restarts: 1}}) || !slices.Equal(running, []Source{up}) {
		t.Errorf("all = %v, running = %v", all, running)
	}
}
