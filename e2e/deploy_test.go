package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"berth.dev/berth/docs/schema"
	"berth.dev/berth/e2e/apps"
	"berth.dev/berth/e2e/rig"
)

var unchangedObjects = flag.Int("unchanged-objects", 100, "size of the larger instance whose unchanged apply is counted")

// conforming holds a run's output to the published schema.
func conforming(t *testing.T, document schema.Document, result rig.Result) rig.Result {
	t.Helper()
	if err := schema.Validate(document, []byte(result.Stdout)); err != nil {
		t.Fatalf("%v in %s", err, result)
	}
	return result
}

// reportOf runs berth with -o json, and checks the exit code and the schema.
func reportOf(t *testing.T, e *rig.Env, code int, args ...string) rig.Report {
	t.Helper()
	return conforming(t, schema.Result, e.Berth(append(args, "-o", "json")...).Exits(code)).Report()
}

func expectSet(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// copyExample copies a directory of examples, with each old text replaced by the new one after it.
func copyExample(t *testing.T, e *rig.Env, dir string, oldNew ...string) {
	t.Helper()
	if err := filepath.WalkDir(filepath.Join("../examples", dir), func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		e.Write(strings.TrimPrefix(path, "../examples/"), strings.NewReplacer(oldNew...).Replace(string(data)))
		return err
	}); err != nil {
		t.Fatal(err)
	}
}

func TestNineObjectsPassAndABrokenImageIsTheOnlyBlocker(t *testing.T) {
	for _, qps := range []string{"0", "5"} {
		t.Run("qps "+qps, func(t *testing.T) {
			e := setup(t)
			apply := []string{"apply", "shop", "-f", "manifests", "--qps", qps}
			copyExample(t, e, "manifests", "shop-", "$NS-")
			report := reportOf(t, e, 0, apply...)
			if len(report.WithAction("created")) != 9 || report.Object("PersistentVolume/"+e.Namespace+"-media").Namespace != "" {
				t.Errorf("want nine new objects and volumes in no namespace: %+v", report)
			}

			copyExample(t, e, "manifests", "shop-", "$NS-", "nginx:", "broken:")
			broken := reportOf(t, e, 4, append(apply, "--timeout", "10s")...)
			status := e.Berth("status", "shop", "-o", "json").Exits(4)
			for _, report := range []rig.Report{broken, conforming(t, schema.Result, status).Report()} {
				expectSet(t, "blockers", append(report.InState("pending"), report.InState("failed")...), "Deployment/web")
				if causes := report.Object("Deployment/web").Causes; report.Revision != 2 || !strings.Contains(fmt.Sprint(causes), "broken:1.27") {
					t.Errorf("want revision 2 and the image as the cause: %+v", report)
				}
			}
			status.Says(`"outcome": "pending"`)

			e.Berth("delete", "shop", "--include-protected").Exits(0)
			expectSet(t, "left", namesOf(e, "persistentvolumes", "berth.dev/namespace=$NS"))
		})
	}
}

func namesOf(e *rig.Env, kind, selector string) []string {
	var names []string
	for _, obj := range e.List(kind, selector) {
		names = append(names, obj.GetName())
	}
	return names
}

func TestUnchangedApplyCostsTheSameAtAnySize(t *testing.T) {
	e := setup(t)
	count := func(objects int) int {
		e.Write("apps.yaml", apps.Set{Count: objects / apps.ObjectsPerApp, NoPods: true}.YAML())
		e.Berth("apply", "shop", "-f", "apps.yaml").Exits(0)
		e.Requests()
		report := reportOf(t, e, 0, "apply", "shop", "-f", "apps.yaml")
		requests := e.Requests()
		if len(report.WithAction("unchanged")) != objects || len(requests) > 20 || len(requests.Writes())+len(requests.DryRuns()) > 0 {
			t.Errorf("%d of %d objects are unchanged, after:\n%s", len(report.WithAction("unchanged")), objects, requests)
		}
		// Discovery may be asked twice, when another test adds a kind.
		return len(requests) - len(requests.Resource(""))
	}
	if few, many := count(*unchangedObjects/10), count(*unchangedObjects); few != many {
		t.Errorf("%d requests became %d for ten times the objects", few, many)
	}
}

func TestDriftAndDeletionArePutRight(t *testing.T) {
	e := setup(t)
	e.Write("apps.yaml", apps.Set{Count: 5, NoPods: true}.YAML())
	e.Berth("apply", "shop", "-f", "apps.yaml").Exits(0)
	e.Patch("kubectl-edit", "configmap/app-0", `{data: {LOG_LEVEL: debug}}`)
	e.Patch("kubectl-edit", "configmap/app-1", `{data: {LOG_LEVEL: null}}`)
	e.Patch("kubectl-label", "configmap/app-2", `{metadata: {labels: {berth.dev/instance: null}}}`)
	e.Patch("kubectl-edit", "configmap/app-3", `{data: {THEIRS: stays}}`)
	e.Patch("kubectl-edit", "deployment/app-0", `{spec: {template: {spec: {serviceAccountName: default}}}}`)
	e.Delete("service/app-4")

	report := reportOf(t, e, 0, "apply", "shop", "-f", "apps.yaml")
	expectSet(t, "configured", report.WithAction("configured"), "ConfigMap/app-0", "ConfigMap/app-1", "ConfigMap/app-2", "Deployment/app-0")
	expectSet(t, "created", report.WithAction("created"), "Service/app-4")
	expectSet(t, "live values", []string{
		e.Field("configmap/app-0", ".data.LOG_LEVEL"), e.Field("configmap/app-1", ".data.LOG_LEVEL"),
		e.Field("configmap/app-3", ".data.THEIRS"), e.Field("deployment/app-0", ".spec.template.spec.serviceAccountName"),
	}, "info", "info", "stays", "app-0")
}

