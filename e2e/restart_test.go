package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"berth.dev/berth/e2e/proxy"
	"berth.dev/berth/e2e/rig"
)

// Ways for a container to read the ConfigMap or Secret "settings".
const (
	byEnv        = "env: [{name: MODE, valueFrom: {configMapKeyRef: {name: settings, key: MODE}}}],"
	byEnvFrom    = "envFrom: [{configMapRef: {name: settings}}],"
	bySecret     = "envFrom: [{secretRef: {name: settings}}],"
	bySubPath    = "volumeMounts: [{name: settings, mountPath: /mode, subPath: MODE}],"
	byVolume     = "volumeMounts: [{name: settings, mountPath: /settings}],"
	restartStamp = `.spec.template.metadata.annotations.berth\.dev/restarted-at`
)

// consumer is a workload that reads "settings". The fields are YAML, each with a comma after it.
type consumer struct{ kind, name, image, annotations, spec, reads, volume string }

func (c consumer) String() string {
	orDefault := func(value *string, fallback string) {
		if *value == "" {
			*value = fallback
		}
	}
	orDefault(&c.kind, "Deployment")
	orDefault(&c.name, "web")
	orDefault(&c.image, "app")
	orDefault(&c.reads, byEnvFrom)
	orDefault(&c.volume, "configMap: {name: settings}")
	var volumes string
	if strings.Contains(c.reads, "volumeMounts") {
		volumes = "volumes: [{name: settings, " + c.volume + "}],"
	}
	return strings.NewReplacer("{name: app,", "{"+c.reads+" name: app,", "metadata: {name: "+c.name+"}", "metadata: {name: "+c.name+", annotations: {"+c.annotations+"}}").
		Replace(probedWorkload(c.kind, c.name, c.image, c.spec, volumes))
}

func settings(data string, workloads ...consumer) string {
	return withConsumers("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {"+data+"}}\n", workloads)
}

func secretSettings(data string, workloads ...consumer) string {
	return withConsumers("---\n{apiVersion: v1, kind: Secret, metadata: {name: settings}, stringData: {"+data+"}}\n", workloads)
}

func withConsumers(source string, workloads []consumer) string {
	for _, workload := range workloads {
		source += workload.String()
	}
	return source
}

// wantRestarted checks which workloads berth has ever restarted.
func wantRestarted(t *testing.T, e *rig.Env, names ...string) {
	t.Helper()
	var got []string
	for _, kind := range []string{"deployment", "statefulset", "daemonset"} {
		for _, workload := range e.List(kind, "") {
			if e.Field(kind+"/"+workload.GetName(), restartStamp) != "" {
				got = append(got, workload.GetName())
			}
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(names))) {
		t.Errorf("restarted %v, want %v", got, names)
	}
}

// wantRollouts checks how many pod templates the Deployment "web" has had.
func wantRollouts(t *testing.T, e *rig.Env, want int) {
	t.Helper()
	if got := len(e.List("replicaset", "app=web")); got != want {
		t.Errorf("Deployment/web has had %d pod templates, want %d", got, want)
	}
}

func diffOf(e *rig.Env, manifests string, flags ...string) rig.Result {
	return e.Berth(append([]string{"diff", "app", "-f", e.Write("app.yaml", manifests)}, flags...)...)
}

