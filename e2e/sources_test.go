package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"berth.dev/berth/e2e/rig"
)

const (
	sourcePassword   = "correct-horse-4711"
	sourceCiphertext = "ENC[AES256_GCM,data:Tr7o1w==,iv:1tzyNNfUkI4=,tag:k4AG0A==,type:str]"
	sourceConfigMap  = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n"
	sourceSecretHead = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n"
	sourceSecret     = sourceSecretHead + "stringData:\n  password: " + sourcePassword + "\n"
)

// writeSecretModule writes a module that puts values.password into the Secret db.
func writeSecretModule(e *rig.Env) {
	e.Write("module/cue.mod/module.cue", `module: "example.com/db", language: version: "v0.12.0"`)
	e.Write("module/values.cue", "package main\nvalues: {}\n")
	e.Write("module/timoni.cue", `package main
values: close({password: *"unset" | string})
timoni: {
	apiVersion: "v1alpha1"
	instance: {name: string @tag(name), namespace: string @tag(namespace)}
	apply: all: [{apiVersion: "v1", kind: "Secret", metadata: {name: "db", namespace: instance.namespace}, stringData: password: values.password}]
}
`)
	e.Write("bundle.cue", `bundle: {apiVersion: "v1alpha1", name: "db", instances: db: {namespace: "$NS", module: url: "file://module"}}`)
}

func expectSourcePassword(t *testing.T, e *rig.Env) {
	t.Helper()
	expectNoWrites(t, e)
	if got := e.Field("secret/db", ".data.password"); got != base64.StdEncoding.EncodeToString([]byte(sourcePassword)) {
		t.Errorf("the password has become %q", got)
	}
}

// serveFiles serves the test's directory on loopback.
func serveFiles(t *testing.T, e *rig.Env) (url string) {
	server := httptest.NewServer(http.FileServer(http.Dir(e.Dir)))
	t.Cleanup(server.Close)
	return server.URL
}

func TestWhatAFailedCommandLeftInAFileIsRefused(t *testing.T) {
	e := setup(t)
	writeSecretModule(e)
	e.Write("deploy/settings.yaml", sourceConfigMap)
	e.Write("deploy/notes.yaml", "owner: payments\n")
	e.Write("deploy/values.yaml", "")
	e.Write("deploy/secret.yaml", sourceSecret)
	e.Write("kustomization.yaml", "resources: [deploy/settings.yaml, deploy/secret.yaml]")
	e.Write("remote/kustomization.yaml", "resources: ["+serveFiles(t, e)+"/deploy/secret.yaml]\nconfigMapGenerator: [{name: a}]")
	e.Write("patched/kustomization.yaml", "resources: [base.yaml]\npatches: [{path: secret.yaml}]")
	e.Write("patched/base.yaml", sourceSecretHead)
	e.Write("generated/kustomization.yaml", "secretGenerator: [{name: db, envs: [secret.yaml]}]")
	e.Write("embedded/kustomization.yaml", "secretGenerator: [{name: db, files: [password=secret.yaml]}]")
	e.Berth("apply", "shop", "-f", "deploy").Exits(0)

	e.Requests()
	for _, left := range []string{"", "\r\n", "null\n", "Error: failed to decrypt\n", "404: Not Found", `{"errors":["permission denied"]}`} {
		for _, dir := range []string{"deploy", "patched", "generated", "embedded"} {
			e.Write(dir+"/secret.yaml", left)
		}
		for _, source := range []string{"-f=deploy", "-k=.", "-k=remote", "-k=patched", "-k=generated"} {
			e.Berth("apply", "shop", source).Exits(1).Says(`secret\.yaml`)
		}
		e.Berth("bundle", "apply", "-f", "bundle.cue", "-f", "deploy/secret.yaml").Exits(1).Says(`secret\.yaml`)
		if left == "" {
			e.Berth("apply", "shop", "-k=embedded").Exits(1).Says(`secret\.yaml: the file is empty`)
		}
	}
	expectSourcePassword(t, e)

	e.Write("deploy/secret.yaml", "---\n# Source: shop/templates/secret.yaml\n")
	e.Berth("diff", "shop", "-k", ".").Exits(0)
	e.Berth("diff", "shop", "-f", "deploy").Exits(0)
	if err := os.Remove(filepath.Join(e.Dir, "deploy/secret.yaml")); err != nil {
		t.Fatal(err)
	}
	e.Berth("apply", "shop", "-f", "deploy").Exits(0)
	e.AwaitGone("secret/db")
}

