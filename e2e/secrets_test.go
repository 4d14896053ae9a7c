package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/e2e/harness"
	"berth.dev/berth/e2e/rig"
)

// Every planted secret begins with marker, and ends in a word for its place.
const marker = "Mk7qZx9wVb2n"

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// leakCheck runs berth in ways that must all keep the marker to themselves.
type leakCheck struct {
	t *testing.T
	e *rig.Env
	// inputs are the files that the test itself wrote.
	inputs []string
	forms  *regexp.Regexp
}

func newLeakCheck(t *testing.T, e *rig.Env) *leakCheck {
	t.Helper()
	forms := []string{marker, e.User.Token, strings.Trim(fmt.Sprintf("%d", []byte(marker)), "[]")}
	for shift := range 3 {
		// Base64 has three ways to encode a text, by where in a longer one it begins.
		forms = append(forms, inBase64(strings.Repeat(" ", shift) + marker)[4:16])
	}
	for i, form := range forms {
		forms[i] = regexp.QuoteMeta(form)
	}
	e.Vars = append(e.Vars, "TMPDIR="+filepath.Dir(e.Write("tmp/keep", "")), "GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY="+filepath.Join(e.Dir, "summary"))
	c := &leakCheck{t: t, e: e, inputs: []string{e.Kubeconfig}, forms: regexp.MustCompile(strings.Join(forms, "|"))}
	t.Cleanup(c.disk)
	return c
}

// write saves an input, with $SECRET replaced by the marker.
func (c *leakCheck) write(name, content string) {
	c.inputs = append(c.inputs, c.e.Write(name, strings.ReplaceAll(content, "$SECRET", marker)))
}

// run runs a command as text, and again as JSON with JSON events. Both runs have debug lines.
func (c *leakCheck) run(code int, args ...string) rig.Result {
	c.t.Helper()
	text := c.once(code, args...)
	c.once(code, append(args, "-o=json", "--log-format=json")...)
	return text
}

func (c *leakCheck) once(code int, args ...string) rig.Result {
	c.t.Helper()
	if slices.Contains([]string{"apply", "diff", "status", "rollback", "delete"}, args[0]) {
		args = append(slices.Clone(args), "--report=report.xml", "--report=report.md", "--report=report.json")
	}
	result := c.e.Berth(append(slices.Clone(args), "--debug")...).Exits(code)
	c.text("berth "+strings.Join(args, " "), result.Stdout+result.Stderr)
	c.disk()
	return result
}

func (c *leakCheck) text(where, text string) {
	c.t.Helper()
	for line := range strings.Lines(text) {
		if c.forms.MatchString(line) {
			c.t.Errorf("a secret in %s: %s", where, line)
		}
	}
}

// disk looks through the working directory, the home and the temporary
// directory, and removes what it has seen.
func (c *leakCheck) disk() {
	c.t.Helper()
	for _, root := range []string{c.e.Dir, filepath.Dir(c.e.Kubeconfig)} {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || slices.Contains(c.inputs, path) {
				return err
			}
			content, err := os.ReadFile(path)
			c.text(path, string(content))
			return errors.Join(err, os.Remove(path))
		})
		if err != nil {
			c.t.Error(err)
		}
	}
}

// metadata looks through all that shows without the data of Secrets.
func (c *leakCheck) metadata() {
	c.t.Helper()
	for _, kind := range []string{"secret", "configmap", "pod"} {
		for _, obj := range c.e.List(kind, "") {
			c.text("the metadata of "+kind+"/"+obj.GetName(), fmt.Sprint(obj.Object["metadata"]))
		}
	}
}

func secretWith(name, fields string) string {
	return "---\n{apiVersion: v1, kind: Secret, metadata: {name: " + name + "}, " + fields + "}\n"
}

