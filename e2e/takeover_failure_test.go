package e2e

import (
	"strings"
	"testing"

	"berth.dev/berth/e2e/rig"
)

// changedFrontend alters, drops and adds a field of oldFrontend, alters its image, and adds an object.
var changedFrontend = strings.NewReplacer("{a: one, b: two}", "{a: changed, c: added}", "app:1", "app:2").Replace(oldFrontend) + markedConfigMap("added", "1", "")

// lastWaveFails fails a run after everything else has been written.
var lastWaveFails = onePod("doomed", "fail", `berth.dev/wave: "1"`)

func expectOldFrontend(t *testing.T, e *rig.Env, uid string) {
	t.Helper()
	expectField(t, e, "configmap/settings", ".data", `{"a":"one","b":"two"}`)
	expectField(t, e, "deployment/web", ".spec.template.spec.containers[0].image", "registry.example/app:1")
	expectField(t, e, "deployment/web", ".metadata.uid", uid)
	expectUndeleted(t, e, "service/web")
	expectDeleted(t, e, "configmap/added")
}

func TestOldRecordStaysUntilTheTakeoverHasPassed(t *testing.T) {
	for name, deploy := range map[string]oldTool{"Helm": deployAsHelm, "kapp": deployAsKapp} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			record := deploy(t, e, "shop", oldFrontend)
			e.Write("app.yaml", changedFrontend+onePod("check", "manual", `berth.dev/wave: "1"`))
			run := e.Start("apply", "shop", "-f", "app.yaml", "--overwrite-ownership")
			e.Await("pod/check")
			expectUndeleted(t, e, record)
			finishPod(e, "check", "Failed")
			run.Wait().Exits(3)
			expectUndeleted(t, e, record)

			// By now the objects are the instance's, so the run that passes needs no flag.
			applyShop(e, changedFrontend).Exits(0)
			expectDeleted(t, e, record)
		})
	}
}

func TestFailedTakeoverIsRolledBackToWhatRanBefore(t *testing.T) {
	for name, deploy := range map[string]oldTool{"Helm": deployAsHelm, "kapp": deployAsKapp, "kubectl": deployAsKubectl} {
		t.Run(name+" by command", func(t *testing.T) {
			e := setup(t)
			deploy(t, e, "shop", oldFrontend)
			uid := e.Field("deployment/web", ".metadata.uid")
			applyShop(e, changedFrontend+lastWaveFails, "--overwrite-ownership").Exits(3)
			expectField(t, e, "configmap/settings", ".data.a", "changed")
			e.Berth("rollback", "shop").Exits(0)
			expectOldFrontend(t, e, uid)
		})
		t.Run(name+" by flag", func(t *testing.T) {
			e := setup(t)
			deploy(t, e, "shop", oldFrontend)
			uid := e.Field("deployment/web", ".metadata.uid")
			applyShop(e, changedFrontend+lastWaveFails, "--overwrite-ownership", "--rollback-on-failure").Exits(3)
			expectOldFrontend(t, e, uid)

			applyShop(e, changedFrontend, "--overwrite-ownership").Exits(0)
			expectField(t, e, "configmap/settings", ".data", `{"a":"changed","c":"added"}`)
		})
	}
}

func TestRollbackOfAFailedTakeoverKeepsWhatItWouldHavePruned(t *testing.T) {
	e := setup(t)
	deployAsKapp(t, e, "shop", oldFrontend+oldDatabase)
	uid := e.Field("deployment/web", ".metadata.uid")
	applyShop(e, changedFrontend+lastWaveFails, "--overwrite-ownership").Exits(3)
	e.Berth("rollback", "shop").Exits(0)
	expectOldFrontend(t, e, uid)
	expectUndeleted(t, e, "statefulset/db", "secret/password")
}

func TestTakeoverThatPassedCanBeRolledBack(t *testing.T) {
	e := setup(t)
	deployAsHelm(t, e, "shop", oldFrontend)
	uid := e.Field("deployment/web", ".metadata.uid")
	applyShop(e, changedFrontend, "--overwrite-ownership").Exits(0)
	e.Berth("rollback", "shop").Exits(0)
	expectOldFrontend(t, e, uid)
}

func TestObjectAdoptedByAFailedRevisionIsReleased(t *testing.T) {
	for _, tt := range []struct {
		name, flag string
		commands   []string
	}{
		{name: "rollback", commands: []string{"rollback shop"}},
		{name: "apply of the old input", commands: []string{"apply shop -f old.yaml"}},
		{name: "apply after rollback on failure", flag: "--rollback-on-failure", commands: []string{"apply shop -f old.yaml"}},
		{name: "delete", commands: []string{"delete shop"}},
		{name: "rollback and delete", commands: []string{"rollback shop", "delete shop"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			e := setup(t)
			e.Berth("apply", "shop", "-f", e.Write("old.yaml", remainder)).Exits(0)
			deployAsKubectl(t, e, "", liveCredentials)
			applyShop(e, remainder+liveCredentials+markedConfigMap("added", "1", "")+lastWaveFails, strings.Fields("--overwrite-ownership "+tt.flag)...).Exits(3)

			for _, command := range tt.commands {
				planned := e.Berth(strings.Fields(command + " --dry-run -o json")...).Exits(0)
				if action, _ := reportEntry(t, planned, "Secret/credentials"); action == "pruned" {
					t.Errorf("the Secret is to be pruned by %s", planned)
				}
				e.Berth(strings.Fields(command)...).Exits(0)
				expectLivePassword(t, e, livePassword)
			}
			expectDeleted(t, e, "configmap/added")
			expectEqual(t, "instance of the Secret", instanceOf(e, "secret/credentials"), "")
			e.Berth("inspect", "resources", "shop").NeverSays("Secret/credentials")
		})
	}
}

func TestObjectAdoptedByTwoFailedRevisionsIsStillReleased(t *testing.T) {
	e := setup(t)
	applyShop(e, remainder).Exits(0)
	deployAsKubectl(t, e, "", liveCredentials)
	applyShop(e, remainder+liveCredentials+lastWaveFails, "--overwrite-ownership").Exits(3)
	applyShop(e, remainder+liveCredentials+markedConfigMap("added", "1", "")+lastWaveFails).Exits(3)
	applyShop(e, remainder).Exits(0)
	expectLivePassword(t, e, livePassword)
}

func TestAdoptedObjectIsPrunedOnceAPassingRevisionHeldIt(t *testing.T) {
	e := setup(t)
	applyShop(e, remainder).Exits(0)
	deployAsKubectl(t, e, "", liveCredentials)
	applyShop(e, remainder+liveCredentials+lastWaveFails, "--overwrite-ownership").Exits(3)
	applyShop(e, remainder+liveCredentials).Exits(0)
	expectReported(t, applyShop(e, remainder, "-o", "json").Exits(0), "Secret/credentials", "pruned")
	expectDeleted(t, e, "secret/credentials")
}