func TestNoErrorFromASourceQuotesASecret(t *testing.T) {
	e := setup(t)
	writeSecretModule(e)
	e.Vars = append(e.Vars, "GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY="+e.Write("summary.md", ""))
	url := serveFiles(t, e)
	// The redactor ignores so short a value, so these sources must not be quoted at all.
	const short = "q7zX"
	secretIn := func(namespace string) string {
		return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: db, namespace: %s}\nstringData: {a: %s, b: %s}\n", namespace, sourcePassword, short)
	}
	for name, content := range map[string]string{
		"flow.yaml":                    sourceSecretHead + "stringData: {password:" + sourcePassword + "}\n",
		"key.json":                     `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password=` + sourcePassword + `": ""}}`,
		"conflict/kustomization.yaml":  "namespace: one\nresources: [secrets.yaml]",
		"conflict/secrets.yaml":        secretIn("a") + "---\n" + secretIn("b"),
		"remote/kustomization.yaml":    "namespace: one\nresources: [" + url + "/conflict/secrets.yaml]",
		"env/kustomization.yaml":       "secretGenerator: [{name: db, envs: [db.env]}]",
		"env/db.env":                   "USER=app\nPASSWORD: " + sourcePassword + "\n",
		"literal/kustomization.yaml":   "secretGenerator: [{name: db, literals: ['PASSWORD: " + sourcePassword + "==']}]",
		"merge/kustomization.yaml":     "secretGenerator: [{name: db, behavior: merge, literals: [a=" + sourcePassword + ", b=" + short + "]}]",
		"patch/kustomization.yaml":     "patches: [{path: a.yaml, patch: 'stringData: {a: " + sourcePassword + ", b: " + short + "}'}]",
		"flowpatch/kustomization.yaml": "patches: [{patch: 'stringData: {password:" + sourcePassword + "}'}]",
		"replace/kustomization.yaml":   "resources: [db.yaml]\nreplacements: [{source: {kind: Secret, fieldPath: stringData.b, options: {delimiter: /, index: 3}}, targets: [{select: {kind: Secret}}]}]",
		"replace/db.yaml":              secretIn("a"),
		"vars/db.yaml":                 secretIn("a"),
		"vars/pod.yaml":                "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: {containers: [{name: a, args: [$(A)]}]}",
		"values-flow.yaml":             "values: {password:" + sourcePassword + "}",
		"values-unquoted.cue":          "values: {password:" + short + "}",
		"values-words.cue":             "values: password: [1 " + short + "]\nimport " + short,
		"values-unquoted.json":         `{"values": {"password": ` + short + `}}`,
		"bundle-unquoted.cue":          "bundle: instances: db: values: {password:" + short + "}",
		"runtime-unquoted.cue":         "runtime: {token:" + short + "}",
	} {
		e.Write(name, content)
	}
	for command, want := range map[string]string{
		"apply db -f flow.yaml":                              `flow.yaml:4: .*space`,
		"apply db -f -":                                      `stdin:4: .*space`,
		"apply db -f " + url + "/flow.yaml":                  `flow.yaml:4: .*space`,
		"apply db -f key.json":                               `key.json:1: Secret/db: a key`,
		"apply db -k conflict":                               `ID conflict.*Secret/one/db`,
		"apply db -k remote":                                 `ID conflict.*Secret/one/db`,
		"apply db -k env":                                    `db.env:2: .*KEY=VALUE`,
		"apply db -k literal":                                `Secret/db\S*: a key`,
		"apply db -k merge":                                  `cannot merge or replace`,
		"apply db -k patch":                                  `patch and path`,
		"apply db -k flowpatch":                              `kustomization.yaml.*space`,
		"apply db -k replace":                                `out of bounds`,
		"apply db ./module -f values-flow.yaml":              `values-flow.yaml:1: .*space`,
		"apply db ./module -f values-unquoted.cue":           `values-unquoted.cue:1: values.password`,
		"apply db ./module -f values-words.cue":              `values-words.cue:1`,
		"apply db ./module -f values-unquoted.json":          `values-unquoted.json:1`,
		"bundle apply -f bundle.cue -f bundle-unquoted.cue":  `bundle-unquoted.cue:1`,
		"bundle apply -f bundle.cue -r runtime-unquoted.cue": `runtime-unquoted.cue:1`,
	} {
		report := e.Write("report.json", "")
		stdin := sourceSecretHead + "stringData: {password:" + sourcePassword + "}\n"
		result := e.Pipe(stdin, append(strings.Fields(command), "--report", report)...).Exits(1).Says(want)
		said := []string{result.Stdout, result.Stderr}
		for _, file := range []string{report, filepath.Join(e.Dir, "summary.md")} {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			said = append(said, string(text))
		}
		for _, secret := range []string{sourcePassword, short, base64.StdEncoding.EncodeToString([]byte(sourcePassword))} {
			if strings.Contains(strings.Join(said, "\n"), secret) {
				t.Errorf("berth %s shows %q:\n%s", command, secret, result)
			}
		}
		e.Write("summary.md", "")
	}

	// kustomize logs the value of a variable that it cannot substitute.
	e.Write("vars/kustomization.yaml", "resources: [db.yaml, pod.yaml]\nvars: [{name: A, objref: {apiVersion: v1, kind: Secret, name: db}, fieldref: {fieldpath: stringData}}]")
	e.Berth("build", "db", "-k", "vars", "--mask-secrets").Exits(0).NeverSays(sourcePassword, short)
}

