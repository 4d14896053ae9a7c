package object_test

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"berth.dev/berth/object"
)

func inProd(t *testing.T, apiVersion, kind, body string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("# flow style\n{"+body+"}"), &obj.Object); err != nil {
		t.Fatal(err)
	}
	obj.SetAPIVersion(apiVersion)
	obj.SetKind(kind)
	obj.SetNamespace("prod")
	return obj
}

func TestReferences(t *testing.T) {
	const pod = `{serviceAccountName: sa, priorityClassName: high, imagePullSecrets: [{name: pull}],
		initContainers: [{envFrom: [{configMapRef: {name: env, optional: true}}]}],
		containers: [{env: [{value: x}, {valueFrom: {secretKeyRef: {name: db, key: url}}}]}],
		volumes: [{secret: {secretName: tls}}, {persistentVolumeClaim: {claimName: data}},
			{projected: {sources: [{configMap: {name: cfg, items: [{key: a}, {key: b}]}}]}}]}`
	ofPod := []string{
		"ServiceAccount/prod/sa", "Secret/prod/pull?", "PriorityClass/high", "ConfigMap/prod/env?", "Secret/prod/db#url",
		"Secret/prod/tls", "PersistentVolumeClaim/prod/data", "ConfigMap/prod/cfg#a", "ConfigMap/prod/cfg#b",
	}
	for _, tt := range []struct {
		apiVersion, kind, body string
		want                   []string
	}{
		{"v1", "Pod", "spec: " + pod, ofPod},
		{"apps/v1", "Deployment", "spec: {template: {spec: " + pod + "}}", ofPod},
		{"batch/v1", "CronJob", "spec: {jobTemplate: {spec: {template: {spec: " + pod + "}}}}", ofPod},
		{"example.com/v1", "Deployment", "spec: {template: {spec: " + pod + "}}", nil},
		{"v1", "Pod", "spec: {containers: 3, volumes: [x, {secret: [1]}], serviceAccountName: {a: b}}", nil},
		{"v1", "PersistentVolumeClaim", "spec: {volumeName: v, storageClassName: fast}", []string{"PersistentVolume/v", "StorageClass/fast?"}},
		{
			"rbac.authorization.k8s.io/v1", "RoleBinding",
			"roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: User, name: u}, {kind: ServiceAccount, name: sa, namespace: ci}]",
			[]string{"ClusterRole/view", "ServiceAccount/ci/sa?"},
		},
		{
			"networking.k8s.io/v1", "Ingress", "spec: {tls: [{secretName: tls}], rules: [{http: {paths: [{backend: {service: {name: web}}}]}}]}",
			[]string{"Service/prod/web", "Secret/prod/tls?"},
		},
		{"autoscaling/v2", "HorizontalPodAutoscaler", "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}", []string{"Deployment/prod/web"}},
		{"admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "webhooks: [{clientConfig: {service: {name: hook, namespace: sys}}}]", []string{"Service/sys/hook"}},
		{"tekton.dev/v1", "PipelineRun", "spec: {pipelineRef: {name: build}, workspaces: [{name: w, secret: {secretName: git}}]}", []string{"Pipeline/prod/build", "Secret/prod/git"}},
		{
			"tekton.dev/v1", "Pipeline",
			"spec: {workspaces: [{name: w}], tasks: [{taskRef: {name: test}}, {taskRef: {name: far, resolver: git}}, {taskRef: {name: $(params.x)}}], finally: [{taskSpec: {steps: [{ref: {name: tell}}]}}]}",
			[]string{"Task/prod/test", "StepAction/prod/tell"},
		},
	} {
		t.Run(tt.kind, func(t *testing.T) {
			var got []string
			for _, ref := range object.References(inProd(t, tt.apiVersion, tt.kind, tt.body)) {
				text := ref.String()
				if ref.Key != "" {
					text += "#" + ref.Key
				}
				if ref.Optional {
					text += "?"
				}
				got = append(got, text)
			}
			if !slices.Equal(got, tt.want) {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestImages(t *testing.T) {
	job := inProd(t, "batch/v1", "Job", "spec: {template: {spec: {initContainers: [{image: b}], containers: [{image: b}, {image: a}]}}}")
	if got, want := object.Images(job), []string{"a", "b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
