package kustomize_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/bundles/kustomize"
)

const (
	marker = "hunter2marker"
	web    = `# The shop.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  paused: false
`
	secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n  a: " + marker + "\n"
)

func enter(t *testing.T, files map[string]string) {
	t.Helper()
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", tree); err != nil {
		t.Fatal(err)
	}
}

func TestOverlayKeepsOrigins(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(web)
	if err != nil {
		t.Fatal(err)
	}
	enter(t, map[string]string{
		"base/kustomization.yaml": "\ufeffresources: [web.yaml]\r\nconfigMapGenerator: [{name: web, files: [note.txt]}]\r\n",
		"base/web.yaml":           utf16,
		"base/note.txt":           "\ufeffkept",
		"prod/kustomization.yaml": "resources: [../base]\nnamePrefix: prod-\nreplicas: [{name: web, count: 3}]\n" +
			"generatorOptions: {disableNameSuffixHash: true}\n",
	})
	objs, err := kustomize.Build(t.Context(), "prod")
	if err != nil || len(objs) != 2 {
		t.Fatalf("got %d objects, %v", len(objs), err)
	}
	config, deployment := objs[0], objs[1]
	want := map[string]any{
		"apiVersion": "apps/v1", "kind": "Deployment", "metadata": map[string]any{"name": "prod-web"},
		"spec": map[string]any{"replicas": int64(3), "paused": false},
	}
	if diff := cmp.Diff(want, deployment.Object); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(map[string]any{"note.txt": "\ufeffkept"}, config.Object["data"]); diff != "" {
		t.Error(diff)
	}
	got := []string{config.Origin.String(), deployment.OriginOf("spec", "paused").String(), deployment.OriginOf("spec", "replicas").String()}
	if diff := cmp.Diff([]string{"base/kustomization.yaml", "base/web.yaml:8", "base/web.yaml:2"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestValidationErrors(t *testing.T) {
	for name, c := range map[string]struct{ kustomization, other, want string }{
		"no objects":                   {"resources: []\nnamespace: a", "", "no Kubernetes objects"},
		"missing file":                 {"resources: [gone.yaml]", "", "gone.yaml"},
		"unknown field":                {"resorces: [other.yaml]", "", "resorces"},
		"bad resource":                 {"resources: [other.yaml]", secret + "  a: b\n", `app/other.yaml:6: key "a" is repeated`},
		"outside its root":             {"resources: [../outside.yaml]", "", "is not in or below"},
		"helm":                         {"helmCharts: [{name: x}]", "", "enable-helm"},
		"bad literal":                  {"secretGenerator: [{name: s, literals: [a=" + marker + ", " + marker + "]}]", "", "not KEY=VALUE"},
		"bad inline patch":             {"resources: [other.yaml]\npatches: [{patch: 'stringData: {a: " + marker + "}'}]", secret, "patch"},
		"bad patch file":               {"patches: [{path: other.yaml}]", "stringData: {a: " + marker + "}", "patch"},
		"bad old patch":                {"patchesStrategicMerge: [other.yaml]", "stringData: {a: " + marker + "}", "PatchStrategicMerge"},
		"inline patch tried as a path": {"patchesStrategicMerge: ['data: {a: " + marker + "}']", "", "(inline YAML)"},
		"nothing to merge":             {"secretGenerator: [{name: s, behavior: merge, literals: [a=" + marker + "]}]", "", `generator "s" does not exist`},
		"literal under envs":           {"secretGenerator: [{name: s, envs: [a=" + marker + "]}]", "", "no such file"},
		"long env line":                {"configMapGenerator: [{name: s, envs: [other.yaml]}]", "a=" + strings.Repeat("b", 1<<16), "other.yaml:1: kustomize cannot read a line"},
		"repeated field":               {"resources: [other.yaml]\nresources: []", secret, `kustomization.yaml:2: key "resources" is repeated`},
		"patch of wrong type": {
			"resources: [other.yaml]\npatches: [{patch: '{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: [" + marker + "]}'}]",
			secret, "wrong node kind",
		},
	} {
		t.Run(name, func(t *testing.T) {
			enter(t, map[string]string{"app/kustomization.yaml": c.kustomization, "app/other.yaml": c.other, "outside.yaml": web})
			_, err := kustomize.Build(t.Context(), "app")
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), marker) {
				t.Errorf("got %v, want %q and no secret", err, c.want)
			}
		})
	}
}

func TestCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := kustomize.Build(ctx, "."); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestASchemaStaysWithItsKustomization(t *testing.T) {
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: %s}]}}"
	patched := "resources: [pod.yaml]\npatches: [{patch: '" + fmt.Sprintf(pod, "second") + "'}]\n"
	enter(t, map[string]string{
		"own/kustomization.yaml":   patched + "openapi: {path: schema.json}",
		"own/schema.json":          `{"definitions": {}}`,
		"own/pod.yaml":             fmt.Sprintf(pod, "first"),
		"usual/kustomization.yaml": patched,
		"usual/pod.yaml":           fmt.Sprintf(pod, "first"),
	})
	// Without Kubernetes' schema, a patch replaces the list that it would merge.
	var builds sync.WaitGroup
	for range 3 {
		for dir, want := range map[string]int{"own": 1, "usual": 2} {
			builds.Go(func() {
				objs, err := kustomize.Build(t.Context(), dir)
				if err != nil {
					t.Error(err)
				} else if got, _, _ := unstructured.NestedSlice(objs[0].Object, "spec", "containers"); len(got) != want {
					t.Errorf("%s has the containers %v, want %d", dir, got, want)
				}
			})
		}
	}
	builds.Wait()
}