func TestAPasswordIsNeverReplacedByCiphertextTheMaskOrNothing(t *testing.T) {
	e := setup(t)
	writeSecretModule(e)
	e.Berth("apply", "db", "./module", "--set", "password="+sourcePassword).Exits(0)
	for name, content := range map[string]string{
		"inspected.cue":             e.Berth("inspect", "values", "db").Exits(0).Stdout,
		"masked.yaml":               e.Berth("build", "db", "./module", "--set", "password="+sourcePassword, "--mask-secrets").Exits(0).Stdout,
		"encrypted.yaml":            sourceSecretHead + "stringData:\n  password: " + sourceCiphertext + "\nsops:\n  mac: " + sourceCiphertext,
		"data.yaml":                 sourceSecretHead + "data:\n  password: " + sourceCiphertext,
		"whole.yaml":                "apiVersion: " + sourceCiphertext + "\nkind: " + sourceCiphertext,
		"config.yaml":               sourceConfigMap + "data:\n  url: " + sourceCiphertext,
		"anchor.yaml":               sourceSecretHead + "stringData:\n  password: &abc\n",
		"comment.yaml":              sourceSecretHead + "stringData:\n  password: #abc\n",
		"env/kustomization.yaml":    "secretGenerator: [{name: db, envs: [db.env]}]",
		"env/db.env":                "password=" + sourceCiphertext,
		"file/kustomization.yaml":   "secretGenerator: [{name: db, files: [password]}]",
		"file/password":             `{"data": "` + sourceCiphertext + `"}`,
		"anchor/kustomization.yaml": "resources: [db.yaml]\npatches: [{path: patch.yaml}]",
		"anchor/db.yaml":            sourceSecret,
		"anchor/patch.yaml":         sourceSecretHead + "stringData:\n  password: &abc\n",
		"values-encrypted.yaml":     "values:\n  password: " + sourceCiphertext,
		"values-anchor.yaml":        "values:\n  password: &abc\n",
		"bundle-encrypted.cue":      `{"data": "` + sourceCiphertext + `"}`,
		"bundle-runtime.cue":        "bundle: instances: db: values: password: string @timoni(runtime:string:PASSWORD)",
		"bundle-masked.cue":         `bundle: instances: db: values: password: "***"`,
	} {
		e.Write(name, content)
	}
	e.Vars = append(e.Vars, "PASSWORD="+sourceCiphertext)
	e.Requests()
	for command, want := range map[string]string{
		"apply db ./module -f inspected.cue":                                  `inspected.cue:\d: values.password.* mask`,
		"apply db ./module --set password=***":                                `values.password.* mask`,
		"apply db -f masked.yaml":                                             `masked.yaml:\d+: Secret/.* mask`,
		"bundle apply -f bundle.cue -f bundle-masked.cue":                     `bundle-masked.cue:1: .* mask`,
		"apply db -f encrypted.yaml":                                          `encrypted.yaml:\d: Secret/db: .*decrypt`,
		"apply db -f data.yaml":                                               `data.yaml:5: Secret/db: .*decrypt`,
		"apply db -f whole.yaml":                                              `whole.yaml:\d: .*decrypt`,
		"apply db -f config.yaml":                                             `config.yaml:5: ConfigMap/settings: .*decrypt`,
		"apply db -k env":                                                     `decrypt`,
		"apply db -k file":                                                    `decrypt`,
		"apply db ./module -f values-encrypted.yaml":                          `values-encrypted.yaml:2: values.password.*decrypt`,
		"bundle apply -f bundle.cue -f bundle-encrypted.cue":                  `bundle-encrypted.cue:1: .*decrypt`,
		"bundle apply -f bundle.cue -f bundle-runtime.cue --runtime-from-env": `bundle-runtime.cue:1: .*decrypt`,
		"apply db -f anchor.yaml":                                             `anchor.yaml:5: .*anchor`,
		"apply db -f comment.yaml":                                            `comment.yaml:5: .*comment`,
		"apply db -k anchor":                                                  `patch.yaml:5: .*anchor`,
		"apply db ./module -f values-anchor.yaml":                             `values-anchor.yaml:2: .*anchor`,
	} {
		e.Berth(strings.Fields(command)...).Exits(1).Says(want).NeverSays("remove it")
	}
	expectSourcePassword(t, e)

	// An operator decrypts its own custom resources.
	e.Pipe("apiVersion: isindir.github.com/v1alpha3\nkind: SopsSecret\nmetadata: {name: db}\nspec:\n  password: "+sourceCiphertext+"\nsops:\n  mac: "+sourceCiphertext,
		"build", "db", "-f", "-").Exits(0).Says(`password: ENC\[AES256_GCM,data:Tr7o1w==`, `mac: ENC`)
}