func TestThrottledRunKeepsRealStatuses(t *testing.T) {
	e := setup(t)
	e.Write("apps.yaml", strings.Replace(apps.Set{Count: 40, NoPods: true, FirstImage: "broken"}.YAML(), "replicas: 0", "replicas: 1", 1))
	e.Berth("apply", "shop", "-f", "apps.yaml", "--wait=false").Exits(0)
	e.AwaitField(e.AwaitPod("app=app-0"), ".status.containerStatuses[0].state.waiting.reason", "ImagePullBackOff")
	for i := range 40 {
		e.AwaitField("deployment/"+apps.Name(i), ".status.observedGeneration", "1")
	}
	result := e.Berth("apply", "shop", "-f", "apps.yaml", "--qps", "3", "--timeout", "10s", "-o", "json").Exits(4)
	report := result.NeverSays("rate limiter", "context deadline").Report()
	expectSet(t, "pending", report.InState("pending"), "Deployment/app-0")
	if len(report.InState("ready")) != 199 || !strings.Contains(report.Object("Deployment/app-0").Reason, "ImagePull") {
		t.Errorf("want 199 ready objects and the pull as the reason: %+v", report)
	}
}

const oneConfigMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: fast}}\n"

func TestManifestsComeFromAURL(t *testing.T) {
	e := setup(t)
	mux := http.NewServeMux()
	mux.HandleFunc("/app.yaml", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, oneConfigMap) })
	server := httptest.NewServer(mux)
	defer server.Close()
	expectSet(t, "created", reportOf(t, e, 0, "apply", "shop", "-f", server.URL+"/app.yaml").WithAction("created"), "ConfigMap/settings")
	e.Berth("apply", "shop", "-f", server.URL+"/gone.yaml").Exits(1).Says("404")
	e.Get("configmap/settings")
}

func TestEveryEndingPrintsOneDocument(t *testing.T) {
	e := setup(t)
	e.Write("good.yaml", oneConfigMap)
	e.Write("syntax.yaml", "kind: [")
	e.Write("refused.yaml", "{apiVersion: v1, kind: Service, metadata: {name: web}}")
	e.Write("fails.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: once}, spec: {restartPolicy: Never, containers: [{name: a, image: fail}]}}")
	for _, step := range []struct {
		line, state string
		code        int
	}{
		{"status shop", "failed", 1},
		{"apply shop", "failed", 2},
		{"apply shop -f absent.yaml", "failed", 1},
		{"apply shop -f syntax.yaml", "failed", 1},
		{"apply shop -f refused.yaml", "failed", 1},
		{"apply shop -f good.yaml --context absent", "failed", 1},
		{"apply shop -f good.yaml --dry-run", "unverified", 0},
		{"diff shop -f good.yaml --exit-code", "unverified", 5},
		{"apply shop -f good.yaml", "ready", 0},
		{"diff shop -f good.yaml --exit-code", "unverified", 0},
		{"apply shop -f fails.yaml", "failed", 3},
		{"status shop", "failed", 3},
		{"delete shop", "ready", 0},
	} {
		report := reportOf(t, e, step.code, strings.Fields(step.line)...)
		if report.State != step.state || (report.Error != "") != (step.code == 1 || step.code == 2) {
			t.Errorf("%s: state %q with error %q, want %s", step.line, report.State, report.Error, step.state)
		}
	}
	e.Berth("apply", "shop", "-f", "good.yaml").Exits(0)
	conforming(t, schema.List, e.Berth("list", "-o", "json").Exits(0)).Says(`"instance": "shop"`)
}

func TestCredentialsComeFromAnExecPlugin(t *testing.T) {
	e := setup(t)
	config, err := clientcmd.LoadFromFile(e.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	user := config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo]
	const version = "client.authentication.k8s.io/v1"
	credential := e.Write("credential.json", fmt.Sprintf(`{"apiVersion": %q, "kind": "ExecCredential", "status": {"token": %q}}`, version, user.Token))
	*user = clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: version, Command: "cat", Args: []string{credential}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}}
	if err := clientcmd.WriteToFile(*config, e.Kubeconfig); err != nil {
		t.Fatal(err)
	}
	e.Pipe(oneConfigMap, "apply", "shop", "-f", "-").Exits(0)
	if len(e.Requests().Resource("configmaps").Writes()) != 1 {
		t.Error("the ConfigMap was not written as the plugin's user")
	}
}

func TestNamespaceAdminAppliesWhatRestsOnItsOwnInput(t *testing.T) {
	e := setup(t, rig.WithRole(
		rig.Rule("get,list,watch,create,update,patch,delete", ",rbac.authorization.k8s.io", "secrets,configmaps,pods,serviceaccounts,roles,rolebindings"),
	))
	report := e.Pipe(`
apiVersion: v1
kind: Pod
metadata: {name: reader}
spec: {serviceAccountName: reader, containers: [{name: a, image: app}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: reader}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}}
`, "apply", "shop", "-f", "-", "--settle", "0s", "-o", "json").Exits(0).Report()
	expectSet(t, "ready", report.InState("ready"), "Pod/reader", "RoleBinding/reader", "Role/reader", "ServiceAccount/reader")
}
