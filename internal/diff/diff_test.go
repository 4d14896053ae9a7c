package diff_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"berth.dev/berth/internal/diff"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	if text == "" {
		return nil
	}
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestChangedLines(t *testing.T) {
	const (
		configMap = "apiVersion: v1\nkind: ConfigMap\n"
		secret    = "apiVersion: v1\nkind: Secret\n"
		live      = secret + `data: {same: c2FtZQ==, changed: aHVudGVyMg==, gone: eA==}
metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: older-value, hint: hunter2}}`
	)
	tests := []struct{ name, before, after, want string }{
		{"noise", configMap + `status: {a: b}
metadata: {name: a, uid: u, generation: 2, resourceVersion: "3", managedFields: [{}], labels: {berth.dev/instance: x}}`, configMap + "metadata: {name: a}", ""},
		{"change", configMap + "data: {a: b, c: d}", configMap + `data: {a: "true", c: d}`, "-  a: b\n+  a: \"true\"\n"},
		{"one line of a file", configMap + `data: {a: "x\nz\n"}`, configMap + `data: {a: "x\nw\n"}`, "-    z\n+    w\n"},
		{"create a Secret", "", secret + "stringData: {pin: 1}", "+apiVersion: v1\n+data:\n+  pin: '***'\n+kind: Secret\n"},
		{"change a Secret", live, secret + "stringData: {same: same, changed: other, new: z}", `-  changed: '*** (before)'
-  gone: '***'
+  changed: '*** (after)'
+  new: '***'
-metadata:
-  annotations:
-    hint: '***'
-    kubectl.kubernetes.io/last-applied-configuration: '***'
`},
		{"credentials in other kinds", "{password: a, token: same, secretName: b, env: [{name: DB_PASSWORD, value: c}, {name: DB_PASSWORD, value: c}]}",
			"{password: 1, token: same, secretName: d, env: [{name: A, value: e}, {name: DB_PASSWORD, value: c}, {name: DB_PASSWORD, value: f}]}",
			"+- name: A\n+  value: e\n-  value: '*** (before)'\n-password: '*** (before)'\n-secretName: b\n+  value: '*** (after)'\n+password: '*** (after)'\n+secretName: d\n"},
		{"prune a Secret", secret + "data: {a: eA==}", "", "-apiVersion: v1\n-data:\n-  a: '***'\n-kind: Secret\n"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			before := parse(t, test.before)
			unified, _ := diff.Objects(before, parse(t, test.after))
			var changed strings.Builder
			for line := range strings.Lines(unified) {
				if line[0] == '+' || line[0] == '-' {
					changed.WriteString(line)
				}
			}
			if d := cmp.Diff(test.want, changed.String()); d != "" {
				t.Error(d)
			}
			if d := cmp.Diff(parse(t, test.before), before); d != "" {
				t.Errorf("the object was modified: %s", d)
			}
		})
	}
}

func BenchmarkLargeFileRewritten(b *testing.B) {
	version := func(word string) *unstructured.Unstructured {
		var text strings.Builder
		for i := range 50_000 {
			fmt.Fprintln(&text, word, i)
		}
		return &unstructured.Unstructured{Object: map[string]any{"data": map[string]any{"file": text.String()}}}
	}
	before, after := version("before"), version("after")
	for b.Loop() {
		diff.Objects(before, after)
	}
}

func TestRestartsPods(t *testing.T) {
	tests := []struct {
		kind, after string
		want        bool
	}{
		{"Deployment", "template: {image: b}", true},
		{"DaemonSet", "template: {image: b}", true},
		{"Deployment", "template: {image: a}, replicas: 5", false},
		{"Deployment", "template: {image: b}, replicas: 0", false},
		{"Deployment", "template: {image: b}, paused: true", false},
		{"StatefulSet", "template: {image: b}, updateStrategy: {type: OnDelete}", false},
		{"ReplicaSet", "template: {image: b}", false},
	}
	for _, test := range tests {
		head := "apiVersion: apps/v1\nkind: " + test.kind + "\nspec: "
		if _, got := diff.Objects(parse(t, head+"{template: {image: a}}"), parse(t, head+"{"+test.after+"}")); got != test.want {
			t.Errorf("%s with %s: got %v", test.kind, test.after, got)
		}
	}
}