func TestLimitsCoverEveryFileThatKustomizeReads(t *testing.T) {
	e := setup(t)
	lines := []string{sourceConfigMap, "a0: &a0 [x]\n"}
	for i := range 7 {
		lines = append(lines, fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9)))
	}
	aliases := strings.Join(lines, "")
	e.Write("settings.yaml", sourceConfigMap)
	e.Write("aliases.yaml", aliases)
	e.Write("plugin.yaml", fmt.Sprintf("apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: a}\npatch: %q", aliases))
	for _, field := range []string{
		"patches: [{path: aliases.yaml}]", fmt.Sprintf("patches: [{patch: %q}]", aliases),
		"patchesStrategicMerge: [aliases.yaml]", fmt.Sprintf("patchesStrategicMerge: [%q]", aliases),
		"transformers: [aliases.yaml]", "transformers: [plugin.yaml]", "replacements: [{path: aliases.yaml}]",
		"patches: [{path: '" + serveFiles(t, e) + "/aliases.yaml'}]",
	} {
		e.Write("kustomization.yaml", "resources: [settings.yaml]\n"+field)
		e.Berth("build", "shop", "-k", ".").Exits(1).Says("aliases expand to more than the limit")
	}
	if err := os.Truncate(e.Write("huge", ""), 65<<20); err != nil {
		t.Fatal(err)
	}
	e.Write("kustomization.yaml", "configMapGenerator: [{name: a, files: [huge]}]")
	e.Berth("build", "shop", "-k", ".").Exits(1).Says("huge: .*limit of 64 MiB")
}

func TestOddPathsAndLineEndsGiveTheCleanResult(t *testing.T) {
	e := setup(t)
	writeSecretModule(e)
	e.Write("settings.yaml", sourceConfigMap)
	e.Write("secret.yaml", sourceSecret)
	e.Berth("build", "db", "-f", "settings.yaml,secret.yaml").Exits(0).Says("kind: ConfigMap", "kind: Secret")
	for _, dir := range []string{"a,b", `say "a"`} {
		e.Write(dir+"/settings.yaml", sourceConfigMap)
		e.Write(dir+"/values.cue", `values: password: "from-file"`)
		e.Write(dir+"/bundle.cue", `bundle: instances: db: values: password: "from-file"`)
		e.Berth("build", "db", "-f", dir).Exits(0).Says("kind: ConfigMap")
		e.Berth("health", "-f", dir+"/settings.yaml").Exits(0)
		e.Berth("build", "db", "./module", "--values", dir+"/values.cue").Exits(0).Says("from-file")
		e.Berth("mod", "vet", "module", "-f", dir+"/values.cue").Exits(0)
		e.Berth("bundle", "build", "-f", "bundle.cue", "-f", dir+"/bundle.cue").Exits(0).Says("from-file")
	}
	for name, content := range map[string]string{
		"cr.yaml": "# note\rvalues:\r  password: from-file\r", "cr.cue": "// note\rvalues: {\r\tpassword: \"from-file\"\r}\r",
		"separator.yaml": "# note\u2028values:\u2028  password: from-file\u2028",
		"cr.json":        "{\r\"values\": {\r\"password\": \"from-file\"}}\r",
	} {
		e.Write(name, content)
		e.Berth("build", "db", "./module", "-f", name).Exits(0).Says("from-file")
	}
	e.Write("bundle.yaml", "# note\rbundle:\r  instances:\r    db:\r      values: {password: from-file}\r")
	e.Berth("bundle", "build", "-f", "bundle.cue", "-f", "bundle.yaml").Exits(0).Says("from-file")
	e.Write("kustomization.yaml", "configMapGenerator: [{name: a, envs: [cr.env]}]")
	e.Write("cr.env", "A=one\rB=two\r")
	e.Berth("build", "db", "-k", ".").Exits(0).Says("A: one\n", "B: two\n")
}

