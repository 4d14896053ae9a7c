package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"berth.dev/berth/e2e/proxy"
	"berth.dev/berth/e2e/rig"
)

const chartMetadata = "{apiVersion: v2, name: shop, version: 1.0.0}"

// drawingTemplates draw a password, which a pod's checksum depends on.
const drawingTemplates = `{{- $password := .Values.password | default (randAlphaNum 20) }}
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: {{ $password | quote }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {color: {{ .Values.color | default "none" }}, size: {{ .Values.size | default "none" }}, release: "{{ .Release.Revision }} {{ .Release.IsInstall }}"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {checksum: "{{ sha256sum $password }}"}}
    spec: {containers: [{name: web, image: {{ .Values.image | default "nginx" }}, readinessProbe: {tcpSocket: {port: 80}}}]}
`

func writeChart(e *rig.Env, dir, templates string) {
	e.Write(dir+"/Chart.yaml", chartMetadata)
	e.Write(dir+"/templates/all.yaml", templates)
}

func drawnPassword(t *testing.T, e *rig.Env) string {
	t.Helper()
	password, err := base64.StdEncoding.DecodeString(e.Field("secret/login", ".data.password"))
	if err != nil || len(password) == 0 {
		t.Fatalf("the Secret has no password: %v", err)
	}
	return string(password)
}

func wantChartField(t *testing.T, e *rig.Env, ref, path, want string) {
	t.Helper()
	if got := e.Field(ref, path); got != want {
		t.Errorf("%s has %q at %s, want %q", ref, got, path, want)
	}
}

func TestChartKeepsWhatItDrew(t *testing.T) {
	e := setup(t)
	writeChart(e, "chart", drawingTemplates)
	e.Write("chart/templates/NOTES.txt", "Welcome.\n::error::The token is {{ .Values.apiToken }}")
	e.Write("values.yaml", "color: red\napiToken: a-token-of-mine")
	e.Berth("apply", "shop", "chart", "-f", "values.yaml").Exits(0).Says(`│ Welcome\.\n│ .*The token is \*\*\*`).NeverSays("a-token-of-mine")
	password, pod := drawnPassword(t, e), e.AwaitPod("app=web")

	e.Requests()
	e.Berth("apply", "shop", "chart", "-f", "values.yaml").Exits(0).Says("revision 1").NeverSays("Welcome")
	if writes := e.Requests().Writes(); len(writes) > 0 {
		t.Errorf("the same chart and values wrote:\n%s", writes)
	}
	e.Berth("apply", "shop", "chart", "--reuse-values", "--set", "size=large").Exits(0)
	wantChartField(t, e, "configmap/settings", ".data", `{"color":"red","release":"2 false","size":"large"}`)
	if drawnPassword(t, e) != password || !e.Exists(pod) {
		t.Error("an upgrade replaced the password or the pod")
	}
	e.Berth("inspect", "values", "shop").Exits(0).Says("color: red", `apiToken: .\*\*\*`).NeverSays("a-token-of-mine")
	e.Berth("inspect", "module", "shop").Exits(0).Says(`chart: +shop`, `version: +1\.0\.0`, `digest: +sha256:`)
	encoded := base64.StdEncoding.EncodeToString([]byte(password))
	e.Berth("inspect", "manifests", "shop", "--revision", "1").Exits(0).Says("size: none").NeverSays(password, encoded)
	e.Berth("inspect", "manifests", "shop", "--show-secrets").Exits(0).Says("size: large", encoded)
	e.Berth("inspect", "manifests", "shop", "--revision", "9").Exits(1).Says("no revision 9")

	e.Berth("apply", "shop", "chart", "--reuse-values", "--regenerate").Exits(0)
	if drawnPassword(t, e) == password {
		t.Error("--regenerate kept the password")
	}
	e.Berth("rollback", "shop").Exits(0)
	e.Berth("diff", "shop", "chart", "--reuse-values", "--exit-code").Exits(0)
	if drawnPassword(t, e) != password {
		t.Error("the rollback did not bring the password back")
	}
}

