//go:build trust

package e2e

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"berth.dev/berth/apply"
	"berth.dev/berth/e2e/rig"
)

// sopsMarker begins every value that the tests encrypt. Its length is a multiple of
// three, so that its base64 does not depend on what follows.
const sopsMarker = "zq7marker"

// runProgram runs sops or cosign in berth's directory and environment.
func runProgram(t *testing.T, e *rig.Env, stdin, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = e.Dir, e.Vars, strings.NewReader(stdin), &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, &stderr)
	}
	return string(output)
}

// newAgeIdentity gives berth's environment a new key, and returns its recipient.
// age takes SSH keys, which the standard library can make.
func newAgeIdentity(t *testing.T, e *rig.Env) string {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		t.Fatal(err)
	}
	file := e.Write("identity", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
	e.Vars = append(e.Vars, "SOPS_AGE_SSH_PRIVATE_KEY_FILE="+file)
	return "ssh-ed25519 " + base64.StdEncoding.EncodeToString(slices.Concat([]byte("\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"), public))
}

// encrypter returns a function that writes a file encrypted, and returns the
// ciphertext. The plaintext is never on disk.
func encrypter(t *testing.T, e *rig.Env) func(name, content string, flags ...string) string {
	t.Helper()
	recipient := newAgeIdentity(t, e)
	return func(name, content string, flags ...string) string {
		t.Helper()
		args := append([]string{"encrypt", "--age", recipient, "--filename-override", name}, flags...)
		encrypted := runProgram(t, e, strings.ReplaceAll(content, "$NS", e.Namespace), "sops", args...)
		e.Write(name, encrypted)
		return encrypted
	}
}

const onlyData = "--encrypted-regex=^(data|stringData)$"

func secretYAML(name, password string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata:\n  name: " + name + "\nstringData:\n  password: " + password + "\n"
}

func settingsYAML(name, value string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\ndata:\n  setting: " + value + "\n"
}

func expectData(t *testing.T, e *rig.Env, ref, key, want string) {
	t.Helper()
	if strings.HasPrefix(ref, "secret/") {
		want = base64.StdEncoding.EncodeToString([]byte(want))
	}
	if got := e.Field(ref, ".data."+key); got != want {
		t.Errorf("%s has %s: %q, want %q", ref, key, got, want)
	}
}

// writeSettingsModule writes a module that puts values.setting into a ConfigMap,
// so that only its encryption marks the value as secret.
func writeSettingsModule(e *rig.Env) {
	e.Write("module/cue.mod/module.cue", `module: "example.com/settings", language: version: "v0.12.0"`)
	e.Write("module/values.cue", "package main\nvalues: {}\n")
	e.Write("module/timoni.cue", `package main
values: close({setting: *"unset" | string, replicas?: int})
timoni: {
	apiVersion: "v1alpha1"
	instance: {name: string @tag(name), namespace: string @tag(namespace)}
	apply: all: [{apiVersion: "v1", kind: "ConfigMap", metadata: {name: instance.name, namespace: instance.namespace}, data: setting: values.setting}]
}
`)
}

// encryptedSources writes one source of each sort, with values that end in suffix,
// and returns the arguments for each by the name of its ConfigMap.
func encryptedSources(e *rig.Env, encrypt func(string, string, ...string) string, suffix string) map[string][]string {
	value := func(name string) string { return sopsMarker + "-" + name + suffix }
	bundle := func(name string) string {
		return `{"bundle": {"apiVersion": "v1alpha1", "name": "` + name + `", "instances": {"` + name +
			`": {"namespace": "$NS", "module": {"url": "file://module"}, "values": {"setting": "` + value(name) + `"}}}}}`
	}
	writeSettingsModule(e)
	encrypt("deploy/all.yaml", settingsYAML("manifests", value("manifests"))+"---\n"+secretYAML("db", value("db")))
	encrypt("values.yaml", "values:\n  setting: "+value("yaml-values")+"\n")
	encrypt("values.cue", `values: setting: "`+value("cue-values")+`"`)
	encrypt("bundle.json", bundle("json-bundle"))
	encrypt("bundle.cue", bundle("cue-bundle"))
	encrypt("runtime.yaml", "runtime:\n  apiVersion: v1alpha1\n  name: fleet\n")
	e.Write("overlay/kustomization.yaml", `resources: [settings.yaml, plain.yaml]
patches: [{path: patch.yaml}]
generatorOptions: {disableNameSuffixHash: true}
configMapGenerator: [{name: generated, envs: [app.env], files: [key=tls.key, yaml=app.yaml, ini=app.ini]}]
secretGenerator: [{name: generated, envs: [app.env]}]`)
	encrypt("overlay/settings.yaml", settingsYAML("kustomized", value("kustomized")), onlyData)
	e.Write("overlay/plain.yaml", settingsYAML("patched", "unset"))
	encrypt("overlay/patch.yaml", settingsYAML("patched", value("patched")))
	encrypt("overlay/app.env", "setting="+value("generated")+"\n")
	encrypt("overlay/tls.key", value("line1")+"\n"+value("line2")+"\n")
	encrypt("overlay/app.yaml", "nested: "+value("nested")+"\n")
	encrypt("overlay/app.ini", "[db]\nhost = "+value("ini")+"\n")
	return map[string][]string{
		"manifests":   {"VERB", "manifests", "-f", "deploy"},
		"kustomized":  {"VERB", "kustomized", "-k", "overlay"},
		"yaml-values": {"VERB", "yaml-values", "./module", "-f", "values.yaml"},
		"cue-values":  {"VERB", "cue-values", "./module", "-f", "values.cue"},
		"json-bundle": {"bundle", "VERB", "-f", "bundle.json", "-r", "runtime.yaml"},
		"cue-bundle":  {"bundle", "VERB", "-f", "bundle.cue"},
	}
}