func TestSecretsStayOutOfAnInstancesLife(t *testing.T) {
	e := setup(t)
	c := newLeakCheck(t, e)
	// Someone else's Secret, as client-side apply leaves it, is taken over.
	e.Apply("kubectl-client-side-apply", `
apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"password":"`+marker+`-applied"}}'
data: {password: `+inBase64(marker+"-live")+`, dropped: `+inBase64(marker+"-dropped")+`}`)
	copied := "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {url: 'postgres://app:%s@db'}}\n"
	c.write("v1.yaml", secretWith("db", "stringData: {password: $SECRET-one}, data: {token: "+inBase64(marker+"-data")+"}")+
		secretWith("old", `stringData: {file: "user: app\npassword: $SECRET-line\n"}`)+fmt.Sprintf(copied, "$SECRET-one"))
	c.write("v2.yaml", secretWith("db", "stringData: {password: $SECRET-two}")+fmt.Sprintf(copied, "$SECRET-two"))

	c.run(1, "apply", "shop", "-f", "v1.yaml")
	c.run(1, "apply", "shop", "-f", "v1.yaml", "--overwrite-ownership").Says("password")
	c.write("live.yaml", secretWith("db", "stringData: {password: $SECRET-live, dropped: $SECRET-dropped}"))
	c.run(0, "diff", "shop", "-f", "live.yaml", "--overwrite-ownership").Says(`- .*last-applied-configuration`)
	c.run(0, "apply", "shop", "-f", "live.yaml", "--overwrite-ownership")
	c.run(0, "diff", "shop", "-f", "v1.yaml").Says(`\+ +token: `, `- +dropped: `, `\+ +file: `)
	c.run(0, "apply", "shop", "-f", "v1.yaml", "--overwrite-ownership")
	c.metadata()
	c.run(0, "build", "shop", "-f", "v1.yaml", "--mask-secrets").Says("password")
	c.run(0, "health", "-f", "v1.yaml")
	c.run(0, "diff", "shop", "-f", "v2.yaml").Says(`password: .*\(before\)`, `password: .*\(after\)`, `- +token: `, "Secret/old")
	c.once(0, "diff", "shop", "-f", "v2.yaml", "-o=markdown")
	c.once(0, "apply", "shop", "-f", "v2.yaml", "-o=yaml")
	e.Patch("kubectl-edit", "secret/db", "{stringData: {password: "+marker+"-edited}}")
	c.run(0, "status", "shop")
	c.run(0, "rollback", "shop", "1", "--diff")
	c.once(0, "rollback", "shop", "1")
	for _, command := range []string{"history shop", "list", "inspect resources shop", "inspect module shop", "delete shop --dry-run"} {
		c.run(0, strings.Fields(command)...)
	}
	c.metadata()
	c.once(0, "delete", "shop")
}

func TestSecretsStayOutOfCauses(t *testing.T) {
	e := setup(t)
	c := newLeakCheck(t, e)
	// The node's one log line stands for a secret that a container prints.
	e.Apply("test", secretWith("foreign", "stringData: {key: "+marker+"-foreign, printed: '"+harness.SimulatedLog+"'}"))
	c.write("app.yaml", secretWith("own", "stringData: {key: $SECRET-own}")+`---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  containers: [{name: app, image: manual, envFrom: [{secretRef: {name: own}}, {secretRef: {name: foreign}}]}]`)
	c.once(0, "apply", "shop", "-f", "app.yaml", "--wait=false")
	e.AwaitPod("berth.dev/instance=shop")
	e.SetStatus("pod/app", `{phase: Failed, message: "cannot log in with `+marker+`-own or `+marker+`-foreign", containerStatuses: [{name: app, image: manual, imageID: "", ready: false, restartCount: 0,
		state: {terminated: {exitCode: 1, reason: Error}}}]}`)

	c.run(3, "status", "shop").Says("cannot log in with").NeverSays(regexp.QuoteMeta(harness.SimulatedLog))
	c.run(3, "apply", "shop", "-f", "app.yaml").Says("cannot log in with").NeverSays(regexp.QuoteMeta(harness.SimulatedLog))
	c.once(0, "logs", "shop").NeverSays(regexp.QuoteMeta(harness.SimulatedLog))
	c.run(0, "history", "shop")
	c.run(0, "list")
}

