package e2e

import (
	"testing"

	"berth.dev/berth/e2e/rig"
)

func TestRetryAfterARollbackRepeatsNoCompletedJob(t *testing.T) {
	t.Parallel()
	for name, metadata := range map[string]string{
		"Job":  "name: migrate-2",
		"hook": "name: migrate, annotations: {helm.sh/hook: pre-upgrade}",
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			jobs := openJobLedger(t, e)
			applyShop(e, settingsAt(1)).Exits(0)
			input := settingsAt(2) + jobRunning("migrate:2", metadata, "") + lateFailure()
			applyShop(e, input, "--rollback-on-failure").Exits(3)
			applyShop(e, input, "--rollback-on-failure").Exits(3)
			jobs.expectCreated("migrate:2")
		})
	}
}

func TestRetryAfterAKillRepeatsNoCompletedJob(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		metadata string
		expires  bool
	}{
		"TTL":            {metadata: "name: migrate", expires: true},
		"hook with TTL":  {metadata: "name: migrate, annotations: {helm.sh/hook: pre-install}", expires: true},
		"generated hook": {metadata: "generateName: migrate-, annotations: {argocd.argoproj.io/hook: PreSync}"},
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			jobs := openJobLedger(t, e)
			spec := ""
			if tt.expires {
				spec = "ttlSecondsAfterFinished: 1,"
			}
			input := jobRunning("migrate:1", tt.metadata, spec) + onePod("slow", "manual", `berth.dev/wave: "1"`)
			run := e.Start("apply", "shop", "-f", e.Write("app.yaml", input))
			e.Await("pod/slow")
			run.Kill()
			finishPod(e, "slow", "Succeeded")
			if tt.expires {
				e.AwaitGone("job/migrate")
			}

			applyShop(e, input).Exits(0)
			jobs.expectCreated("migrate:1")
		})
	}
}

func TestHookThatFailedUnwatchedDoesNotPass(t *testing.T) {
	e := setup(t)
	input := settingsAt(1) + jobRunning("migrate:fail", `name: migrate, annotations: {helm.sh/hook: "post-install,post-upgrade"}`, "")
	applyShop(e, input, "--wait=false").Exits(0)
	e.AwaitField("job/migrate", `.status.conditions[?(@.type=="Failed")].status`, "True")
	e.Berth("status", "shop").Exits(3)

	applyShop(e, input).Exits(3).Says("Job/migrate")
	e.Berth("status", "shop").Exits(3)
}

func TestRollbackDoesNotTakeAFailedJobForDone(t *testing.T) {
	e := setup(t)
	input := settingsAt(1) + jobRunning("migrate:fail", "name: migrate", "")
	applyShop(e, input, "--wait=false").Exits(0)
	e.AwaitField("job/migrate", `.status.conditions[?(@.type=="Failed")].status`, "True")
	applyShop(e, settingsAt(2)).Exits(0)

	e.Berth("rollback", "shop").Exits(3).Says("Job/migrate")
}

func TestExpiredJobWithAnUnknownOutcomeIsNotReady(t *testing.T) {
	e := setup(t, rig.WithRole(rig.Rule("*", "", "secrets,configmaps,pods"), rig.Rule("*", "batch", "jobs")))
	input := settingsAt(1) + jobRunning("manual", "name: migrate", "ttlSecondsAfterFinished: 0,")
	applyShop(e, input, "--wait=false").Exits(0)
	e.SetStatus(e.AwaitPod("job-name=migrate"), "{phase: Failed}")
	e.AwaitGone("job/migrate")

	result := applyShop(e, input, "--timeout=20s", "-o", "json")
	if state := result.Report().Object("Job/migrate").State; state != "unverified" {
		t.Errorf("the Job is %q, want unverified, in %s", state, result)
	}
}
