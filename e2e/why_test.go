package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"berth.dev/berth/e2e/apps"
	"berth.dev/berth/e2e/rig"
)

// viewer sets up a user who has the view role in the namespace, and nothing else of use.
func viewer(t *testing.T, options ...rig.Option) *rig.Env {
	t.Helper()
	e := setup(t, append(options, rig.WithRole(rig.Rule("get", "", "pods")))...)
	e.GrantView(e.Namespace)
	return e
}

// served is a Deployment. metadata and container are further fields, each with a comma after it.
func served(name, image, metadata, container string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {%[3]s name: %[1]s}, spec: {replicas: 1, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{%[4]s name: app, image: %[2]q, readinessProbe: {tcpSocket: {port: 80}}}]}}}}
`, name, image, metadata, container)
}

func TestWhyOnASoundNamespaceIsOneLine(t *testing.T) {
	e := viewer(t)
	e.Apply("kubectl", apps.Set{Count: 10}.YAML())
	e.Berth("wait", "namespace/"+e.Namespace).Exits(0)
	e.Requests()
	e.Berth("why").Exits(0).Says(`^namespace \S+ ready: \d+ ready.*\n$`)
	requests := e.Requests()
	if pods := requests.Resource("pods"); len(requests.Writes()) > 0 || len(requests.Verb("watch")) > 0 || len(pods) != 1 || len(requests.Resource("deployments")) != 1 {
		t.Errorf("want one list for each kind, got:\n%s", requests)
	}
	e.Berth("status", "shop").Exits(1).Says(`berth why -n \S+ -l berth.dev/instance=shop`)
	e.Berth("why", "-n", "default").Exits(1).Says("forbidden")
}

func TestWhyGivesEachCauseOnce(t *testing.T) {
	e := viewer(t)
	const password = "env: [{name: P, valueFrom: {secretKeyRef: {name: db, key: p}}}],"
	e.Apply("kubectl", "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {p: correct-horse}}\n"+
		served("a", "missing:1", "", "")+served("b", "missing:1", "", "")+served("crasher", "crash:1", "", password)+served("sound", "app:1", "", ""))
	e.Berth("wait", "deploy/sound").Exits(0)
	e.Berth("wait", "-l", "app=crasher", "--grace=0s").Exits(3).Says("Deployment/crasher", "no logs: the pod's Secrets cannot be read")
	e.Berth("wait", "deployments.apps/a", "--grace=0s").Exits(3)
	e.Berth("wait", "Deployment/b", "--grace=0s").Exits(3)
	out := e.Berth("why", "--grace=0s", "--report", "why.xml").Exits(3).Says(`^namespace \S+ not ready`, "the same cause holds up Deployment/b", `\nnext +kubectl .*\n$`).NeverSays("Deployment/sound").Stdout
	if strings.Count(out, "cannot pull image") != 1 || !strings.Contains(e.Read("why.xml"), "Deployment/b") {
		t.Errorf("want the cause once, and every object in the file:\n%s", out)
	}
	e.GrantView("")
	e.Berth("why", "-A", "-l", "app=b", "--grace=0s").Exits(3).Says("Deployment/" + e.Namespace + "/b.*\n.*cannot pull image")
}

func TestWhyNamesTheNearestTarget(t *testing.T) {
	e := viewer(t)
	const marks = "labels: {app.kubernetes.io/managed-by: Helm}, annotations: {meta.helm.sh/release-name: %s, meta.helm.sh/release-namespace: $NS},"
	e.Apply("helm", served("web", "app:1", fmt.Sprintf(marks, "shop"), "")+served("other", "missing:1", fmt.Sprintf(marks, "blog"), ""))
	if report := e.Berth("wait", "helm/shop", "-o", "json").Exits(0).Report(); len(report.Objects) != 1 || report.Object("Deployment/web").State != "ready" {
		t.Errorf("the release has one member: %+v", report.Objects)
	}
	e.Berth("why", "helm/shpo").Exits(1).Says(`did you mean "shop"`)
	e.Berth("why", "deploy/wbe").Exits(1).Says(`did you mean "web"`)
	e.Berth("wait", "deploymnet/web").Exits(1).Says(`did you mean "deployment"`)
	e.Berth("why", "-l", "app=none").Exits(1).Says("no object matches")
	e.Berth("why", "web").Exits(2).Says("KIND/NAME")
	e.Berth("wait").Exits(2)
	e.Berth("wait", "deploy/web", "--revision=").Exits(2)
	e.Berth("wait", "deploy/web", "--revision=abcdef0").Exits(1).Says("only a Flux")

	// Helm's record, for who may read it, also has the release's state and the members that are gone.
	record := base64.StdEncoding.EncodeToString([]byte(`{"manifest": "apiVersion: v1\nkind: Service\nmetadata: {name: gone}"}`))
	e.Apply("helm", `{apiVersion: v1, kind: Secret, type: helm.sh/release.v1, stringData: {release: `+record+`},
		metadata: {name: sh.helm.release.v1.shop.v2, labels: {owner: helm, name: shop, version: '2', status: pending-upgrade}}}`)
	e.Grant(e.Namespace, rig.Rule("list", "", "secrets"))
	e.Berth("why", "helm/shop").Exits(3).Says("Service/gone +it is not in the cluster", "revision 2 as pending-upgrade", "helm -n .* history shop")
}

func TestWaitGivesATargetTimeToAppear(t *testing.T) {
	e := viewer(t)
	named, selected := e.Start("wait", "deploy/web"), e.Start("wait", "-l", "app=web")
	named.AwaitOutput("not in the cluster")
	selected.AwaitOutput("no object matches")
	e.Apply("kubectl", served("web", "app:1", "", ""))
	named.Wait().Exits(0)
	selected.Wait().Exits(0)
	e.Berth("wait", "deploy/wbe", "--timeout=3s").Exits(4).Says(`did you mean "web"`)
}

func TestWaitHoldsUntilTheFilesAreLive(t *testing.T) {
	e := viewer(t)
	const (
		limits = "resources: {limits: {cpu: 0.1}}, args: [],"
		secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {p: correct-horse}}\n"
	)
	e.Apply("flux", served("web", "missing:1", "", limits)+secret)
	e.Berth("wait", "deploy/web", "--grace=0s").Exits(3)

	e.Write("app/app.yaml", served("web", "app:2", "", limits)+secret)
	e.Write("app/kustomization.yaml", "resources: [app.yaml]")
	run := e.Start("wait", "-k", "app", "--grace=0s")
	run.AwaitOutput(`Deployment/web.*containers\[app\].image is missing:1, and app:2 in the files`)
	e.Apply("flux", served("web", "mirror.example/hub/app:2", "", limits))
	run.Wait().Exits(0).Says("unverified +Secret/db")

	e.Apply("mesh", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [{name: proxy, image: proxy:1}]}}}}")
	e.Berth("wait", "-f", "app/app.yaml", "--settle=0s").Exits(0)
	e.Berth("wait", "-f", "app/app.yaml", "--strict").Exits(3)
	e.Pipe(served("web", "app:${TAG}", "", ""), "wait", "-f", "-", "--settle=0s").Exits(0).Says(`unverified +Deployment/web .*image has a \$\{variable\}`)

	e.Grant(e.Namespace, rig.Rule("get", "", "secrets"))
	run = e.Start("wait", "-f", e.Write("new.yaml", strings.ReplaceAll(secret, "correct", "another")))
	run.AwaitOutput("data.p is not as in the files")
	run.Signal(syscall.SIGTERM)
	run.Wait().Exits(143).NeverSays("horse")
}