func TestChartKeepsThePasswordOfAComponentThatWasRolledBack(t *testing.T) {
	e := setup(t)
	writeChart(e, "chart", `{{- $key := randAlphaNum 20 }}
{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {key: "{{ $key }}"}}
{{- if .Values.db }}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: "{{ randAlphaNum 20 }}", a: "{{ $key }}", b: "{{ $key }}"}}
{{- end }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {color: {{ .Values.color | default "none" }}}}
`)
	e.Berth("apply", "shop", "chart").Exits(0)
	key := e.Field("secret/app", ".data.key")
	e.Berth("apply", "shop", "chart", "--set", "db=true", "--regenerate").Exits(0)
	password := drawnPassword(t, e)

	for _, between := range [][]string{{"diff", "--exit-code"}, {"apply", "--set", "color=red"}} {
		e.Berth("rollback", "shop").Exits(0).Says(`pruned +Secret/login`)
		e.Berth(append(between, "shop", "chart")...).Exits(0)
		e.Berth("apply", "shop", "chart", "--set", "db=true").Exits(0)
		if drawnPassword(t, e) != password {
			t.Errorf("after a rollback and %v, the component has a new password", between)
		}
		// What the rollback restored stays in use.
		wantChartField(t, e, "secret/app", ".data.key", key)
	}
}

func TestChartKeepsThePasswordOfAKilledInstall(t *testing.T) {
	e := setup(t)
	writeChart(e, "chart", drawingTemplates)
	// Storing the manifests must come first, so the first try may write no object.
	var refusing atomic.Bool
	refusing.Store(true)
	var creates atomic.Int32
	e.Faults(func(r proxy.Request) proxy.Fault {
		if refusing.Load() && r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/secrets") && creates.Add(1) > 1 {
			return proxy.Status(http.StatusBadRequest, 0)
		}
		return nil
	})
	e.Berth("apply", "shop", "chart").Exits(1).Says("storing the manifests")
	if e.Exists("secret/login") {
		t.Fatal("a password was written that no revision records")
	}
	refusing.Store(false)

	run := e.Start("apply", "shop", "chart", "--set", "image=manual")
	e.Await("secret/login")
	run.Kill()
	password := drawnPassword(t, e)
	e.Berth("apply", "shop", "chart", "--lock-timeout", "1m").Exits(0)
	if drawnPassword(t, e) != password {
		t.Error("the next apply drew another password")
	}
}

func TestChartIsRenderedAgainIfAnotherRunGetsInFirst(t *testing.T) {
	e := setup(t)
	writeChart(e, "chart", drawingTemplates)
	held, proceed := make(chan struct{}), make(chan struct{})
	var first atomic.Bool
	e.Faults(func(r proxy.Request) proxy.Fault {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/secrets") && !first.Swap(true) {
			return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				close(held)
				<-proceed
				server.ServeHTTP(w, r)
			}
		}
		return nil
	})
	late := e.Start("apply", "shop", "chart", "--reuse-values", "--set", "size=large")
	select {
	case <-held:
	case <-late.Done():
		t.Fatal(late.Wait())
	}
	early := e.Berth("apply", "shop", "chart", "--set", "color=red")
	close(proceed)
	early.Exits(0)
	late.Wait().Exits(0)
	wantChartField(t, e, "configmap/settings", ".data", `{"color":"red","release":"2 false","size":"large"}`)
	e.Berth("inspect", "manifests", "shop", "--revision", "1", "--show-secrets").Exits(0).Says(e.Field("secret/login", ".data.password"))
}

func TestChartKeepsThePasswordsOfPrintedManifests(t *testing.T) {
	e := setup(t)
	writeChart(e, "chart", drawingTemplates)
	e.Pipe(e.Berth("build", "shop", "chart", "-n", "$NS").Exits(0).Stdout, "apply", "shop", "-f", "-").Exits(0)
	password, pod := drawnPassword(t, e), e.AwaitPod("app=web")
	e.Berth("apply", "shop", "chart", "--reuse-values").Exits(1).Says("no values to reuse")
	e.Berth("apply", "shop", "chart").Exits(0)
	if drawnPassword(t, e) != password || !e.Exists(pod) {
		t.Error("the move to the chart replaced the password or the pod")
	}
}