func startModuleRegistry(t *testing.T) (url string) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return "oci://" + server.Listener.Addr().String() + "/db"
}

func TestPushKeepsWhatIsPublishedAndPublishesNoKey(t *testing.T) {
	e := setup(t)
	writeSecretModule(e)
	url := startModuleRegistry(t)
	push := func(flags ...string) rig.Result {
		return e.Berth(append([]string{"mod", "push", "module", url}, flags...)...)
	}
	push("-v", "1.2.0").Exits(0)
	push("-v", "1.2.0").Exits(0)

	e.Write("module/values.cue", "package main\nvalues: password: \"changed\"\n")
	push("-v", "1.2.0").Exits(1).Says(`1\.2\.0 is already published`, "--overwrite")
	push("-v", "1.1.9").Exits(0).Says(`latest stays at 1\.2\.0`)
	e.Berth("build", "db", url).Exits(0).Says("password: unset")
	push("-v", "1.2.0", "--overwrite").Exits(0)
	e.Berth("build", "db", url).Exits(0).Says("password: changed")

	e.Write("module/templates/broken.cue", "package templates\na: {\n")
	push("-v", "1.10.0").Exits(1).Says(`templates/broken.cue:\d`)
	e.Write("module/templates/broken.cue", "package templates\n")
	e.Write("module/age.key", "# created: today\nAGE-SECRET-KEY-1"+strings.Repeat("Q", 58)+"\n")
	e.Write("module/certs/server", "-----BEGIN EC PRIVATE KEY-----\n"+strings.Repeat("A", 64)+"\n-----END EC PRIVATE KEY-----\n")
	push("-v", "1.10.0").Exits(1).Says("age.key", "certs/server", "timoni.ignore").NeverSays("QQQQ")
	e.Berth("mod", "list", url).Exits(0).NeverSays(`1\.10\.0`)
	e.Write("module/timoni.ignore", "age.key\ncerts/\n")
	push("-v", "1.10.0").Exits(0)
	e.Berth("mod", "pull", url, "-o", "copy").Exits(0).Says(`1\.10\.0`)
}

func TestAModuleBuildsWithoutAWritableCache(t *testing.T) {
	e := setup(t)
	writeSecretModule(e)
	url, temporary := startModuleRegistry(t), t.TempDir()
	e.Berth("mod", "push", "module", url, "-v", "1.0.0").Exits(0)
	e.Write("bundle.cue", `bundle: {apiVersion: "v1alpha1", name: "db", instances: db: {namespace: "$NS", module: url: "`+url+`"}}`)
	// Not even root can make a directory below a file.
	e.Vars = append(e.Vars, "BERTH_CACHE_DIR="+e.Write("file", "")+"/cache", "TMPDIR="+temporary)
	e.Berth("build", "db", url).Exits(0).Says("kind: Secret")
	e.Berth("bundle", "build", "-f", "bundle.cue").Exits(0).Says("kind: Secret")
	e.Berth("mod", "pull", url, "-o", "copy").Exits(0)
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("left behind %v, %v", left, err)
	}
}

func TestTheDebugVariableDoesNotChooseAModulesValues(t *testing.T) {
	e := setup(t)
	writeSecretModule(e)
	e.Write("module/debug_values.cue", "@if(debug)\npackage main\nvalues: password: 1\n")
	e.Vars = append(e.Vars, "BERTH_DEBUG=true")
	e.Berth("mod", "vet", "module").Exits(0)
	e.Berth("mod", "vet", "module", "--debug").Exits(1).Says("values.password")
}
