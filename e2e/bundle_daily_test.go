package e2e

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"berth.dev/berth/e2e/rig"
)

// writeStore writes a bundle of the instances db, cache and shop, each from the file of its name.
func writeStore(e *rig.Env) []string {
	for _, name := range []string{"db", "cache", "shop"} {
		e.Write(name+".yaml", namedConfigMap(name))
	}
	e.Write("bundle.cue", `bundle: {apiVersion: "v1alpha1", name: "store-$NS", instances: {for name in ["db", "cache", "shop"] {(name): {namespace: "$NS", manifests: ["\(name).yaml"]}}}}`)
	return []string{"-f", "bundle.cue"}
}

// writeFleet declares clusters by "NAME:GROUP". Each is the namespace $NS-NAME of the test's server, and gets NAME.yaml.
func writeFleet(t *testing.T, e *rig.Env, manifests string, clusters ...string) []string {
	t.Helper()
	config, err := clientcmd.LoadFromFile(e.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	var declared strings.Builder
	for _, cluster := range clusters {
		name, group, _ := strings.Cut(cluster, ":")
		config.Contexts[name] = config.Contexts[config.CurrentContext]
		fmt.Fprintf(&declared, "%s: {group: %q, kubeContext: %[1]q}, ", name, group)
		e.Write(name+".yaml", manifests)
	}
	if err := clientcmd.WriteToFile(*config, e.Kubeconfig); err != nil {
		t.Fatal(err)
	}
	e.Write("fleet.cue", `runtime: {apiVersion: "v1alpha1", name: "fleet", clusters: {`+declared.String()+`}}`)
	e.Write("bundle.cue", `_cluster: string @timoni(runtime:string:TIMONI_CLUSTER_NAME)
bundle: {apiVersion: "v1alpha1", name: "$NS", instances: app: {namespace: "$NS-\(_cluster)", manifests: ["\(_cluster).yaml"]}}`)
	return strings.Fields("-f bundle.cue -r fleet.cue")
}

func TestInstanceSelectsAPartOfABundle(t *testing.T) {
	e := setup(t)
	files := writeStore(e)
	e.Write("cache.yaml", "not: [a manifest")
	e.Berth(bundleCommand("build --instance db", files)...).Exits(0).Says("name: db").NeverSays("shop")
	e.Berth(bundleCommand("diff --instance shop", files)...).Exits(0).Says(`^bundle store-\S+: 1 to create \(1 instance\)\n\z`).NeverSays("/db")
	e.Berth(bundleCommand("apply --instance shop --instance db", files)...).Exits(0).Says(`(?s)db: applying.*shop: applying`, `^bundle store-\S+ ready: 2 instances\n\z`)
	e.Write("cache.yaml", namedConfigMap("cache"))
	e.Berth(bundleCommand("apply --instance cache", files)...).Exits(0).NeverSays("left the bundle", "/shop")
	e.Berth(bundleCommand("status --instance db", files)...).Exits(0).Says("ready: 1 instance$").NeverSays("/shop")

	e.Requests()
	for _, command := range []string{"apply", "diff", "build", "status", "delete"} {
		e.Berth(bundleCommand(command+" --instance db --instance shpo", files)...).Exits(1).Says(`instance "shpo".*did you mean "shop"`)
	}
	expectNoWrite(t, e)
	e.Berth("bundle", "delete", "store-$NS", "--instance", "cache").Exits(0).Says(`^bundle store-\S+ deleted: 1 instance$`)
	e.Berth(bundleCommand("status -o markdown", files)...).Exits(0).Says(`\*\*bundle store-\S+ ready: 2 instances\*\*\n\z`)
}

func TestSelectedInstanceDoesNotPruneWhatMovedToAnother(t *testing.T) {
	e := setup(t)
	files := writeStore(e)
	e.Write("db.yaml", namedConfigMap("db")+namedConfigMap("moved")+namedConfigMap("old"))
	e.Berth(bundleCommand("apply", files)...).Exits(0)
	e.Write("db.yaml", namedConfigMap("db"))
	e.Write("shop.yaml", "not: [a manifest")
	e.Berth(bundleCommand("apply --instance db", files)...).Exits(1).Says("shop.yaml", "--prune=false")
	e.Write("shop.yaml", namedConfigMap("shop")+namedConfigMap("moved"))
	e.Berth(bundleCommand("apply --instance db", files)...).Exits(0).Says("^pruned +ConfigMap/old$")
	expectEqual(t, "moved", e.Exists("configmap/moved"), true)
}

func TestParallelDeploysAGroupAtOnceAndStopsAfterAFailure(t *testing.T) {
	e := setup(t)
	files := writeFleet(t, e, probedWorkload("Deployment", "web", "manual", "", ""), "a:staging", "b:staging", "c:staging", "d:production")
	in := func(cluster string) *rig.Env { return e.In(e.Namespace + "-" + cluster) }
	e.Berth(bundleCommand("apply --parallel 0", files)...).Exits(2)

	// The pod of a is still held when b fails.
	e.Write("b.yaml", probedWorkload("Deployment", "web", "missing", "", ""))
	run := e.Start(bundleCommand("apply --parallel 2 --grace=0s --report report.json", files)...)
	run.AwaitOutput("on b: Deployment/web.*failed")
	e.Eventually(func() error {
		if record := e.Berth("history", "app", "-n", "$NS-b"); !strings.Contains(record.Stdout, "failed") {
			return fmt.Errorf("b has not ended: %s", record)
		}
		return nil
	})
	setContainer(in("a"), in("a").AwaitPod("app=web"), true, containerUp)
	run.Wait().Exits(3).Says("on a ready", "on b not ready", "on c not ready", "on d not ready", "stopped before this cluster's turn",
		`^bundle \S+ not ready: 1 failed, 2 pending, 1 ready of 4 instances on 4 clusters\n\z`)
	expectEqual(t, "rows", strings.Count(e.Read("report.json"), `"cluster":`), 4)
	expectEqual(t, "deployed to c", in("c").Exists("deployment/web"), false)

	// There is room for d, but it is of the next group.
	e.Write("b.yaml", probedWorkload("Deployment", "web", "app", "", ""))
	e.Write("d.yaml", namedConfigMap("settings"))
	run = e.Start(bundleCommand("apply --parallel 10", files)...)
	run.AwaitOutput("on b: Deployment/web.*ready")
	pod := in("c").AwaitPod("app=web")
	expectEqual(t, "deployed to d", in("d").Exists("configmap/settings"), false)
	setContainer(in("c"), pod, true, containerUp)
	run.Wait().Exits(0).Says("ready: 4 instances on 4 clusters")
}

func TestParallelValidatesEveryClusterFirst(t *testing.T) {
	e := setup(t)
	files := writeFleet(t, e, namedConfigMap("settings"), "a:all", "b:all")
	e.Write("a.yaml", webService("app: web", "{port: 800000}"))
	e.Requests()
	e.Berth(bundleCommand("apply --parallel 2", files)...).Exits(1).Says("cluster a: ")
	expectNoWrite(t, e)
}

func TestReviewedPlanCoversABundle(t *testing.T) {
	t.Run("with a kind that an earlier instance installs", func(t *testing.T) {
		e := setup(t)
		files := writeStore(e)
		e.Write("db.yaml", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: carts.$NS.example.com}, spec: {group: $NS.example.com,
  scope: Namespaced, names: {kind: Cart, plural: carts}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
		e.Write("shop.yaml", "{apiVersion: $NS.example.com/v1, kind: Cart, metadata: {name: cart}}\n"+namedConfigMap("shop"))
		plan := planOf(e.Berth(bundleCommand("diff -o json", files)...))
		e.Berth(bundleCommand("diff", files)...).Exits(0).Says(`^plan +` + plan + `\nbundle `)
		e.Berth(bundleCommand("diff -o markdown", files)...).Exits(0).Says(plan)
		e.Requests()
		e.Berth(bundleCommand("apply --instance db --expect-plan "+plan, files)...).Exits(1).Says(planChanged)
		expectNoWrite(t, e)
		e.Berth(bundleCommand("apply --expect-plan "+plan, files)...).Exits(0)
	})
	t.Run("on several clusters", func(t *testing.T) {
		e := setup(t)
		files := writeFleet(t, e, settings("MODE: a"), "a:all", "b:all")
		e.Berth(bundleCommand("apply --expect-plan "+planOf(e.Berth(bundleCommand("diff -o json", files)...)), files)...).Exits(0)
		writeFleet(t, e, settings("MODE: b"), "a:all", "b:all")
		plan, last := planOf(e.Berth(bundleCommand("diff -o json --parallel 2", files)...)), e.In(e.Namespace+"-b")
		last.Patch("kubectl-edit", "configmap/settings", "{data: {MODE: hotfix}}")
		e.Requests()
		e.Berth(bundleCommand("apply --expect-plan "+plan, files)...).Exits(1).Says(planChanged)
		expectNoWrite(t, e)
		last.Patch("kubectl-edit", "configmap/settings", "{data: {MODE: a}}")
		e.Berth(bundleCommand("apply --parallel 2 --expect-plan "+plan, files)...).Exits(0)
	})
}