func TestChartTakesOverItsRelease(t *testing.T) {
	e := setup(t)
	writeChart(e, "chart", drawingTemplates)
	const retired = "{apiVersion: v1, kind: ConfigMap, metadata: {name: retired}}"
	record := likeHelm(t, e, "shop", "deployed", e.Berth("build", "shop", "chart", "-n", "$NS").Exits(0).Stdout+retired)
	password, pod := drawnPassword(t, e), e.AwaitPod("app=web")
	e.Berth("apply", "shop", "chart", "--overwrite-ownership").Exits(0)
	if e.Exists(record) || e.Exists("configmap/retired") {
		t.Error("want Helm's record gone, and the object that the chart no longer has")
	}
	e.Berth("diff", "shop", "chart", "--exit-code").Exits(0)
	e.Berth("rollback", "shop").Exits(0)
	e.Await("configmap/retired")
	e.Berth("apply", "shop", "chart", "--reuse-values").Exits(0)
	if drawnPassword(t, e) != password || !e.Exists(pod) {
		t.Error("the password or the pod was replaced")
	}
}

func TestChartHidesALookedUpSecretInWhatRanBeforeTheTakeover(t *testing.T) {
	e := setup(t)
	const token, settings = "a-token-from-outside", "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {copy: "
	e.Apply("someone", "{apiVersion: v1, kind: Secret, metadata: {name: outside}, stringData: {token: "+token+"}}")
	writeChart(e, "chart", settings+`{{ (lookup "v1" "Secret" .Release.Namespace "outside").data.token | b64dec }}}}`)
	likeHelm(t, e, "shop", "deployed", settings+token+"}}")
	e.Berth("apply", "shop", "chart", "--overwrite-ownership").Exits(0)
	e.Berth("history", "shop").Exits(0).Says(`1 .*before the takeover`)
	e.Berth("inspect", "manifests", "shop", "--revision", "1").Exits(0).Says(`copy: .\*\*\*`).NeverSays(token)
}

func TestChartBuildMasksAValueNamedLikeACredential(t *testing.T) {
	e := setup(t)
	writeChart(e, "chart", "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {copy: {{ .Values.apiToken }}}}")
	e.Write("values.yaml", "apiToken: a-token-of-mine")
	e.Berth("build", "shop", "chart", "-f", "values.yaml").Exits(0).Says("copy: a-token-of-mine")
	e.Berth("build", "shop", "chart", "-f", "values.yaml", "--mask-secrets").Exits(0).Says(`copy: .\*\*\*`).NeverSays("a-token-of-mine")
}

func TestChartWithNoObjectsIsBuiltButNotApplied(t *testing.T) {
	e := setup(t)
	writeChart(e, "chart", "{{/* nothing */}}")
	if printed := e.Berth("build", "shop", "chart").Exits(0).Says("no objects").Stdout; printed != "" {
		t.Errorf("printed %q", printed)
	}
	e.Berth("apply", "shop", "chart").Exits(1).Says("no objects")
}

func TestChartSeesTheCluster(t *testing.T) {
	e := setup(t)
	writeChart(e, "chart", `apiVersion: v1
kind: ConfigMap
metadata: {name: seen}
data:
  outside: {{ dig "data" "color" "none" (lookup "v1" "ConfigMap" .Release.Namespace "outside") }}
  secrets: "{{ len (dig "items" list (lookup "v1" "Secret" .Release.Namespace "")) }}"
  unserved: "{{ len (lookup "absent.example/v1" "Thing" "" "") }}"
  apis: "{{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }} {{ .Capabilities.APIVersions.Has "absent.example/v1" }}"
  {{- if .Values.version }}
  version: {{ .Capabilities.KubeVersion.Version }}
  {{- end }}
`)
	e.Berth("build", "shop", "chart", "--set", "version=true", "--kube-version", "1.29.3", "--api-versions", "absent.example/v1").Exits(0).Says("version: v1.29.3", "apis: false true")
	e.Berth("apply", "shop", "chart").Exits(0)
	e.Berth("diff", "shop", "chart", "--exit-code").Exits(0)
	e.Apply("someone", "{apiVersion: v1, kind: ConfigMap, metadata: {name: outside}, data: {color: blue}}")
	e.Berth("apply", "shop", "chart").Exits(0)
	wantChartField(t, e, "configmap/seen", ".data", `{"apis":"true false","outside":"blue","secrets":"0","unserved":"0"}`)
}

