//go:build node

package node

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/e2e/harness"
)

func TestTheJobRecipeDeploysWithThePodsCredentials(t *testing.T) {
	e := setup(t)
	must := func(data []byte, err error) []byte {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	e.Apply("admin", string(must(os.ReadFile("../../examples/pipelines/deployer.yaml"))))
	e.Apply("admin", `{apiVersion: v1, kind: ConfigMap, metadata: {name: shop-manifests},
  data: {settings.yaml: "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"}}`)
	var job batchv1.Job
	must(nil, yaml.UnmarshalStrict(must(os.ReadFile("../../examples/pipelines/job.yaml")), &job))
	server, err := url.Parse(e.User.Server)
	must(nil, err)
	runFromNode(&job.Spec.Template.Spec, e.Binary(), server)

	e.Pipe(string(must(yaml.Marshal(job))), "apply", "deployer", "-f", "-").Exits(0)
	e.Berth("status", "shop").Exits(0).Says(`^ready +ConfigMap/settings`, `^source +/deploy$`)
}

// runFromNode stands in for an image that holds berth, and for the cluster IP
// of the API server, which nothing serves here.
func runFromNode(pod *corev1.PodSpec, berth string, server *url.URL) {
	container := &pod.Containers[0]
	pod.HostNetwork, container.Image = true, harness.RealImage
	container.Env = []corev1.EnvVar{
		{Name: "PATH", Value: filepath.Dir(berth)},
		{Name: "KUBERNETES_SERVICE_HOST", Value: server.Hostname()},
		{Name: "KUBERNETES_SERVICE_PORT", Value: server.Port()},
	}
	libraries, _ := filepath.Glob("/lib*")
	for i, path := range append(libraries, "/usr/lib", filepath.Dir(berth)) {
		name := fmt.Sprint("node-", i)
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path, ReadOnly: true})
	}
}