func withVerb(args []string, verb string, flags ...string) []string {
	args = slices.Concat(args, flags)
	args[slices.Index(args, "VERB")] = verb
	return args
}

func TestSopsSourcesAreDeployedAndNoDecryptedValueIsLeftAnywhere(t *testing.T) {
	e := setup(t)
	encrypt := encrypter(t, e)
	scratch := t.TempDir()
	e.Vars = append(e.Vars, "HOME="+scratch, "TMPDIR="+scratch, "GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY="+filepath.Join(scratch, "summary"))
	leaks := []string{sopsMarker, base64.StdEncoding.EncodeToString([]byte(sopsMarker))}
	quiet := func(args ...string) rig.Result { t.Helper(); return e.Berth(args...).Exits(0).NeverSays(leaks...) }

	for name, args := range encryptedSources(e, encrypt, "-one") {
		quiet(withVerb(args, "build", "--mask-secrets")...).Says(`kind: ConfigMap`, `name: `+name)
		quiet(withVerb(args, "apply", "--debug", "--report", name+".xml")...).Says(name)
		expectData(t, e, "configmap/"+name, "setting", sopsMarker+"-"+name+"-one")
	}
	expectData(t, e, "secret/db", "password", sopsMarker+"-db-one")
	expectData(t, e, "configmap/patched", "setting", sopsMarker+"-patched-one")
	expectData(t, e, "secret/generated", "setting", sopsMarker+"-generated-one")
	expectData(t, e, "configmap/generated", "key", sopsMarker+"-line1-one\n"+sopsMarker+"-line2-one\n")
	expectData(t, e, "configmap/generated", "yaml", "nested: "+sopsMarker+"-nested-one\n")
	expectData(t, e, "configmap/generated", "ini", "[db]\nhost = "+sopsMarker+"-ini-one\n")

	// Encrypting the same values again changes every byte of the ciphertext, and nothing in the cluster.
	sources := encryptedSources(e, encrypt, "-one")
	e.Requests()
	for _, args := range sources {
		quiet(withVerb(args, "apply")...)
	}
	if writes := e.Requests().Writes(); len(writes) > 0 {
		t.Errorf("an unchanged apply wrote:\n%s", writes)
	}

	for name, args := range encryptedSources(e, encrypt, "-two") {
		quiet(withVerb(args, "diff", "--report", name+".md", "--report", name+".report.json")...).Says(`ConfigMap/`+name, `setting: \S*\*\*\*`)
	}
	quiet("inspect", "values", "cue-values").Says(`setting: "\*\*\*"`)
	quiet("bundle", "vet", "-f", "bundle.cue", "--print-value").Says(`setting: "\*\*\*"`, `file://module`)

	encrypt("bad/type.yaml", "values:\n  replicas: "+sopsMarker+"-type\n")
	encrypt("bad/syntax.cue", `values: setting: "`+sopsMarker+`-syntax" `+sopsMarker+`bare`)
	encrypt("bad/service.yaml", "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\nspec:\n  ports:\n  - port: 80\n  type: "+sopsMarker+"-type\n")
	encrypt("bad/version.yaml", "apiVersion: "+sopsMarker+"/a/b\nkind: Service\n")
	for command, want := range map[string]string{
		"apply bad ./module -f bad/type.yaml":  `type.yaml:2: values.replicas`,
		"apply bad ./module -f bad/syntax.cue": `syntax.cue:1: `,
		"apply bad -f bad/service.yaml":        `service.yaml:8: Service/\S*web: spec.type`,
		"apply bad -f bad/version.yaml":        `version.yaml:1: apiVersion`,
	} {
		e.Berth(strings.Fields(command)...).Exits(1).Says(want).NeverSays(leaks...)
	}

	leak := regexp.MustCompile(strings.Join(leaks, "|"))
	for _, dir := range []string{e.Dir, scratch} {
		err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := os.ReadFile(path)
			if leak.Match(data) {
				t.Errorf("%s holds a decrypted value:\n%s", path, data)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestSopsFailureNamesTheFileAndWritesNothing(t *testing.T) {
	e := setup(t)
	encrypt := encrypter(t, e)
	sources := encryptedSources(e, encrypt, "")
	files := map[string]string{
		"manifests": "deploy/all.yaml:1", "kustomized": "overlay/settings.yaml:1: ConfigMap/kustomized", "yaml-values": "values.yaml",
		"cue-values": "values.cue", "json-bundle": "runtime.yaml", "cue-bundle": "bundle.cue",
	}
	e.Write("edited.yaml", strings.Replace(encrypt("edited.yaml", secretYAML("db", sopsMarker), onlyData), "name: db", "name: other", 1))
	e.Requests()
	e.Berth("apply", "edited", "-f", "edited.yaml").Exits(1).Says(`edited.yaml:1: Secret/other: cannot decrypt: .*MAC mismatch`).NeverSays(sopsMarker)

	newAgeIdentity(t, e)
	for name, args := range sources {
		e.Berth(withVerb(args, "apply")...).Exits(1).Says(files[name] + `: cannot decrypt: sops says: Failed to get the data key.*has a key`)
	}
	e.Vars = append(e.Vars, "PATH="+t.TempDir())
	for name, args := range sources {
		e.Berth(withVerb(args, "apply")...).Exits(1).Says(files[name] + `: cannot decrypt: the program sops is not on PATH`)
	}
	if writes := e.Requests().Writes(); len(writes) > 0 {
		t.Errorf("wrote:\n%s", writes)
	}
}

func TestSopsDecryptsOnlyWhatIsMeantForBerth(t *testing.T) {
	e := setup(t)
	encrypt := encrypter(t, e)
	const custom = "apiVersion: example.com/v1\nkind: SopsSecret\nmetadata:\n  name: custom\nspec:\n  stringData:\n    password: " + sopsMarker + "-custom\n"
	forOperator := encrypt("deploy/custom.yaml", custom, onlyData)
	first := encrypt("first.yaml", "# a comment\n"+secretYAML("first", "one")+"---\n# only a comment\n---\n"+custom, onlyData)
	second := encrypt("second.json", `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "second"}, "stringData": {"password": "two"}}`)
	stream := first + "---\n" + settingsYAML("plain", "three") + "---\n" + second
	e.Write("overlay/kustomization.yaml", "resources: [stream.yaml]")
	e.Write("overlay/stream.yaml", strings.ReplaceAll(stream, "\n", "\r\n"))
	for _, built := range []rig.Result{e.Pipe(stream, "build", "all", "-f", "-"), e.Berth("build", "all", "-k", "overlay")} {
		built.Exits(0).Says(`password: b25l$`, `password: dHdv$`, `setting: three$`, `password: ENC\[`, `mac: ENC\[`).NeverSays(sopsMarker)
	}

	encrypt("whole.yaml", custom, "--encrypted-regex=^(kind|stringData)$")
	e.Berth("build", "all", "-f", "whole.yaml").Exits(0).Says(`kind: SopsSecret`, `password: `+sopsMarker).NeverSays(`ENC\[`)
	encrypt("binary/all.yaml", secretYAML("first", "one")+"---\n"+secretYAML("second", "two"), "--input-type=binary", "--output-type=binary")
	e.Berth("build", "all", "-f", "binary").Exits(0).Says(`password: b25l$`, `password: dHdv$`)

	// A value of several lines is one line of the encrypted file.
	encrypt("lines.yaml", settingsYAML("lines", "|\n    a\n    b\n    c")+"  number: 1\n", onlyData)
	e.Berth("build", "all", "-f", "lines.yaml").Exits(1).Says(`lines.yaml:7: ConfigMap/lines: .*"number"`)

	server := httptest.NewServer(http.FileServer(http.Dir(e.Dir)))
	defer server.Close()
	e.Berth("build", "all", "-f", server.URL+"/second.json").Exits(0).Says(`password: dHdv$`)
	e.Write("remote/kustomization.yaml", "resources: ["+server.URL+"/second.json]")
	e.Berth("build", "all", "-k", "remote").Exits(1).Says(`second.json: .*keep a copy`)

	// Neither a custom resource nor a file that is no manifest needs sops.
	encrypt("deploy/values-prod.yaml", "values:\n  setting: "+sopsMarker+"\n")
	encrypt("deploy/notes.yaml", "note: "+sopsMarker+"\n")
	e.Vars = append(e.Vars, "PATH="+t.TempDir())
	e.Berth("build", "all", "-f", "deploy").Exits(0).Says(regexp.QuoteMeta(regexp.MustCompile(`password: ENC\S+`).FindString(forOperator)))
}

func TestSopsValuesOfOneInstanceAreNotStoredWithAnother(t *testing.T) {
	e := setup(t)
	writeSettingsModule(e)
	encrypter(t, e)("bundle.cue", `_shared: "`+sopsMarker+`-shared"
bundle: {apiVersion: "v1alpha1", name: "all"}
bundle: instances: [_]: {namespace: "$NS", module: url: "file://module"}
bundle: instances: a: values: setting: "`+sopsMarker+`-a"
bundle: instances: b: values: setting: "https://user:\(_shared)@db"`)
	e.Berth("bundle", "apply", "-f", "bundle.cue").Exits(0)
	config, err := clientcmd.BuildConfigFromFlags("", e.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := apply.Connect(config, apply.ConnectOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"a": sopsMarker + "-a", "b": sopsMarker + "-shared"} {
		stored, err := cluster.Deployed(t.Context(), e.Namespace, name)
		marked := slices.DeleteFunc(stored.Secrets, func(secret string) bool { return !strings.Contains(secret, sopsMarker) })
		if err != nil || !slices.Equal(marked, []string{want}) {
			t.Errorf("instance %s has stored %q, want %q (%v)", name, marked, want, err)
		}
	}
}

func TestSopsValueThatWasDeployedIsHiddenInADiffWithoutAnySecret(t *testing.T) {
	e := setup(t)
	encrypt := encrypter(t, e)
	encrypt("settings.yaml", settingsYAML("settings", sopsMarker+"-old"), onlyData)
	e.Berth("apply", "app", "-f", "settings.yaml").Exits(0)
	encrypt("settings.yaml", settingsYAML("settings", sopsMarker+"-new"), onlyData)
	e.Berth("diff", "app", "-f", "settings.yaml").Exits(0).Says(`ConfigMap/settings`).NeverSays(sopsMarker)
}

func TestSopsValuesOfAChartAreDeployedAndStayHidden(t *testing.T) {
	e := setup(t)
	encrypt := encrypter(t, e)
	// Only its encryption marks the value as secret.
	writeChart(e, "chart", settingsYAML("settings", "{{ .Values.setting | quote }}")+"  color: {{ .Values.color }}\n"+
		"{{ if .Values.refuse }}{{ fail .Values.setting }}{{ end }}")
	e.Write("chart/templates/NOTES.txt", "Use {{ .Values.setting }} or {{ .Values.setting | b64enc }}.")
	leaks := []string{sopsMarker, base64.StdEncoding.EncodeToString([]byte(sopsMarker))}
	quiet := func(command string) rig.Result {
		t.Helper()
		return e.Berth(strings.Fields(command)...).NeverSays(leaks...)
	}

	encrypt("values.yaml", "setting: "+sopsMarker+"-one\n")
	quiet("build shop chart -f values.yaml --set color=red --mask-secrets").Exits(0).Says(`setting: \S*\*\*\*`)
	quiet("apply shop chart -f values.yaml --set color=red --debug").Exits(0).Says(`Use \*\*\* or \*\*\*`)
	expectData(t, e, "configmap/settings", "setting", sopsMarker+"-one")

	quiet("apply shop chart --reuse-values --set color=blue").Exits(0).Says(`Use \*\*\* or \*\*\*`)
	expectData(t, e, "configmap/settings", "setting", sopsMarker+"-one")
	quiet("apply shop chart --reuse-values --set refuse=true").Exits(1).Says(`all.yaml:\d+: \*\*\*`)
	quiet("inspect values shop").Exits(0).Says(`color: blue`, `setting: \S*\*\*\*`)
	quiet("inspect manifests shop").Exits(0).Says(`setting: \S*\*\*\*`)

	encrypt("values.yaml", "setting: "+sopsMarker+"-two\n")
	quiet("diff shop chart -f values.yaml --set color=blue").Exits(0).Says(`setting: \S*\*\*\*`)
	quiet("apply shop chart -f values.yaml --set color=blue").Exits(0)
	expectData(t, e, "configmap/settings", "setting", sopsMarker+"-two")

	newAgeIdentity(t, e)
	e.Requests()
	quiet("apply shop chart -f values.yaml").Exits(1).Says(`values.yaml: cannot decrypt`)
	if writes := e.Requests().Writes(); len(writes) > 0 {
		t.Errorf("wrote:\n%s", writes)
	}
	quiet("rollback shop --diff").Exits(0).Says(`setting: \S*\*\*\*`)
	quiet("rollback shop").Exits(0)
	expectData(t, e, "configmap/settings", "setting", sopsMarker+"-one")
}
