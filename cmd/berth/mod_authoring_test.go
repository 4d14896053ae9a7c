package main

import (
	"os"
	"strings"
	"testing"

	"cuelang.org/go/cue/parser"
)

func writeModuleFile(t *testing.T, name, content string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

const widgetCRD = `apiVersion: v1
kind: Namespace
metadata: {name: widgets}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1beta1
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
  - name: v1
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          apiVersion: {type: string}
          metadata: {type: object}
          note: {type: string}
          status: {type: object, properties: {phase: {type: string}}}
          spec:
            type: object
            required: [size, mode]
            properties:
              size: {type: integer, minimum: 1}
              mode: {type: string, enum: [fast, safe], default: safe}
              port: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {known: {type: string}}}
              any: {x-kubernetes-preserve-unknown-fields: true}
              template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
              tags: {type: object, additionalProperties: {type: string}}
              owner: {type: string, nullable: true}
              source:
                type: object
                properties: {git: {type: string}, oci: {type: string}, path: {type: string}}
                oneOf: [{required: [git]}, {required: [oci]}]
`

func TestModVendorCRD(t *testing.T) {
	t.Chdir(t.TempDir())
	runMod(t, "mod init shop", "", false, "")
	widget := func(fields string) {
		writeModuleFile(t, "shop/widget.cue", `package main
import (
	widgetv1 "example.com/widget/v1"
	old "example.com/widget/v1beta1"
)
_metadata: {name: "w", namespace: "default"}
timoni: apply: widget: [
	widgetv1.#Widget & {metadata: _metadata, spec: widgetv1.#WidgetSpec, `+fields+`},
	old.#Widget & {metadata: {name: "old", namespace: "default"}, anything: 1},
]`)
	}
	widget(`note: "n", spec: {size: 1, port: "http", free: other: 1, any: [1], tags: a: "b", owner: null, source: {git: "g", path: "p"}, template: {apiVersion: "v1", kind: "Pod", spec: {}}}`)
	runMod(t, "mod vet shop", "", true, "run 'berth mod vendor crd -f FILE'")
	runMod(t, "mod vendor crd shop -f -", widgetCRD, false, "vendored example.com/widget/v1beta1\nvendored example.com/widget/v1\n")
	if built := runMod(t, "build shop ./shop", "", false, "apiVersion: example.com/v1\nkind: Widget\n"); strings.Contains(built, "mode:") {
		t.Errorf("the server's default was filled in:\n%s", built)
	}
	for fields, want := range map[string]string{
		`spec: {size: 1, szie: 1}`:                      "szie: field not allowed",
		`spec: {size: 1, source: {git: "g", pth: "p"}}`: "pth: field not allowed",
		`spec: size: 0`:                                 "spec.size: invalid value 0",
		`spec: {size: 1, mode: "slow"}`:                 "spec.mode",
		`spec: {}`:                                      "spec.size: field is required",
		`spec: size: 1, status: phase: "Ready"`:         "status: field not allowed",
	} {
		widget(fields)
		runMod(t, "mod vet shop", "", true, want)
	}

	runMod(t, "mod vendor crd shop -f -", strings.Split(widgetCRD, "---")[0], true, "no CustomResourceDefinition")
	runMod(t, "mod vendor crd shop -f -", strings.Replace(widgetCRD, "group: example.com", "group: ../..", 1), true, "stdin:5: CustomResourceDefinition/widgets.example.com: its group")
	runMod(t, "mod vendor crd -f -", widgetCRD, true, "not a module")
	runMod(t, "mod vendor crdz", "", true, `did you mean "crd"`)
}

func TestModVetFindsAMisspeltFieldWithoutSchemas(t *testing.T) {
	t.Chdir(t.TempDir())
	runMod(t, "mod init shop", "", false, "")
	for object, want := range map[string]string{
		`apiVersion: "apps/v1", kind: "Deployment", spec: replcas: 1`:                                 `Deployment/x: unknown field spec.replcas; did you mean "replicas"?`,
		`apiVersion: "v1", kind: "Pod", spec: containers: [{name: "a", imag: "b"}]`:                   `unknown field spec.containers[0].imag; did you mean "image"?`,
		`apiVersion: "example.com/v1", kind: "Widget", metadata: lables: {}`:                          `unknown field metadata.lables`,
		`apiVersion: "example.com/v1", kind: "Widget", spec: anything: 1`:                             "",
		`apiVersion: "apps/v1", kind: "ControllerRevision", data: anything: 1`:                        "",
		`apiVersion: "v1", kind: "Pod", spec: volumes: [{name: "a", configMap: name: "b"}]`:           "",
		`apiVersion: "v1", kind: "ResourceQuota", metadata: labels: a: "b", spec: hard: "a.b/c": "1"`: "",
	} {
		writeModuleFile(t, "shop/more.cue", "package main\ntimoni: apply: more: [{metadata: name: \"x\", "+object+"}]")
		runMod(t, "mod vet shop", "", want != "", want)
	}
}

func TestModShow(t *testing.T) {
	t.Chdir(t.TempDir())
	runMod(t, "mod init shop", "", false, "")
	runMod(t, "mod show readme shop", "", false, "# shop\n")
	writeModuleFile(t, "shop/more.cue", `package main
#Config: {
	// The <public> name.
	host!: string
	backup: {
		// How often.
		schedule: string
		targets?: [...{
			// A comment inside a type.
			url:   string
			keep?: int
		}]
	}
}`)
	writeModuleFile(t, "shop/values.cue", "package main\nvalues: backup: schedule: \"daily\"")
	config := runMod(t, "mod show config shop", "", false, "\treplicas: *1 | int & >=0\n")
	for _, want := range []string{
		"\t// The <public> name.\n\thost!: string\n",
		"\tbackup: {\n\t\t// How often.\n\t\tschedule: string // default: \"daily\"\n\t\ttargets?: [...{url: string, keep?: int}]\n\t}\n",
	} {
		if !strings.Contains(config, want) {
			t.Errorf("no %q in:\n%s", want, config)
		}
	}
	if _, err := parser.ParseFile("config", config); err != nil {
		t.Error(err)
	}

	const before, after = "# shop\n\n| a |\n|---|\n\n## Configuration\n\nText.\n\n", "\nMore.\n\n## Next\n\n| b |\n|---|\n"
	writeModuleFile(t, "old.md", before+"| old |\n|---|\n"+after)
	for file, around := range map[string][2]string{"old.md": {before, "|\n" + after}, "new.md": {"## Configuration\n\n", "|\n"}} {
		for range 2 {
			runMod(t, "mod show config shop -o "+file, "", false, file)
		}
		data, _ := os.ReadFile(file)
		text := string(data)
		if !strings.HasPrefix(text, around[0]+"| Key |") || !strings.HasSuffix(text, around[1]) || strings.Contains(text, "| old |") ||
			strings.Count(text, "| `replicas:` | `*1 \\| int & >=0` | `1` |  |\n") != 1 || !strings.Contains(text, "The &lt;public> name.") {
			t.Errorf("%s is:\n%s", file, text)
		}
	}
	t.Setenv("BERTH_OUTPUT", "json")
	runMod(t, "mod show config shop", "", false, "#Config: {")
}

func TestASignatureThatIsAskedForIsNeverPassedOver(t *testing.T) {
	const module = "build shop oci://localhost:1/shop "
	for line, want := range map[string]string{
		module + "--verify=":                                               "use cosign",
		module + "--cosign-key k":                                          "need --verify cosign",
		module + "--verify cosign --certificate-identity me":               "needs --cosign-key, or both",
		module + "--verify cosign --cosign-key k --certificate-identity i": "goes with none",
		"build shop ./shop --verify cosign --cosign-key k":                 "is for oci:// sources",
		"build shop -f - --verify cosign --cosign-key k":                   "is for oci:// sources",
		"mod show readme --verify cosign --cosign-key k":                   "is for oci:// sources",
		"bundle build -f - --cosign-key k":                                 "need --verify cosign",
		"bundle vet -f - --verify cosign":                                  "unknown flag",
	} {
		runMod(t, line, "", true, want)
	}
}