func chartCRD(field string) string {
	return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.example}
spec:
  group: $NS.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {` + field + `: {type: string, nullable: false}}}}}]
`
}

func TestChartCRDsAreUpgradedByTheirOwnerOnly(t *testing.T) {
	e := setup(t)
	crd, fields := "customresourcedefinition/widgets."+e.Namespace+".example", ".spec.versions[0].schema.openAPIV3Schema.properties"
	writeChart(e, "chart", "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}'}}")
	e.Write("chart/crds/widget.yaml", chartCRD("old"))
	e.Write("chart/crds/again.yaml", chartCRD("old"))
	e.Berth("apply", "owner", "chart").Exits(0).Says(`chain +CustomResourceDefinition/\S+ → ConfigMap/owner`)
	e.Berth("apply", "guest", "chart").Exits(0).Says("left in place").NeverSays("differs")

	e.Write("chart/crds/widget.yaml", chartCRD("new"))
	e.Write("chart/crds/again.yaml", chartCRD("new"))
	e.Berth("apply", "guest", "chart", "--overwrite-ownership").Exits(0).Says("differs from the chart's")
	wantChartField(t, e, crd, fields, `{"old":{"type":"string"}}`)
	e.Berth("delete", "guest", "--include-protected").Exits(0)
	e.Berth("apply", "owner", "chart").Exits(0)
	wantChartField(t, e, crd, fields, `{"new":{"type":"string"}}`)

	e.Shell("rm -r chart/crds").Exits(0)
	e.Berth("apply", "owner", "chart").Exits(0).Says("only with --include-protected")
	e.Berth("delete", "owner", "--include-protected").Exits(0)
	e.AwaitGone(crd)
}

// chartHook returns a pod that runs once as the ServiceAccount of that name, with the image of the value of its name.
func chartHook(name, annotations string) string {
	const account = "app"
	return fmt.Sprintf(`---
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, annotations: {%[3]s}}
spec: {restartPolicy: Never, serviceAccountName: %[2]s, containers: [{name: main, image: {{ .Values.%[1]s | default "busybox" }}}]}
`, name, account, annotations)
}

const chartAccount = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}\n"

func TestChartHooksFollowHelm(t *testing.T) {
	e := setup(t)
	writeChart(e, "chart", chartAccount+
		"---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}}}\n"+
		chartHook("setup", "helm.sh/hook: pre-install, argocd.argoproj.io/hook: PostSync, argocd.argoproj.io/hook-delete-policy: HookSucceeded"))
	e.Berth("apply", "shop", "chart").Exits(0)
	uid := e.Field("pod/setup", ".metadata.uid")
	e.Berth("apply", "shop", "chart", "--set", "other=1").Exits(0)
	wantChartField(t, e, "pod/setup", ".metadata.uid", uid)
	wantChartField(t, e, "serviceaccount/app", ".metadata.annotations", "")
}

func TestChartTests(t *testing.T) {
	e := setup(t)
	writeChart(e, "chart", chartAccount)
	e.Berth("test", "shop").Exits(1).Says("no instance")
	e.Berth("apply", "shop", "chart").Exits(0)
	e.Berth("test", "shop").Exits(0).Says("has no tests")

	writeChart(e, "chart", chartAccount+chartHook("first", "helm.sh/hook: test")+
		chartHook("second", "helm.sh/hook: test-success, helm.sh/hook-delete-policy: hook-succeeded"))
	e.Berth("apply", "shop", "chart", "--set", "first=fail").Exits(0)
	if e.Exists("pod/first") {
		t.Fatal("an apply ran a test")
	}
	e.Berth("test", "shop").Exits(3).Says("tests not passed", "Pod/first")
	e.Berth("status", "shop").Exits(0)
	e.Berth("apply", "shop", "chart").Exits(0).NeverSays("kept")
	for range 2 {
		if ready := e.Berth("test", "shop", "-o", "json").Exits(0).Report().InState("ready"); len(ready) != 2 {
			t.Errorf("these passed: %v", ready)
		}
	}
	e.AwaitGone("pod/second")
	wantChartField(t, e, "pod/first", ".status.phase", "Succeeded")
	e.Berth("apply", "shop", "chart").Exits(0).Says("revision 3")
	e.Berth("delete", "shop").Exits(0)
	e.AwaitGone("pod/first")
}

func TestChartDeleteHooks(t *testing.T) {
	e := setup(t)
	const volume = `---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, annotations: {berth.dev/wait: disabled}}
spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`
	writeChart(e, "chart", chartAccount+volume+
		"---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, annotations: {helm.sh/hook: 'pre-delete,post-delete'}}}\n"+
		chartHook("before", "helm.sh/hook: pre-delete")+chartHook("after", "helm.sh/hook: post-delete"))
	e.Berth("apply", "shop", "chart", "--set", "before=fail").Exits(0)
	e.Requests()
	e.Berth("delete", "shop").Exits(1).Says("PersistentVolumeClaim.*--include-protected.*--no-hooks")
	e.Berth("delete", "shop", "--include-protected", "--dry-run").Exits(0).Says("Pod/before", "Pod/after")
	if writes := e.Requests().Writes(); len(writes) > 0 {
		t.Errorf("wrote:\n%s", writes)
	}
	e.Berth("delete", "shop", "--include-protected").Exits(3).Says("Pod/before", "--no-hooks")
	if !e.Exists("serviceaccount/app") || !e.Exists("persistentvolumeclaim/data") {
		t.Fatal("objects were deleted after the hook failed")
	}

	e.Berth("apply", "shop", "chart", "--set", "after=fail").Exits(0)
	e.Berth("delete", "shop", "--include-protected").Exits(3).Says("Pod/after")
	e.Berth("delete", "shop", "--include-protected").Exits(3).NeverSays("Pod/before")
	if e.Exists("persistentvolumeclaim/data") || !e.Exists("secret/berth.shop") {
		t.Fatal("want the objects gone before the post-delete hook, and the inventory kept after its failure")
	}
	e.Berth("delete", "shop", "--no-hooks").Exits(0)
	e.AwaitGone("pod/after")

	e.Berth("apply", "shop", "chart").Exits(0)
	ran := e.Berth("delete", "shop", "--include-protected", "-o", "json").Exits(0).Report().InState("ready")
	if !slices.Contains(ran, "Pod/before") || !slices.Contains(ran, "Pod/after") {
		t.Errorf("these hooks ran: %v", ran)
	}
	for _, ref := range []string{"pod/before", "pod/after", "serviceaccount/app", "secret/berth.shop"} {
		e.AwaitGone(ref)
	}
}

func TestModuleReusesValues(t *testing.T) {
	e := setup(t)
	copyExamples(t, e)
	e.Berth("apply", "blog", "examples/module", "--reuse-values", "--set", "replicas=2", "--wait=false").Exits(0)
	e.Berth("apply", "blog", "examples/module", "--reuse-values", "--wait=false").Exits(0).Says("revision 1")
	e.Berth("apply", "blog", "examples/module", "--reuse-values", "--set", "image=nginx:other", "--wait=false").Exits(0)
	wantChartField(t, e, "deployment/blog", ".spec.replicas", "2")
	wantChartField(t, e, "deployment/blog", ".spec.template.spec.containers[0].image", "nginx:other")
	e.Berth("apply", "blog", "examples/module", "--regenerate").Exits(1).Says("are for charts")
	e.Berth("apply", "blog", "examples/chart", "--reuse-values").Exits(1).Says("no values to reuse")
}