func TestSecretsStayOutOfInputErrors(t *testing.T) {
	e := setup(t)
	c := newLeakCheck(t, e)
	for _, tt := range []struct{ fields, want string }{
		{"stringData: {password: $SECRET, port: 5432}", `Secret/\S*db: .*port`},
		{"data: {password: " + inBase64(marker) + ", token: $SECRET-!}", `Secret/\S*db: .*token`},
		{"stringData: {password: [$SECRET]}", `Secret/\S*db: .*password`},
		{"stringData: $SECRET", `Secret/\S*db: .*stringData`},
		{"stringData: {password: $SECRET, password: $SECRET}", `password`},
		{"stringData: {password: *$SECRET}", `db.yaml:2`},
		{"stringData: {password: !$SECRET }", `db.yaml:2`},
		{"stringData: {password: !!int $SECRET}", `db.yaml:2`},
		{`stringData: {password: "$SECRET\q"}`, `db.yaml:2`},
		{"stringdata: {password: $SECRET}", `stringdata`},
		{"type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: $SECRET}", `Secret/\S*db: .*dockerconfigjson`},
		{"stringData: {'bad key': $SECRET}", `Secret/\S*db: .*bad key`},
	} {
		c.write("db.yaml", secretWith("db", tt.fields))
		c.run(1, "apply", "shop", "-f", "db.yaml").Says(tt.want)
	}
	c.write("base/kustomization.yaml", "secretGenerator: [{name: db, literals: [password=$SECRET]}]")
	c.run(0, "diff", "shop", "-k", "base").Says("password")
	c.write("base/kustomization.yaml", "secretGenerator: [{name: db, literals: [password=$SECRET, password=$SECRET-again]}]")
	c.run(1, "apply", "shop", "-k", "base")
	c.write("base/kustomization.yaml", "secretGenerator: [{name: db, literals: ['password:$SECRET']}]")
	c.run(1, "apply", "shop", "-k", "base")
}

func TestSecretsInAddressesStayUnsaid(t *testing.T) {
	e := setup(t)
	c := newLeakCheck(t, e)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/app.yaml" {
			http.NotFound(w, r)
			return
		}
		_, _ = fmt.Fprint(w, secretWith("db", "stringData: {password: "+marker+"}"))
	}))
	defer server.Close()
	host := strings.TrimPrefix(server.URL, "http://")
	address := "http://ci:" + marker + "-password@" + host + "/%s?token=" + marker + "-query"
	c.run(0, "apply", "shop", "-f", fmt.Sprintf(address, "app.yaml"))
	c.run(1, "apply", "shop", "-f", fmt.Sprintf(address, "absent.yaml"))
	c.run(0, "history", "shop")
	c.run(0, "inspect", "module", "shop")
	c.run(1, "apply", "shop", "oci://"+host+"/absent", "--creds=ci:"+marker+"-registry")
	c.run(1, "status", "shop", "--server=http://ci:"+marker+"-server@"+host, "--token="+marker+"-token")
	c.metadata()
}

// quotingWebhook warns of every Secret in its own words, and denies those that
// are not dry runs if their name is "late", or else if it is "denied".
func quotingWebhook(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	var secret struct{ Data map[string][]byte }
	if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &secret) != nil {
		http.Error(w, "no review", http.StatusBadRequest)
		return
	}
	request := review.Request
	quoted := fmt.Sprintf("quoting %s, %q and %v", request.Object.Raw, secret.Data, secret.Data)
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{
		UID: request.UID, Allowed: request.Name != "denied" && (request.Name != "late" || *request.DryRun),
		Result:   &metav1.Status{Message: quoted + " after " + string(request.OldObject.Raw)},
		Warnings: []string{fmt.Sprintf("weak password %s", secret.Data["password"])},
	}
	_ = json.NewEncoder(w).Encode(review)
}

func TestSecretsStayOutOfTheServersRefusals(t *testing.T) {
	e := setup(t)
	c := newLeakCheck(t, e)
	c.write("db.yaml", secretWith("denied", "stringData: {password: $SECRET-before}"))
	c.once(0, "apply", "earlier", "-f", "db.yaml")

	cert, err := e.Cluster.Certificate()
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(quotingWebhook))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{cert}}
	server.StartTLS()
	defer server.Close()
	e.Apply("test", `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
- name: quoting.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: "`+server.URL+`", caBundle: `+inBase64(string(e.Cluster.Admin.CAData))+`}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
  objectSelector: {matchExpressions: [{key: berth.dev/namespace, operator: Exists}]}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [secrets]}]`)
	defer e.Delete("validatingwebhookconfiguration/" + e.Namespace)
	c.write("db.yaml", secretWith("denied", "stringData: {password: $SECRET-after}"))
	e.Eventually(func() error {
		if result := e.Berth("diff", "earlier", "-f", "db.yaml"); result.Code == 0 {
			return unexpected{result}
		}
		return nil
	})
	c.run(1, "apply", "earlier", "-f", "db.yaml").Says("/denied: .*quoting")

	c.write("db.yaml", secretWith("warned", "stringData: {password: $SECRET-warned}"))
	c.run(0, "apply", "shop", "-f", "db.yaml").Says("weak password")
	c.write("db.yaml", secretWith("late", "stringData: {password: $SECRET-late}"))
	c.run(1, "apply", "shop", "-f", "db.yaml").Says("/late: .*quoting")
	c.run(0, "history", "shop")
	c.run(0, "list")
	c.run(3, "status", "shop")
	c.metadata()
}