func TestRestartFollowsHowPodsReadAChange(t *testing.T) {
	e := setup(t)
	workloads := []consumer{
		{name: "env", reads: byEnv},
		{name: "env-from"},
		{name: "sub-path", reads: bySubPath},
		{name: "projected", reads: bySubPath, volume: "projected: {sources: [{configMap: {name: settings, items: [{key: MODE, path: MODE}]}}]}"},
		{name: "agent", kind: "DaemonSet"},
		{name: "db", kind: "StatefulSet"},
		{name: "volume", reads: byVolume},
		{name: "other-key", reads: strings.Replace(byEnv, "key: MODE", "key: SAME", 1)},
		{name: "idle", spec: "replicas: 0,"},
		{name: "enabled", reads: byVolume, annotations: "berth.dev/restart: enabled"},
		{name: "disabled", annotations: "berth.dev/restart: disabled"},
	}
	work := strings.ReplaceAll(oneOffJob("job", "app", "")+barePod("pod", "app", "Always")+`---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: cron}, spec: {schedule: "0 0 29 2 *",
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}}}
`, "{name: app,", "{"+byEnvFrom+" name: app,")
	applyAndReport(e, 0, settings("MODE: a, SAME: x", workloads...)+work)
	wantRestarted(t, e)

	changed := settings("MODE: b, SAME: x", workloads...) + work
	const holds = "Deployment/disabled: its pods hold the old values of ConfigMap/settings"
	diffOf(e, changed).Exits(0).Says(`Deployment/env to configure \(restarts pods\)`, "restarts pods: ConfigMap/settings changed", holds).
		NeverSays("Deployment/volume", "Deployment/other-key", "Job/", "Pod/")
	wantRestarted(t, e)

	report := startApply(e, changed).Wait().Exits(0).Says("pods hold the old values of ConfigMap/settings").Report()
	restarted := []string{"env", "env-from", "sub-path", "projected", "agent", "db", "enabled"}
	wantRestarted(t, e, restarted...)
	if got := report.WithAction("unchanged"); len(got) != 7 {
		t.Errorf("unchanged: %v", got)
	}
	for _, name := range restarted {
		for _, pod := range e.List("pod", "app="+name) {
			if pod.GetDeletionTimestamp() == nil && pod.GetAnnotations()["berth.dev/restarted-at"] == "" {
				t.Errorf("the run passed while the old pod %s ran", pod.GetName())
			}
		}
	}

	e.Requests()
	startApply(e, changed).Wait().Exits(0).NeverSays("drift", "restarts pods")
	if writes := e.Requests().Writes(); len(writes) > 0 {
		t.Errorf("the same input wrote:\n%s", writes)
	}
}

func TestRestartIsGated(t *testing.T) {
	e := setup(t)
	web := consumer{image: "manual"}
	run := startApply(e, settings("MODE: a", web))
	first := e.AwaitPod("app=web")
	setContainer(e, first, true, containerUp)
	run.Wait().Exits(0)
	untilItsTimeout(e, []string{"apply", "app", "-f", e.Write("app.yaml", settings("MODE: b", web))}, "Deployment/web.*pending").Exits(4)
	wantRollouts(t, e, 2)
}

func TestRestartHonoursPausePartitionAndOnDelete(t *testing.T) {
	e := setup(t)
	workloads := []consumer{
		{name: "paused"},
		{name: "partition", kind: "StatefulSet", spec: "replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}},"},
		{name: "on-delete", kind: "StatefulSet", spec: "updateStrategy: {type: OnDelete},"},
	}
	applyAndReport(e, 0, settings("MODE: a", workloads...))
	kept := map[string]string{e.AwaitPod("app=paused"): "", "pod/partition-0": "", "pod/on-delete-0": ""}
	for pod := range kept {
		kept[pod] = e.Field(pod, ".metadata.uid")
	}
	replaced := e.Field("pod/partition-1", ".metadata.uid")
	workloads[0].spec = "paused: true,"
	diffOf(e, settings("MODE: b", workloads...)).Exits(0).Says("when it is resumed or they are deleted").NeverSays(`(paused|on-delete) to configure \(restarts`)
	report := applyAndReport(e, 0, settings("MODE: b", workloads...))
	wantRestarted(t, e, "paused", "partition", "on-delete")
	for _, ref := range []string{"Deployment/paused", "StatefulSet/on-delete"} {
		wantVerdict(t, report, ref, "paused|unverified")
	}
	for pod, uid := range kept {
		if e.Field(pod, ".metadata.uid") != uid {
			t.Errorf("%s was replaced", pod)
		}
	}
	if e.Field("pod/partition-1", ".metadata.uid") == replaced {
		t.Error("the pod above the partition was not replaced")
	}
}

