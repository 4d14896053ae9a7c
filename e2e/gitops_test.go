package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"berth.dev/berth/e2e/rig"
)

// The test plays the controllers. Its statuses have the fields and reasons of Flux's
// kustomize, source and helm controllers, and of Argo CD's application controller.
func TestGitOpsObjectsAreFollowed(t *testing.T) {
	// The API groups are fixed, so the cluster cannot be shared.
	e := viewer(t, rig.WithPrivateCluster())
	for group, kind := range map[string]string{
		"kustomize.toolkit.fluxcd.io": "Kustomization", "helm.toolkit.fluxcd.io": "HelmRelease", "source.toolkit.fluxcd.io": "Bucket", "argoproj.io": "Application",
	} {
		installKind(e, group, kind, true)
		e.Grant(e.Namespace, rig.Rule("get,list,watch", group, "*"))
	}
	commits := strings.Fields(e.Shell(`git init -q . && for n in 1 2 3; do
		git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m $n && git rev-parse HEAD; done`).Exits(0).Stdout)
	e.Apply("flux", served("web", "app:1", "", "")+served("db", "crash:1", "labels: {helm.toolkit.fluxcd.io/name: db, helm.toolkit.fluxcd.io/namespace: $NS},", ""))
	followFlux(e, commits)
	followArgo(e, commits)
}

func holds(e *rig.Env, pattern string, args ...string) {
	run := e.Start(append([]string{"wait", "--grace=0s"}, args...)...)
	run.AwaitOutput(pattern)
	run.Signal(syscall.SIGTERM)
	run.Wait().Exits(143)
}

func fluxReady(status, reason, message string) string {
	return fmt.Sprintf("conditions: [{type: Ready, status: %q, reason: %s, message: %q, observedGeneration: 1}]", status, reason, message)
}

func followFlux(e *rig.Env, commits []string) {
	const (
		kustomization = "---\n{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %s}, spec: {sourceRef: {kind: Bucket, name: repo}}}\n"
		root, child   = "kustomizations.kustomize.toolkit.fluxcd.io/root", "kustomizations.kustomize.toolkit.fluxcd.io/child"
		source        = "buckets.source.toolkit.fluxcd.io/repo"
		rootMembers   = "{id: $NS_root_kustomize.toolkit.fluxcd.io_Kustomization, v: v1}, {id: $NS_child_kustomize.toolkit.fluxcd.io_Kustomization, v: v1}"
		web, release  = "{id: $NS_web_apps_Deployment, v: v1}", "{id: $NS_db_helm.toolkit.fluxcd.io_HelmRelease, v: v2}"
	)
	succeeded := fluxReady("True", "ReconciliationSucceeded", "Applied revision")
	report := func(ref, applied, attempted, conditions, members string) {
		e.SetStatus(ref, fmt.Sprintf("{observedGeneration: 1, lastAppliedRevision: 'main@sha1:%s', lastAttemptedRevision: 'main@sha1:%s', %s, inventory: {entries: [%s]}}",
			applied, attempted, conditions, members))
	}
	e.Apply("flux", fmt.Sprintf(kustomization+kustomization, "root", "child")+`---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: Bucket, metadata: {name: repo}, spec: {}}
---
{apiVersion: helm.toolkit.fluxcd.io/v1, kind: HelmRelease, metadata: {name: db}, spec: {}}`)
	e.SetStatus("helmreleases.helm.toolkit.fluxcd.io/db", "{observedGeneration: 1, lastAttemptedRevision: 1.2.3, history: [{chartVersion: 1.2.3, status: deployed}], "+fluxReady("True", "InstallSucceeded", "Helm install succeeded")+"}")
	report(root, commits[0], commits[0], succeeded, rootMembers)
	report(child, commits[0], commits[0], succeeded, web)

	e.SetStatus(source, "{observedGeneration: 1, "+fluxReady("False", "AuthenticationFailed", "access denied")+"}")
	e.Berth("wait", root, "--revision", commits[1], "--grace=0s").Exits(3).Says("Bucket/repo +access denied")
	e.SetStatus(source, "{observedGeneration: 1, "+fluxReady("True", "Succeeded", "stored artifact")+"}")

	// Neither the failure nor the success of the previous commit ends the wait, in the root or below it.
	report(root, commits[0], commits[0], fluxReady("False", "BuildFailed", "old mistake"), rootMembers)
	run := e.Start("wait", "kustomization/root", "--revision", commits[1], "--grace=0s")
	run.AwaitOutput("Kustomization/root.*is not applied.*old mistake")
	report(root, commits[2], commits[2], succeeded, rootMembers)
	run.AwaitOutput("Kustomization/child.*is not applied")
	report(child, commits[2], commits[2], succeeded, web)
	run.Wait().Exits(0)

	report(child, commits[0], commits[1], fluxReady("False", "BuildFailed", "kustomize build failed"), web)
	e.Berth("wait", child, "--revision", commits[1], "--grace=0s").Exits(3).Says("kustomize build failed")

	report(child, commits[2], commits[2], succeeded, web+", "+release)
	e.Berth("wait", root, "--grace=0s").Exits(3).Says(`(?s)Kustomization/child.*HelmRelease/db.*Deployment/db.*Pod/db-.*exited with code 1.*│ \w`)
	holds(e, "revision 1.2.4 is not applied; the last one applied is 1.2.3", "helmrelease/db", "--revision=1.2.4")
	e.Berth("wait", "helmrelease/db", "--revision=1.2.3", "--grace=0s").Exits(3).Says("Pod/db-")

	report(child, commits[0], commits[0], succeeded, web)
	e.Patch("test", child, "{spec: {suspend: true}}")
	e.Berth("wait", child, "--revision", commits[1], "--grace=0s").Exits(3).Says("is suspended", "flux .* resume kustomization child")
}

func followArgo(e *rig.Env, commits []string) {
	const (
		source = "destination: {server: 'https://kubernetes.default.svc'}, source: {repoURL: 'https://git.example.com/shop', path: deploy, targetRevision: main}"
		input  = "{apiVersion: argoproj.io/v1, kind: Application, metadata: {name: shop}, spec: {" + source + "}}"
		ref    = "applications.argoproj.io/shop"
	)
	report := func(sync, revision, member, conditions string) {
		e.SetStatus(ref, fmt.Sprintf(`{health: {status: Healthy}, sync: {status: %s, revision: '%s', comparedTo: {%s}}, conditions: [%s],
			resources: [{group: apps, version: v1, kind: Deployment, namespace: $NS, name: %s}]}`, sync, revision, source, conditions, member))
	}
	e.Apply("kubectl", input)
	report("Synced", commits[0], "web", "")
	e.Berth("wait", ref, "--revision", commits[0][:8]).Exits(0)
	holds(e, "is not applied", ref, "--revision", commits[1])
	report("OutOfSync", commits[1], "web", "")
	holds(e, "automated sync is off", ref, "--revision", commits[1])
	report("Unknown", commits[1], "web", "{type: ComparisonError, message: failed to generate manifest}")
	e.Berth("wait", ref, "--revision", commits[1], "--grace=0s").Exits(3).Says("failed to generate manifest")

	report("Synced", commits[1], "db", "")
	e.Grant(e.Namespace, rig.Rule("*", "*", "*"))
	e.Berth("apply", "app", "-f", e.Write("app.yaml", input), "--overwrite-ownership", "--grace=0s").Exits(3).Says(`(?s)Application/shop.*Deployment/db.*Pod/db-`)
}