const secretModule = `package main

values: {
	password: string & =~"^[^!]*$"
	licence:  *"none" | string @secret()
	pin:      *1 | int & <1000 @secret()
}
timoni: {
	apiVersion: "v1alpha1"
	instance: config: metadata: {name: string @tag(name), namespace: string @tag(namespace)}
	apply: app: [
		{apiVersion: "v1", kind: "Secret", metadata: instance.config.metadata, stringData: password: values.password},
		{apiVersion: "v1", kind: "ConfigMap", metadata: instance.config.metadata, data: licence: values.licence},
	]
}
`

func TestSecretsStayOutOfModulesAndBundles(t *testing.T) {
	e := setup(t)
	c := newLeakCheck(t, e)
	c.write("module/cue.mod/module.cue", "module: \"example.com/shop\"\nlanguage: version: \"v0.17.0\"\n")
	c.write("module/timoni.cue", secretModule)
	c.write("module/values.cue", "package main\nvalues: {}\n")

	c.write("values.yaml", "values:\n  password: $SECRET-file\n  licence: $SECRET-licence\n")
	c.run(0, "diff", "shop", "./module", "-f", "values.yaml").Says("licence")
	c.run(0, "build", "shop", "./module", "-f", "values.yaml", "--mask-secrets")
	c.run(0, "apply", "shop", "./module", "-f", "values.yaml")
	c.run(0, "inspect", "values", "shop").Says("licence")
	c.run(0, "diff", "shop", "./module", "--set", "password="+marker+"-set,licence="+marker+"-renewed")
	c.run(1, "apply", "shop", "./module", "--set", "password="+marker+"!").Says(`values.password.*\^\[\^!\]`)
	c.run(1, "apply", "shop", "./module", "--set", "password=x,pin=73915286").Says("values.pin.*<1000").NeverSays("73915286")
	c.write("values.yaml", "values:\n  password: $SECRET!\n")
	c.run(1, "apply", "shop", "./module", "-f", "values.yaml").Says(`values.yaml:2: values.password.*\^\[\^!\].*timoni.cue:4`)

	e.Apply("test", secretWith("vault", "stringData: {good: "+marker+"-read, bad: "+marker+"-read!}"))
	e.Vars = append(e.Vars, "LICENCE_TOKEN="+marker+"-environment")
	c.write("bundle.cue", `bundle: {
	apiVersion: "v1alpha1"
	name:       "$NS"
	instances: store: {
		namespace: "$NS"
		module: url: "file://module"
		values: password: string @timoni(runtime:string:FROM_VAULT)
		values: licence:  string @timoni(runtime:string:LICENCE_TOKEN)
	}
}`)
	runtime := `runtime: {apiVersion: "v1alpha1", name: "r", values: [{query: "k8s:v1:Secret:$NS:vault", for: FROM_VAULT: "obj.data.%s"}]}`
	bundle := func(command ...string) []string {
		return slices.Concat([]string{"bundle"}, command, []string{"-f", "bundle.cue", "--runtime", "runtime.cue", "--runtime-from-env"})
	}
	c.write("runtime.cue", fmt.Sprintf(runtime, "bad"))
	c.run(1, bundle("apply")...).Says(`bundle.cue:7: .*password.*\^\[\^!\]`)
	c.write("runtime.cue", fmt.Sprintf(runtime, "good"))
	c.once(0, bundle("vet", "--print-value")...)
	for _, command := range [][]string{{"diff"}, {"build", "--mask-secrets"}, {"apply"}, {"status"}} {
		c.run(0, bundle(command...)...)
	}
	c.run(0, "inspect", "values", "store")
	c.metadata()
	c.once(0, bundle("delete")...)
}

func TestShortSecretsDoNotGarbleTheReport(t *testing.T) {
	e := setup(t)
	e.Pipe(secretWith("db", `stringData: {a: e, b: ready, c: "1", d: shop, e: created}`), "apply", "shop", "-f", "-").Exits(0).
		Says("shop ready", "created").NeverSays(`\*\*\*`)
}
