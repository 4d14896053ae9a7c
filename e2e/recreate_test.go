package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func jobNamed(metadata, image string) string {
	return fmt.Sprintf("{apiVersion: batch/v1, kind: Job, metadata: {%s}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: %s}]}}}}", metadata, image)
}

func TestForceDeletesNothingForAMistake(t *testing.T) {
	e := setup(t)
	const (
		service   = "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {%s}}"
		namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-b, annotations: {%s}}}"
		claim     = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: {selector: {matchLabels: {for: $NS}}, accessModes: [%s], resources: {requests: {storage: 1Gi}}}}"
	)
	applyShop(e, fmt.Sprintf(strings.Join([]string{service, namespace, claim, jobNamed("name: a", "app")}, "\n---\n"), "ports: [{port: 80}]", "", "ReadWriteOnce"), "--wait=false").Exits(0)
	for input, want := range map[string]string{
		fmt.Sprintf(service, ""):                                    "spec.ports",
		fmt.Sprintf(service, "clusterIP: None, ports: [{port: 0}]"): "spec.ports",
		fmt.Sprintf(namespace, "'not a key': a"):                    "not a key",
		fmt.Sprintf(claim, "ReadWriteMany"):                         "never recreates a PersistentVolumeClaim",
		jobNamed("name: a", "''"):                                   "image",
	} {
		applyShop(e, input, "--force").Exits(1).Says(want)
		expectNoWrite(t, e)
	}
}

func TestChangedJobIsRecreatedOnlyByForce(t *testing.T) {
	e := setup(t)
	applyShop(e, jobNamed("name: a", "one")).Exits(0)
	oldPod := e.AwaitPod("job-name=a")
	refusal := applyShop(e, jobNamed("name: a", "two")).Exits(1).Says(`spec\.template cannot be changed; pass --force`)
	if len(refusal.Stderr) > 400 {
		t.Errorf("the error is long: %s", refusal)
	}

	e.Patch("test", "job/a", "{metadata: {finalizers: [example.com/hold]}}")
	e.Write("job.yaml", jobNamed("name: a", "two"))
	run := e.Start("apply", "shop", "-f", "job.yaml", "--force")
	e.AwaitGone(oldPod)
	e.AwaitField("job/a", ".metadata.finalizers", `["example.com/hold"]`)
	e.Berth("status", "shop", "-o", "json").NeverSays(`"state": "ready"`)
	e.Patch("test", "job/a", "{metadata: {finalizers: null}}")
	run.Wait().Exits(0).Says("^recreated +Job/a")
	expectField(t, e, "job/a", ".spec.template.spec.containers[0].image", "two")
}

func TestRecreatedStatefulSetKeepsPodsAndClaims(t *testing.T) {
	e := setup(t)
	input := func(service string) string {
		return webWorkload("StatefulSet", "serviceName: "+service+`, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {selector: {matchLabels: {for: $NS}}, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],`)
	}
	applyShop(e, input("one"), "--wait=false").Exits(0)
	const claim, owner = "persistentvolumeclaim/data-web-0", ".metadata.ownerReferences[0].uid"
	e.AwaitField(claim, owner, e.Field("statefulset/web", ".metadata.uid"))
	e.Await("pod/web-0")
	podUID, claimUID := e.Field("pod/web-0", ".metadata.uid"), e.Field(claim, ".metadata.uid")

	// Under another selector nothing would take them back.
	applyShop(e, strings.ReplaceAll(input("one"), "app: web", "app: other"), "--force").Exits(1).Says("would delete its PVC data-web-0")
	expectNoWrite(t, e)
	replaced := strings.NewReplacer("app: web", "app: other", "{name: web}", "{name: web, annotations: {kapp.k14s.io/update-strategy: always-replace}}")
	applyShop(e, replaced.Replace(input("one"))).Exits(1).Says("would delete its PVC data-web-0")

	applyShop(e, input("two"), "--force", "--wait=false").Exits(0).Says("^recreated")
	e.AwaitField("pod/web-0", owner, e.Field("statefulset/web", ".metadata.uid"))
	expectField(t, e, "pod/web-0", ".metadata.uid", podUID)
	expectField(t, e, claim, ".metadata.uid", claimUID)
	expectField(t, e, claim, ".metadata.deletionTimestamp", "")
}

func TestStatefulSetWithANewSelectorGetsNewPods(t *testing.T) {
	e := setup(t)
	applyShop(e, webWorkload("StatefulSet", "")).Exits(0)
	applyShop(e, strings.ReplaceAll(webWorkload("StatefulSet", ""), "app: web", "app: other"), "--force", "--timeout", "40s").Exits(0)
	expectField(t, e, "pod/web-0", ".metadata.labels.app", "other")
}

func TestNodePortPassesToItsSuccessor(t *testing.T) {
	e := setup(t)
	const service = "{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: LoadBalancer, loadBalancerClass: %s, ports: [{port: 80, nodePort: %s}]}}"
	applyShop(e, fmt.Sprintf(service, "old", "one", "null"), "--wait=false").Exits(0)
	port := e.Field("service/old", ".spec.ports[0].nodePort")

	applyShop(e, fmt.Sprintf(service, "old", "two", port), "--wait=false", "--force").Exits(0).Says("^recreated")

	renamed := fmt.Sprintf(service, "new", "two", port)
	applyShop(e, renamed, "--wait=false").Exits(1).Says("Service/.*old has left the input.*--prune-first")
	expectNoWrite(t, e)
	applyShop(e, renamed, "--wait=false", "--prune-first").Exits(0)
	expectField(t, e, "service/new", ".spec.ports[0].nodePort", port)
}

func TestGeneratedNameRunsAnewOnEveryApply(t *testing.T) {
	e := setup(t)
	var names []string
	for range 2 {
		report := applyShop(e, jobNamed("generateName: run-", "app"), "-o", "json").Exits(0).Report()
		name := strings.TrimPrefix(strings.Join(report.WithAction("created"), ""), "Job/")
		expectField(t, e, "job/"+name, ".status.succeeded", "1")
		expectSet(t, "live Jobs", namesOf(e, "jobs", ""), name)
		names = append(names, name)
	}
	if names[0] == names[1] || !strings.HasPrefix(names[1], "run-") {
		t.Errorf("the runs were named %q", names)
	}
}

func TestFinalizerThatDelaysARecreationIsNamedAtOnce(t *testing.T) {
	e := setup(t)
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"
	applyAndReport(e, 0, settings)
	e.Patch("keeper", "configmap/settings", `{metadata: {finalizers: [example.com/keep]}}`)
	e.Delete("configmap/settings")
	run := startApply(e, settings)
	run.AwaitOutput(`ConfigMap/settings.*example.com/keep`)
	e.Patch("keeper", "configmap/settings", `{metadata: {finalizers: null}}`)
	wantVerdict(t, run.Wait().Exits(0).Report(), "ConfigMap/settings", "ready")
}