func TestSecretRestartsAStatefulSetWithPVCsOnlyIfAsked(t *testing.T) {
	e := setup(t)
	e.Apply("test", `{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {storageClassName: $NS, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /data}}}`)
	db := consumer{kind: "StatefulSet", name: "db", reads: bySecret,
		spec: "volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],"}
	web := consumer{reads: bySecret}
	applyAndReport(e, 0, secretSettings("PASSWORD: first-horse", db, web))

	const password, held = "second-horse", "unverified OldConfiguration: its pods hold the old values of Secret/settings.*berth.dev/restart: enabled"
	changed := secretSettings("PASSWORD: "+password, db, web)
	diffOf(e, changed).Exits(0).Says("warning +StatefulSet/db: its pods hold the old values").NeverSays("horse")
	wantVerdict(t, applyAndReport(e, 0, changed), "StatefulSet/db", held)
	wantVerdict(t, statusReport(e, 0), "StatefulSet/db", held)
	wantVerdict(t, applyAndReport(e, 3, changed, "--strict"), "StatefulSet/db", held)
	wantRestarted(t, e, "web")

	// The template gains a time and nothing else, so it says nothing about the value.
	annotations := e.Field("deployment/web", ".spec.template.metadata.annotations")
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(password)))
	if stamp := e.Field("deployment/web", restartStamp); strings.Trim(stamp, "0123456789-:.TZ") != "" || strings.Count(annotations, "berth.dev") != 1 ||
		strings.Contains(annotations, sum[:8]) || strings.Contains(annotations, base64.StdEncoding.EncodeToString([]byte(password))) {
		t.Errorf("the pod template has %s", annotations)
	}

	db.annotations = "berth.dev/restart: enabled"
	wantVerdict(t, applyAndReport(e, 0, secretSettings("PASSWORD: "+password, db, web), "--strict"), "StatefulSet/db", "ready")
	wantRestarted(t, e, "web", "db")
	wantRollouts(t, e, 2)
}

// refuseWrites has the server's answer to real writes of a resource be an error.
func refuseWrites(resource string) proxy.Hook {
	return func(r proxy.Request) proxy.Fault {
		if r.IsWrite() && strings.Contains(r.URL.Path, "/"+resource+"/") && !r.URL.Query().Has("dryRun") {
			return proxy.Status(http.StatusBadRequest, 0)
		}
		return nil
	}
}

func TestKilledRunOwesTheRestartToTheNext(t *testing.T) {
	e := setup(t)
	applyAndReport(e, 0, settings("MODE: a", consumer{}))
	link := e.Faults(func(r proxy.Request) proxy.Fault {
		if r.IsWrite() && strings.Contains(r.URL.Path, "/deployments/") {
			return proxy.Hang
		}
		return nil
	})
	run := startApply(e, settings("MODE: b", consumer{}))
	e.AwaitField("configmap/settings", ".data.MODE", "b")
	run.Kill()
	link.SetHook(nil)
	wantRestarted(t, e)
	wantVerdict(t, statusReport(e, 4), "Deployment/web", "pending OldConfiguration")
	diffOf(e, settings("MODE: b", consumer{})).Exits(0).Says("restarts pods").NeverSays("outside berth", "drift")

	startApply(e, settings("MODE: b", consumer{}), "--lock-timeout=1m").Wait().Exits(0).NeverSays("outside berth", `"drift"`)
	wantRollouts(t, e, 2)
	statusReport(e, 0, "--strict")
}

func TestRunThatNeverWroteTheChangeOwesNoRestart(t *testing.T) {
	e := setup(t)
	applyAndReport(e, 0, settings("MODE: a", consumer{}))
	link := e.Faults(refuseWrites("configmaps"))
	applyAndReport(e, 1, settings("MODE: b", consumer{}))
	link.SetHook(nil)
	applyAndReport(e, 0, settings("MODE: a", consumer{}), "--strict")
	wantRollouts(t, e, 1)
	statusReport(e, 0, "--strict")
}

func TestRollbackAndRepairedDriftRestart(t *testing.T) {
	e := setup(t)
	applyAndReport(e, 0, settings("MODE: a", consumer{}))
	applyAndReport(e, 0, settings("MODE: b", consumer{}))
	e.Berth("rollback", "app").Exits(0).Says("restarts pods: ConfigMap/settings changed")
	wantRollouts(t, e, 3)
	e.Patch("kubectl-edit", "configmap/settings", "{data: {MODE: hotfix}}")
	applyAndReport(e, 0, settings("MODE: a", consumer{}))
	wantRollouts(t, e, 4)
	e.Delete("configmap/settings")
	applyAndReport(e, 0, settings("MODE: a", consumer{}))
	wantRollouts(t, e, 4)
}

