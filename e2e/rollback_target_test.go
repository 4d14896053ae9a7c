package e2e

import (
	"testing"

	"berth.dev/berth/e2e/rig"
)

func TestRollbackPassesOverRevisionsThatOnlyRepairedDrift(t *testing.T) {
	e := setup(t)
	applyShop(e, settingsAt(1)).Exits(0)
	applyShop(e, settingsAt(2)).Exits(0)
	e.Patch("kubectl-edit", "configmap/settings", "{data: {value: edited}}")
	applyShop(e, settingsAt(2)).Exits(0)
	e.Delete("configmap/settings")
	applyShop(e, settingsAt(2)).Exits(0)

	e.Berth("rollback", "shop").Exits(0)
	expectSettingsAt(t, e, 1)
	e.Berth("rollback", "shop").Exits(0)
	expectSettingsAt(t, e, 2)
}

func TestRollbackIsRefusedWhenEveryRevisionHasTheSameInput(t *testing.T) {
	e := setup(t)
	applyShop(e, settingsAt(1)).Exits(0)
	e.Delete("configmap/settings")
	applyShop(e, settingsAt(1)).Exits(0)
	e.Requests()
	e.Berth("rollback", "shop").Exits(1)
	expectNoWrite(t, e)

	// A revision that is asked for by its number is still applied.
	e.Delete("configmap/settings")
	e.Berth("rollback", "shop", "1").Exits(0)
	expectSettingsAt(t, e, 1)
}

func TestRollbackPrefersARevisionThatPassedTheGate(t *testing.T) {
	t.Parallel()
	for name, goBack := range map[string]func(*rig.Env){
		"from a failed revision": func(e *rig.Env) {
			applyShop(e, settingsAt(3)+doomedPod).Exits(3)
			e.Berth("rollback", "shop").Exits(0)
		},
		"from a ready revision": func(e *rig.Env) {
			applyShop(e, settingsAt(3)).Exits(0)
			e.Berth("rollback", "shop").Exits(0)
		},
		"on failure": func(e *rig.Env) { applyShop(e, settingsAt(3)+doomedPod, "--rollback-on-failure").Exits(3) },
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			applyShop(e, settingsAt(1)).Exits(0)
			applyShop(e, settingsAt(2), "--wait=false").Exits(0)
			goBack(e)
			expectSettingsAt(t, e, 1)
		})
	}
}

func TestRollbackFallsBackOnARevisionThatWasNotWaitedFor(t *testing.T) {
	e := setup(t)
	for version := range 3 {
		applyShop(e, settingsAt(version+1), "--wait=false").Exits(0)
	}
	e.Berth("rollback", "shop").Exits(0)
	expectSettingsAt(t, e, 2)
}

func TestOutageDoesNotUnsayThatARevisionPassed(t *testing.T) {
	t.Parallel()
	input := func(version int, migration string) string {
		return settingsAt(version) + barePod("web", "manual", "Always") + jobRunning(migration, "name: migrate, annotations: {helm.sh/hook: pre-upgrade}", "")
	}
	timeOut := func(e *rig.Env) {
		setContainer(e, "pod/web", false, containerUp)
		untilItsTimeout(e, []string{"apply", "shop", "-f", "second.yaml"}, "Pod/web").Exits(4)
	}
	for name, applyDuringOutage := range map[string]func(*rig.Env){
		"pending": timeOut,
		"failed": func(e *rig.Env) {
			setContainer(e, "pod/web", false, "restartCount: 0, state: {running: null, waiting: {reason: InvalidImageName}}")
			e.Berth("apply", "shop", "-f", "second.yaml").Exits(3)
		},
		"with drift to repair": func(e *rig.Env) {
			e.Delete("configmap/settings")
			timeOut(e)
		},
	} {
		for next, check := range map[string]func(*testing.T, *rig.Env, *jobLedger){
			"apply": func(_ *testing.T, e *rig.Env, jobs *jobLedger) {
				e.Berth("apply", "shop", "-f", "second.yaml").Exits(0)
				jobs.expectCreated("migrate:2")
			},
			"rollback": func(t *testing.T, e *rig.Env, _ *jobLedger) {
				applyShop(e, input(3, "migrate:3")+lateFailure()).Exits(3)
				e.Berth("rollback", "shop").Exits(0)
				expectSettingsAt(t, e, 2)
			},
		} {
			t.Run(name+" then "+next, func(t *testing.T) {
				e := setup(t)
				jobs := openJobLedger(t, e)
				first := e.Start("apply", "shop", "-f", e.Write("first.yaml", input(1, "migrate:1")))
				setContainer(e, e.AwaitPod("app=web"), true, containerUp)
				first.Wait().Exits(0)
				e.Berth("apply", "shop", "-f", e.Write("second.yaml", input(2, "migrate:2"))).Exits(0)

				applyDuringOutage(e)
				expectEqual(t, "history", shopHistory(e)[:2], []string{"1 ready", "2 ready"})
				setContainer(e, "pod/web", true, containerUp)
				check(t, e, jobs)
			})
		}
	}
}

func TestRevisionThatPassesLateBecomesARollbackTarget(t *testing.T) {
	e := setup(t)
	applyShop(e, settingsAt(1)).Exits(0)
	web := barePod("web", "manual", "Always")
	second := []string{"apply", "shop", "-f", e.Write("second.yaml", settingsAt(2)+web)}
	untilItsTimeout(e, second, "Pod/web").Exits(4)
	setContainer(e, e.AwaitPod("app=web"), true, containerUp)
	e.Berth(second...).Exits(0)
	applyShop(e, settingsAt(3)+web).Exits(0)
	e.Berth("rollback", "shop").Exits(0)
	expectSettingsAt(t, e, 2)
}
