package e2e

import (
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"berth.dev/berth/e2e/rig"
)

const hostNetworkCronJob = `---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: backup}, spec: {schedule: 0 0 1 1 *, jobTemplate: {spec: {template: {spec: {
  restartPolicy: Never, hostNetwork: true, containers: [{name: app, image: app}]}}}}}}
`

func namespaceWithPodSecurity(mode, level string) string {
	return "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS, labels: {pod-security.kubernetes.io/" + mode + ": " + level + "}}}\n"
}

// setupPodSecurity returns once the server warns of pods above the baseline level.
func setupPodSecurity(t *testing.T, mode string) *rig.Env {
	e := setup(t)
	e.Apply("test", namespaceWithPodSecurity(mode, "baseline"))
	e.Await("serviceaccount/default")
	e.Eventually(func() error {
		if result := applyShop(e, hostNetworkCronJob, "--dry-run"); !strings.Contains(result.Stdout+result.Stderr, "PodSecurity") {
			return fmt.Errorf("no warning in %s", result)
		}
		return nil
	})
	return e
}

func TestPodsThatPodSecurityWillRefuseAreRefusedFirst(t *testing.T) {
	e := setupPodSecurity(t, "enforce")
	const account = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}\n"
	set := strings.NewReplacer("containers:", "hostNetwork: true, containers:", "image: app", "image: app, volumeMounts: [{name: data, mountPath: /data}]")
	for _, input := range []string{
		hostNetworkCronJob,
		account + probedWorkload("Deployment", "web", "app", "", "hostNetwork: true, serviceAccountName: robot,"),
		set.Replace(setWithDisks("1Gi", "")),
	} {
		e.Pipe(input, "diff", "shop", "-f", "-").Exits(1).Says("its pods would be refused")
		applyShop(e, input).Exits(1).Says(`violates PodSecurity "baseline:latest": host namespaces`, "berth.dev/wait: disabled")
		expectNoWrite(t, e)
	}
	applyShop(e, probedWorkload("Deployment", "web", "app", "replicas: 0,", "hostNetwork: true,"), "--dry-run").Exits(0)
	applyShop(e, hostNetworkCronJob+namespaceWithPodSecurity("enforce", "privileged"), "--dry-run", "--overwrite-ownership").Exits(0)
	applyShop(e, strings.Replace(hostNetworkCronJob, "name: backup", "name: backup, annotations: {berth.dev/wait: disabled}", 1)).Exits(0)
}

func TestPodSecurityWarningAloneRefusesNothing(t *testing.T) {
	t.Run("not enforced", func(t *testing.T) {
		applyShop(setupPodSecurity(t, "warn"), hostNetworkCronJob).Exits(0)
	})
	t.Run("mended by a webhook", func(t *testing.T) {
		e := setupPodSecurity(t, "enforce")
		mutateWith(t, e, `{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}`, func(*admissionv1.AdmissionRequest) string {
			return `[{"op": "add", "path": "/spec/hostNetwork", "value": false}]`
		})
		applyShop(e, hostNetworkCronJob).Exits(0)
	})
}

func TestWaveThatNeedsALaterSecretIsRefused(t *testing.T) {
	e := setup(t)
	input := func(reference, keys string) string {
		return deploymentWith("image: app, env: [{name: A, valueFrom: {secretKeyRef: {name: db, "+reference+"}}}]") +
			`---
{apiVersion: v1, kind: Secret, metadata: {name: db, annotations: {berth.dev/wave: "1"}}, stringData: {` + keys + "}}"
	}
	e.Pipe(input("key: a", "a: one"), "diff", "shop", "-f", "-").Exits(1).Says("Deployment/.*web.*need Secret/db, which is written only after")
	applyShop(e, input("key: a", "a: one")).Exits(1)
	expectNoWrite(t, e)
	applyShop(e, input("key: a, optional: true", "a: one")).Exits(0)
	applyShop(e, input("key: a", "a: one")).Exits(0)
	applyShop(e, input("key: b", "a: one, b: two")).Exits(1).Says("need the key b of Secret/db")
}

func TestBuildRefusesACycle(t *testing.T) {
	e := setup(t)
	after := func(name string) string { return "config.kubernetes.io/depends-on: /namespaces/$NS/Pod/" + name }
	e.Pipe(onePod("a", "app", after("b"))+onePod("b", "app", after("a")), "build", "shop", "-n", "$NS", "-f", "-").Exits(1).Says("form a cycle")
	e.Pipe(onePod("a", "app", `berth.dev/wave: "1"`)+onePod("b", "app", after("a")), "build", "shop", "-n", "$NS", "-f", "-").Exits(1).Says("form a cycle")
	// The namespace of a later run is not known.
	e.Pipe(onePod("a", "app", "")+onePod("b", "app", after("a")), "build", "shop", "-n", "other", "-f", "-").Exits(0)
}

func gadgetCRD(annotations string, versions ...string) string {
	return fmt.Sprintf(`---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.$NS.example.com, annotations: {%s}},
  spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Gadget, plural: gadgets}, versions: [%s]}}
`, annotations, strings.Join(versions, ", "))
}

func gadgetVersion(name string, storage bool, fields ...string) string {
	return fmt.Sprintf(`{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s: {type: string}}}}}}}`,
		name, storage, strings.Join(fields, ": {type: string}, "))
}

func gadgetWith(name, spec string) string {
	return "---\n{apiVersion: $NS.example.com/v1, kind: Gadget, metadata: {name: " + name + "}, spec: {" + spec + "}}\n"
}

func TestCRDThatHidesDataIsRefused(t *testing.T) {
	e := setup(t)
	applyShop(e, gadgetCRD("", gadgetVersion("v1", true, "a", "b", "own", "unused"))+gadgetWith("mine", "a: x, own: x")).Exits(0)
	e.Apply("test", gadgetWith("theirs", "a: x, b: precious"))
	mine := gadgetWith("mine", "a: x")
	applyShop(e, gadgetCRD("", gadgetVersion("v1", true, "a", "b"))+mine).Exits(0)

	for _, versions := range [][]string{{gadgetVersion("v1", true, "a")}, {gadgetVersion("v1", false, "a", "b"), gadgetVersion("v2", true, "a")}} {
		applyShop(e, gadgetCRD("", versions...)+mine, "--force").Exits(1).Says(`drops spec\.b \(set in Gadget/\S*theirs\)`, "berth.dev/force: enabled")
		expectNoWrite(t, e)
	}
	applyShop(e, gadgetCRD("", gadgetVersion("v2", true, "a", "b"))).Exits(1).Says("drops v1, in which objects may still be stored", `"storedVersions":\["v2"\]`)
	applyShop(e, gadgetCRD("berth.dev/force: enabled", gadgetVersion("v1", true, "a"))+mine).Exits(0).Says(`drops spec\.b`)
}

func TestCRDWhoseObjectsCannotBeListedGetsAWarning(t *testing.T) {
	e := setup(t, rig.WithRole(rig.Rule("*", "", "secrets")))
	e.Grant("", rig.Rule("*", "apiextensions.k8s.io", "customresourcedefinitions"))
	applyShop(e, gadgetCRD("", gadgetVersion("v1", true, "a", "b"))).Exits(0)
	applyShop(e, gadgetCRD("", gadgetVersion("v1", true, "a"))).Exits(0).Says("cannot tell whether objects use them")
}
