package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"berth.dev/berth/internal/redact"
)

func writeBundleOf(t *testing.T, objects ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"app.yaml": strings.Join(objects, "---\n"),
		"b.cue":    `bundle: {apiVersion: "v1alpha1", name: "shop", instances: app: {namespace: "shop", manifests: ["app.yaml"]}}`,
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func named(apiVersion, kind, name string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n", apiVersion, kind, name)
}

func TestBundleBuildSortsByKind(t *testing.T) {
	sorted := []string{
		named("v1", "Namespace", "z"), named("v1", "ConfigMap", "a"), named("v1", "ConfigMap", "b"), named("example.com/v1", "Dial", "a"),
		named("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "a"),
	}
	writeBundleOf(t, sorted[4], sorted[2], sorted[3], sorted[1], sorted[0])
	if got, want := runMod(t, "bundle build -f b.cue", "", false, ""), "---\n# Instance: app\n---\n"+strings.Join(sorted, "---\n"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	runMod(t, "--registry-insecure bundle build -f b.cue --output-dir out", "", false, "")
	if got, err := os.ReadFile("out/app/example.com_v1_dial_a.yaml"); string(got) != sorted[3] {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestBundleBuildNeverWritesOneObjectOverAnother(t *testing.T) {
	const rbac = "rbac.authorization.k8s.io/v1"
	writeBundleOf(t, named(rbac, "Role", "reader"), named(rbac, "Role", "Reader"))
	runMod(t, "bundle build -f b.cue --output-dir out", "", true, "two objects would be written")
}

func TestBundleToDeleteIsNamedOnceOnTheCommandLine(t *testing.T) {
	t.Setenv("KUBECONFIG", os.DevNull)
	t.Setenv("BERTH_NAME", "shop")
	runMod(t, "bundle delete", "", true, "name the bundle")
	runMod(t, "bundle delete shop --name other", "", true, "name the bundle")
}

func TestTimonisLogFlags(t *testing.T) {
	for line, want := range map[string]string{
		"version":                    "text ",
		"version --log-pretty=false": "json ",
		"version --log-color=false --cache-dir unused": "text 1",
	} {
		t.Setenv("NO_COLOR", "")
		a := &app{stdout: new(strings.Builder), stderr: new(strings.Builder), redactor: redact.New()}
		root := newRootCommand(a)
		root.SetArgs(strings.Fields(line))
		if err := root.Execute(); err != nil || a.output.LogFormat+" "+a.getenv("NO_COLOR") != want {
			t.Errorf("%s: log format %q, NO_COLOR %q, error %v", line, a.output.LogFormat, a.getenv("NO_COLOR"), err)
		}
	}
}
