package e2e

import (
	"fmt"
	"strings"
	"testing"

	"berth.dev/berth/e2e/rig"
)

// settingsAt is the ConfigMap by which these tests tell which version is live.
func settingsAt(version int) string { return holdingOf(fmt.Sprint(version), "settings").yaml() }

func expectSettingsAt(t *testing.T, e *rig.Env, version int) {
	t.Helper()
	expectField(t, e, "configmap/settings", ".data.value", fmt.Sprint(version))
}

// lateFailure fails a revision once everything before it has passed.
func lateFailure() string { return onePod("late-failure", "fail", `berth.dev/wave: "9"`) }

// migrationStyle is one of the ways in which people give each version a migration Job.
type migrationStyle struct {
	// In metadata, $N stands for the version.
	metadata string
	expires  bool
	// applyFlags go to each apply, and rollbackFlags to "berth rollback".
	applyFlags, rollbackFlags []string
	// runsOnEveryApply is what a Job with generateName asks for, unless it is a hook.
	runsOnEveryApply bool
}

func (s migrationStyle) input(version int) string {
	spec := ""
	if s.expires {
		spec = "ttlSecondsAfterFinished: 1,"
	}
	return settingsAt(version) + jobRunning(fmt.Sprint("migrate:", version), strings.ReplaceAll(s.metadata, "$N", fmt.Sprint(version)), spec)
}

func (s migrationStyle) apply(e *rig.Env, input string, code int, flags ...string) {
	applyShop(e, input, append(flags, s.applyFlags...)...).Exits(code)
	if s.expires {
		e.AwaitGone("job/migrate")
	}
}

func TestRollbackRepeatsNoCompletedJob(t *testing.T) {
	t.Parallel()
	force := []string{"--force"}
	for name, style := range map[string]migrationStyle{
		"versioned names":   {metadata: "name: migrate-$N"},
		"TTL":               {metadata: "name: migrate", expires: true},
		"force annotation":  {metadata: "name: migrate, annotations: {berth.dev/force: enabled}"},
		"force flag":        {metadata: "name: migrate", applyFlags: force, rollbackFlags: force},
		"one name":          {metadata: "name: migrate", applyFlags: force},
		"generateName":      {metadata: "generateName: migrate-", runsOnEveryApply: true},
		"PreSync":           {metadata: "name: migrate, annotations: {argocd.argoproj.io/hook: PreSync}"},
		"generated PreSync": {metadata: "generateName: migrate-, annotations: {argocd.argoproj.io/hook: PreSync}"},
		"Sync":              {metadata: "name: migrate, annotations: {argocd.argoproj.io/hook: Sync}"},
		"upgrade hook":      {metadata: `name: migrate, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}`},
	} {
		for way, goBack := range map[string]func(*rig.Env){
			"by command": func(e *rig.Env) {
				style.apply(e, style.input(2), 0)
				e.Berth(append([]string{"rollback", "shop"}, style.rollbackFlags...)...).Exits(0)
			},
			"on failure": func(e *rig.Env) { style.apply(e, style.input(2)+lateFailure(), 3, "--rollback-on-failure") },
		} {
			t.Run(name+" "+way, func(t *testing.T) {
				e := setup(t)
				jobs := openJobLedger(t, e)
				style.apply(e, style.input(1), 0)
				goBack(e)
				expectSettingsAt(t, e, 1)
				jobs.expectCreated("migrate:1", "migrate:2")
				e.Berth("status", "shop").Exits(0)

				if !style.runsOnEveryApply {
					applyShop(e, style.input(1)).Exits(0)
					jobs.expectCreated("migrate:1", "migrate:2")
				}
				style.apply(e, style.input(3), 0)
				jobs.expectCreated("migrate:1", "migrate:2", "migrate:3")
			})
		}
	}
}

func TestRollbackRepeatsNoCompletedPod(t *testing.T) {
	e := setup(t)
	applyShop(e, settingsAt(1)+onePod("migrate-1", "migrate", "")).Exits(0)
	applyShop(e, settingsAt(2)+onePod("migrate-2", "migrate", "")).Exits(0)
	e.AwaitGone("pod/migrate-1")
	e.Berth("rollback", "shop").Exits(0)
	expectSettingsAt(t, e, 1)
	expectEqual(t, "the first migration is back", e.Exists("pod/migrate-1"), false)
	e.Berth("status", "shop").Exits(0)
}

func TestRollbackRunsOnlyRollbackHooks(t *testing.T) {
	e := setup(t)
	jobs := openJobLedger(t, e)
	input := func(version int) string {
		return settingsAt(version) +
			jobRunning(fmt.Sprint("notify:", version), "name: notify, annotations: {argocd.argoproj.io/hook: PostSync}", "") +
			jobRunning(fmt.Sprint("before:", version), "name: before, annotations: {helm.sh/hook: pre-rollback}", "") +
			jobRunning(fmt.Sprint("after:", version), "name: after, annotations: {helm.sh/hook: post-rollback}", "")
	}
	applyShop(e, input(1)).Exits(0)
	applyShop(e, input(2)).Exits(0)
	// A rollback hook runs in every rollback, also if it has completed in an earlier one.
	for range 3 {
		e.Berth("rollback", "shop").Exits(0)
	}
	jobs.expectCreated("notify:1", "notify:2", "before:1", "after:1", "before:2", "after:2", "before:1", "after:1")
}

func TestRollbackRunsAJobThatNeverCompleted(t *testing.T) {
	e := setup(t)
	jobs := openJobLedger(t, e)
	applyShop(e, settingsAt(1)+jobRunning("migrate:fail", "name: migrate", "")).Exits(3)
	applyShop(e, settingsAt(2)).Exits(0)
	e.Berth("rollback", "shop", "1").Exits(3).Says("Job/migrate")
	jobs.expectCreated("migrate:fail", "migrate:fail")
}

func TestJobThatExpiredUnwatchedIsNotRunAgain(t *testing.T) {
	t.Parallel()
	job := func(image string) string { return jobRunning(image, "name: migrate", "ttlSecondsAfterFinished: 0,") }
	for name, next := range map[string]func(*rig.Env){
		"unchanged apply":          func(e *rig.Env) { applyShop(e, settingsAt(1)+job("manual"), "--timeout=30s").Exits(0) },
		"apply that does not wait": func(e *rig.Env) { applyShop(e, settingsAt(1)+job("manual"), "--wait=false").Exits(0) },
		"another object changes":   func(e *rig.Env) { applyShop(e, settingsAt(2)+job("manual"), "--timeout=30s").Exits(0) },
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			jobs := openJobLedger(t, e)
			applyShop(e, settingsAt(1)+job("manual"), "--wait=false").Exits(0)
			e.SetStatus(e.AwaitPod("job-name=migrate"), "{phase: Succeeded}")
			e.AwaitGone("job/migrate")
			e.Berth("status", "shop").Exits(0)

			next(e)
			jobs.expectCreated("manual")
			e.Berth("status", "shop").Exits(0)

			applyShop(e, settingsAt(3)+job("migrate:3"), "--wait=false").Exits(0)
			jobs.expectCreated("manual", "migrate:3")
		})
	}
}

func TestJobThatWasDeletedBeforeItsEndIsRunAgain(t *testing.T) {
	e := setup(t)
	jobs := openJobLedger(t, e)
	input := jobRunning("manual", "name: migrate", "")
	applyShop(e, input, "--wait=false").Exits(0)
	e.Delete("job/migrate")
	e.AwaitGone("job/migrate")
	applyShop(e, input, "--wait=false").Exits(0)
	jobs.expectCreated("manual", "manual")
}
