package e2e

import (
	"strings"
	"testing"

	"berth.dev/berth/e2e/rig"
)

// databaseIn is a running app with its namespace written out, as helm template prints it.
func databaseIn(namespace string) string {
	return strings.ReplaceAll(probedWorkload("StatefulSet", "db", "app", "", "")+secretWith("db", "stringData: {password: first-password}"),
		"{name: db}", "{name: db, namespace: "+namespace+"}")
}

func addOtherNamespace(e *rig.Env) *rig.Env {
	e.Apply("admin", "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}")
	return e.In(e.Namespace + "-other")
}

func TestInputRenderedForAnotherNamespaceIsRefused(t *testing.T) {
	e := setup(t)
	other := addOtherNamespace(e)
	applyShop(e, databaseIn("$NS")).Exits(0)

	e.Write("wrong.yaml", databaseIn("$NS-other"))
	for _, command := range []string{"apply", "apply --dry-run", "apply --prune-first", "apply --wait=false", "apply --force --include-protected", "diff"} {
		e.Requests()
		e.Berth(append(strings.Fields(command), "shop", "-f", "wrong.yaml")...).Exits(1).Says("--prune-all", `StatefulSet/(\S+/)?db`, other.Namespace)
		expectNoWrite(t, e)
	}
	expectUndeleted(t, e, "statefulset/db", "secret/db")
	expectEqual(t, "history", shopHistory(e), []string{"1 ready"})
}

func TestPruneAllAllowsARunThatKeepsNothing(t *testing.T) {
	e := setup(t)
	other := addOtherNamespace(e)
	applyShop(e, databaseIn("$NS")).Exits(0)

	e.Write("moved.yaml", databaseIn("$NS-other"))
	planned := reportOf(t, e, 0, "diff", "shop", "-f", "moved.yaml", "--prune-all")
	expectSet(t, "to prune", planned.WithAction("pruned"), "StatefulSet/db", "Secret/db")
	e.Berth("apply", "shop", "-f", "moved.yaml", "--prune-all").Exits(0)
	expectDeleted(t, e, "statefulset/db", "secret/db")
	expectUndeleted(t, other, "statefulset/db", "secret/db")

	// A rollback names a stored revision, so its input cannot be the wrong one.
	e.Berth("rollback", "shop").Exits(0)
	expectUndeleted(t, e, "statefulset/db", "secret/db")
	expectDeleted(t, other, "statefulset/db", "secret/db")
}

func TestInputOfAnotherAppIsRefused(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		t.Run(kind, func(t *testing.T) {
			e := setup(t)
			applyShop(e, probedWorkload(kind, "web", "app", "", "")).Exits(0)
			applyShop(e, remainder).Exits(1).Says("--prune-all", kind+`/(\S+/)?web`)
			expectNoWrite(t, e)
		})
	}
}

func TestBundleInstanceThatKeepsNothingIsRefused(t *testing.T) {
	e := setup(t)
	writeBundle(e, "first", "shop")
	e.Write("first.yaml", markedConfigMap("first", "1", ""))
	e.Write("shop.yaml", databaseIn("$NS"))
	e.Berth("bundle", "apply", "-f", "bundle.cue").Exits(0)

	e.Write("first.yaml", markedConfigMap("first", "2", ""))
	e.Write("shop.yaml", remainder)
	for _, command := range []string{"apply", "diff"} {
		e.Requests()
		e.Berth("bundle", command, "-f", "bundle.cue").Exits(1).Says("--prune-all", `StatefulSet/(\S+/)?db`)
		expectNoWrite(t, e)
	}
	e.Berth("bundle", "apply", "-f", "bundle.cue", "--prune-all").Exits(0)
	expectDeleted(t, e, "statefulset/db")
}

func TestOrdinaryPrunesNeedNoPruneAll(t *testing.T) {
	web := probedWorkload("Deployment", "web", "app", "", "")
	for _, tt := range []struct {
		name, before, after, ref, action string
		flags                            []string
	}{
		{name: "one object stays", before: remainder + web, after: remainder, ref: "Deployment/web", action: "pruned"},
		{name: "no workload", before: markedConfigMap("old", "1", ""), after: remainder, ref: "ConfigMap/old", action: "pruned"},
		{name: "scaled to zero", before: probedWorkload("Deployment", "web", "app", "replicas: 0,", ""), after: remainder, ref: "Deployment/web", action: "pruned"},
		{name: "completed Job", before: oneOffJob("one", "app", ""), after: oneOffJob("two", "app", ""), ref: "Job/one", action: "pruned"},
		{name: "pruning is off", before: web, after: remainder, ref: "Deployment/web", action: "kept", flags: []string{"--prune=false"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			e := setup(t)
			applyShop(e, tt.before).Exits(0)
			expectReported(t, applyShop(e, tt.after, append(tt.flags, "-o", "json")...).Exits(0), tt.ref, tt.action)
		})
	}
}
