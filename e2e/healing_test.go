package e2e

import (
	"strings"
	"testing"
	"time"

	"berth.dev/berth/e2e/harness"
)

func TestSecretThatIsBeingIssuedFailsNothing(t *testing.T) {
	e := setup(t)
	installKind(e, "cert-manager.io", "Certificate", true)
	e.Apply("test", "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: site}, spec: {secretName: tls}}")
	e.SetStatus("certificate/site", `{conditions: [{type: Issuing, status: "True"}]}`)
	run := startApply(e, probedWorkload("Deployment", "web", "manual", "", "volumes: [{name: tls, secret: {secretName: tls}}],"), "--grace=0s")
	run.AwaitOutput(`pending.*Secret "tls" does not exist; Certificate/site is about to create it`)
	wantVerdict(t, statusReport(e, 4, "--grace=0s"), "Deployment/web", "pending SecretNotFound")
	e.SetStatus("certificate/site", `{conditions: [{type: Issuing, status: "False", reason: Failed}]}`)
	wantVerdict(t, run.Wait().Exits(3).Report(), "Deployment/web", "failed SecretNotFound")
}

func TestSecretThatACSIDriverSyncsFailsNothing(t *testing.T) {
	e := setup(t)
	const group = "secrets-store.csi.x-k8s.io"
	e.Apply("test", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: secretproviderclasses.`+group+`},
  spec: {group: `+group+`, scope: Namespaced, names: {kind: SecretProviderClass, plural: secretproviderclasses},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	e.List("secretproviderclasses", "")
	e.Apply("test", "{apiVersion: "+group+"/v1, kind: SecretProviderClass, metadata: {name: vault}, spec: {secretObjects: [{secretName: db}]}}")
	const volume = "volumes: [{name: v, csi: {driver: secrets-store.csi.k8s.io, volumeAttributes: {secretProviderClass: vault}}}],"
	web := strings.Replace(probedWorkload("Deployment", "web", "manual", "", volume), "name: app,", "name: app, envFrom: [{secretRef: {name: db}}],", 1)
	run := startApply(e, web, "--grace=0s")
	run.AwaitOutput("pending.*SecretProviderClass/vault is about to create it")
	wantVerdict(t, statusReport(e, 4, "--grace=0s"), "Deployment/web", "pending SecretNotFound")
	setContainer(e, e.AwaitPod("app=web"), true, containerUp)
	run.Wait().Exits(0)
}

func TestQuotaThatATerminatingPodHoldsFailsNothing(t *testing.T) {
	e := setup(t)
	e.Apply("test", "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {count/pods: 1}}}")
	e.AwaitField("resourcequota/q", ".status.used.count/pods", "0")
	e.Apply("test", strings.Replace(barePod("old", "manual", "Always"), "metadata: {", "metadata: {finalizers: [example.com/keep], ", 1))
	e.Delete("pod/old")
	run := startApply(e, probedWorkload("Deployment", "web", "app", "", ""), "--grace=2s")
	run.AwaitOutput("exceeded quota.*a terminating pod may free the quota")
	wantVerdict(t, statusReport(e, 4, "--grace=0s"), "Deployment/web", "pending FailedCreate")
	awaitAge(e, "deployment/web", 3*time.Second)
	e.Patch("test", "pod/old", "{metadata: {finalizers: null}}")
	wantVerdict(t, run.Wait().Exits(0).Report(), "Deployment/web", "ready")
}

func TestChangeOfLabelsLeavesARolloutThatGaveUpFailed(t *testing.T) {
	e := setup(t)
	web := probedWorkload("Deployment", "web", "manual", "progressDeadlineSeconds: 1,", "")
	applyAndReport(e, 3, web)
	awaitAge(e, "deployment/web", 2*time.Second)
	labelled := strings.Replace(web, "metadata: {name: web}", "metadata: {name: web, labels: {team: a}, annotations: {note: b}}", 1)
	for range 2 {
		wantVerdict(t, applyAndReport(e, 3, labelled), "Deployment/web", "failed ProgressDeadlineExceeded")
	}
	wantVerdict(t, statusReport(e, 3), "Deployment/web", "failed ProgressDeadlineExceeded")
}

func TestCrashLogIsShownWhileBerthWaits(t *testing.T) {
	e := setup(t)
	run := startApply(e, probedWorkload("Deployment", "web", "crash", "replicas: 2,", ""))
	run.AwaitOutput(`exited with code 1.*\n.* web-\S+/app │ ` + harness.SimulatedLog)
	run.AwaitOutput("restarted")
	if n := strings.Count(run.Output(), harness.SimulatedLog); n != 1 {
		t.Errorf("the same log was shown %d times:\n%s", n, run.Output())
	}
}