func TestTakeoverRestartsNothing(t *testing.T) {
	e := setup(t)
	input := settings("MODE: a", consumer{}) + secretSettings("PASSWORD: first-horse", consumer{name: "api", reads: bySecret})
	e.Apply("kubectl", input)
	diffOf(e, input, "--overwrite-ownership").Exits(0).NeverSays("restarts pods")
	applyAndReport(e, 0, input, "--overwrite-ownership")
	applyAndReport(e, 0, input)
	wantRestarted(t, e)
	wantRollouts(t, e, 1)
}

func TestNewTemplateGetsNoSecondRestart(t *testing.T) {
	e := setup(t)
	applyAndReport(e, 0, settings("MODE: a", consumer{}))
	applyAndReport(e, 0, settings("MODE: b", consumer{image: "app:2"}))
	applyAndReport(e, 0, settings("MODE: b", consumer{image: "app:2"}))
	applyAndReport(e, 0, settings("MODE: b", consumer{}))
	wantRestarted(t, e)
}

// A Deployment that returns to an earlier template keeps the pods that it still has of it.
func TestReturnToRunningPodsRestartsThemIfTheirValuesAreOld(t *testing.T) {
	for name, tt := range map[string]struct {
		failed, then string
		restarted    []string
	}{
		"the change stays":          {"MODE: b", "MODE: b", []string{"web"}},
		"the change comes with it":  {"MODE: a", "MODE: b", []string{"web"}},
		"the change is undone, too": {"MODE: b", "MODE: a", nil},
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			applyAndReport(e, 0, settings("MODE: a", consumer{}))
			applyAndReport(e, 3, settings(tt.failed, consumer{image: "missing"}), "--grace=0s")
			applyAndReport(e, 0, settings(tt.then, consumer{}))
			wantRestarted(t, e, tt.restarted...)
			statusReport(e, 0, "--strict")
		})
	}
}

func TestRestartIsLeftToReloader(t *testing.T) {
	e := setup(t)
	web := consumer{annotations: `reloader.stakater.com/auto: "true"`}
	applyAndReport(e, 0, settings("MODE: a", web))
	diffOf(e, settings("MODE: b", web)).Exits(0).Says("Reloader restarts pods: ConfigMap/settings changed")
	wantVerdict(t, applyAndReport(e, 0, settings("MODE: b", web)), "Deployment/web", "unverified OldConfiguration: .*Reloader has not restarted them")

	run := startApply(e, settings("MODE: c", web), "--strict")
	e.AwaitField("configmap/settings", ".data.MODE", "c")
	e.Patch("Reloader", "deployment/web", "{spec: {template: {metadata: {annotations: {reloader.stakater.com/last-reloaded-from: c}}}}}")
	wantVerdict(t, run.Wait().Exits(0).Report(), "Deployment/web", "ready")
	wantRestarted(t, e)
	wantRollouts(t, e, 2)
}

func TestRestartFollowsASourceInALaterWave(t *testing.T) {
	e := setup(t)
	web := consumer{annotations: `berth.dev/wave: "-1"`, reads: "envFrom: [{configMapRef: {name: settings, optional: true}}],"}
	applyAndReport(e, 0, settings("MODE: a", web))
	var order []string
	link := e.Faults(func(r proxy.Request) proxy.Fault {
		if r.IsWrite() && !r.URL.Query().Has("dryRun") && !strings.Contains(r.URL.Path, "/secrets") {
			order = append(order, r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:])
		}
		return nil
	})
	web.image = "app:2"
	wantVerdict(t, applyAndReport(e, 0, settings("MODE: b", web)), "Deployment/web", "ready")
	if link.SetHook(nil); !slices.Equal(order, []string{"web", "settings", "web"}) {
		t.Errorf("wrote %v", order)
	}
	wantRollouts(t, e, 3)
	applyAndReport(e, 0, settings("MODE: c", web))
	applyAndReport(e, 0, settings("MODE: c", web))
	wantRollouts(t, e, 4)
}

func TestReplacedImmutableConfigMapRestartsItsVolumes(t *testing.T) {
	e := setup(t)
	input := func(mode string) string {
		workloads := []consumer{{reads: byVolume}, {name: "other-key", reads: strings.Replace(byEnv, "key: MODE", "key: SAME", 1)}}
		return strings.Replace(settings("SAME: x, MODE: "+mode, workloads...), "kind: ConfigMap,", "kind: ConfigMap, immutable: true,", 1)
	}
	applyAndReport(e, 0, input("a"))
	applyAndReport(e, 0, input("b"), "--force")
	wantRestarted(t, e, "web")
}

func TestLossOfANeededKeyIsRefused(t *testing.T) {
	for name, web := range map[string]consumer{
		"env":     {reads: byEnv},
		"subPath": {reads: bySubPath},
		"items":   {reads: byVolume, volume: "configMap: {name: settings, items: [{key: MODE, path: mode}]}"},
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			applyAndReport(e, 0, settings("MODE: a", web))
			const refusal = `app.yaml:2.*ConfigMap.*the key "MODE" would be removed, and the pods of Deployment/web cannot start without it.*did you mean "mode"`
			e.Requests()
			diffOf(e, settings("mode: a", web)).Exits(1).Says(refusal)
			e.Berth("apply", "app", "-f", "app.yaml").Exits(1).Says(refusal)
			if writes := e.Requests().Writes(); len(writes) > 0 {
				t.Errorf("wrote:\n%s", writes)
			}
			applyAndReport(e, 0, strings.NewReplacer("key: MODE", "key: mode", "subPath: MODE", "subPath: mode").Replace(settings("mode: a", web)))
		})
	}
	t.Run("optional", func(t *testing.T) {
		e := setup(t)
		web := consumer{reads: strings.Replace(byEnv, "key: MODE", "key: MODE, optional: true", 1)}
		applyAndReport(e, 0, settings("MODE: a", web))
		applyAndReport(e, 0, settings("mode: a", web))
		wantRestarted(t, e, "web")
	})
}

func TestDiffWarnsOfMissingReferences(t *testing.T) {
	e := setup(t)
	diffOf(e, settings("mode: a", consumer{reads: byEnv}, consumer{name: "api", reads: bySecret})).Exits(0).Says(
		`warning +Deployment/web: it needs the key "MODE", which ConfigMap/settings lacks.*"mode"`,
		"warning +Deployment/api: it needs Secret/settings, which is neither in the input nor in the cluster")
	e.Apply("operator", secretSettings("PASSWORD: first-horse"))
	diffOf(e, settings("MODE: a", consumer{reads: byEnv}, consumer{name: "api", reads: bySecret})).Exits(0).NeverSays("warning")
}

func TestDisconnectedServiceIsWarnedOfAndFailsOnARetry(t *testing.T) {
	e := setup(t)
	sound, broken := webWithPort("http")+webService("app: web", "{port: 80}"), webWithPort("http")+webService("app: wbe", "{port: 80}")
	applyAndReport(e, 0, sound)
	diffOf(e, broken).Exits(0).Says("warning +Service/web: .*Deployment/web")
	for range 2 {
		wantVerdict(t, applyAndReport(e, 3, broken, "--grace=1s"), "Service/web", "failed ServiceDisconnected")
	}
	wantVerdict(t, statusReport(e, 3, "--grace=0s"), "Service/web", "failed ServiceDisconnected")
	diffOf(e, sound).Exits(0).NeverSays("warning")
	applyAndReport(e, 0, sound, "--strict")
}

func TestEmptyAnnotationsAreNoDrift(t *testing.T) {
	e := setup(t)
	input := func(mode string) string {
		return strings.Replace(settings("MODE: "+mode, consumer{}), "{labels: {app: web}}", "{labels: {app: web}, annotations: {}}", 1)
	}
	for _, mode := range []string{"a", "b"} {
		applyAndReport(e, 0, input(mode))
		diffOf(e, input(mode), "--exit-code").Exits(0)
		e.Berth("status", "app").Exits(0).NeverSays("^drift")
	}
}

func TestReportSaysWhatIsSo(t *testing.T) {
	e := setup(t)
	service := e.Write("service.yaml", webService("app: web", "{port: 80}"))
	e.Berth("apply", "service", "-f", service).Exits(0).Says(`service unverified after \S+: 1 unverified`).NeverSays("ready after")

	applyAndReport(e, 0, settings("MODE: a", consumer{}))
	e.Berth("apply", "app", "-f", e.Write("app.yaml", settings("MODE: a", consumer{image: "missing"})), "--grace=0s").Exits(3).Says(`\nconfigured +Deployment/web\n`)
}
