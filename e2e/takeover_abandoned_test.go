package e2e

import (
	"strings"
	"testing"
)

func TestAbandonedTakeoverLeavesTheOldRecord(t *testing.T) {
	for name, deploy := range map[string]oldTool{"Helm": deployAsHelm, "kapp": deployAsKapp} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			record := deploy(t, e, "frontend", oldFrontend)
			applyShop(e, remainder).Exits(0)
			applyShop(e, changedFrontend+remainder+lastWaveFails, "--overwrite-ownership", "--rollback-on-failure").Exits(3)

			applyShop(e, remainder).Exits(0)
			expectUndeleted(t, e, "deployment/web", record)
		})
	}
}

func TestTakeoverAfterAReleasedOneRemovesTheOldRecord(t *testing.T) {
	e := setup(t)
	record := deployAsHelm(t, e, "shop", oldFrontend)
	applyShop(e, changedFrontend+lastWaveFails, "--overwrite-ownership").Exits(3)
	e.Berth("delete", "shop").Exits(0)
	expectUndeleted(t, e, "deployment/web", record)

	applyShop(e, changedFrontend, "--overwrite-ownership").Exits(0)
	// With its record, "helm uninstall" would delete the instance's objects.
	expectDeleted(t, e, record)
}

func TestHookSecretOfAFailedTakeoverIsNotDeleted(t *testing.T) {
	hook := secretWith(`credentials, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}`, "stringData: {admin-password: "+livePassword+"}")
	for _, command := range []string{"delete", "rollback"} {
		t.Run(command, func(t *testing.T) {
			e := setup(t)
			deployAsHelm(t, e, "shop", oldFrontend)
			e.Apply("helm", hook)
			applyShop(e, changedFrontend+hook+lastWaveFails, "--overwrite-ownership").Exits(3)

			e.Berth(command, "shop").Exits(0)
			expectUndeleted(t, e, "deployment/web", "secret/credentials")
		})
	}
}

func TestRollbackRestoresAnAdoptedObjectThatIsNoWorkload(t *testing.T) {
	e := setup(t)
	applyShop(e, remainder).Exits(0)
	deployAsKubectl(t, e, "", markedConfigMap("routes", "written by hand", ""))

	applyShop(e, remainder+markedConfigMap("routes", "wrong", "")+lastWaveFails, "--overwrite-ownership", "--rollback-on-failure").Exits(3)
	expectField(t, e, "configmap/routes", ".data.v", "written by hand")
}

func TestOldRecordStaysAfterATakeoverThatDidNotWait(t *testing.T) {
	e := setup(t)
	record := deployAsHelm(t, e, "shop", oldFrontend)
	broken := strings.Replace(oldFrontend, "app:1", "app:crash", 1)
	applyShop(e, broken, "--overwrite-ownership", "--wait=false").Exits(0)
	expectUndeleted(t, e, record)
}

func TestRollbackOfATakeoverLeavesACreateOnlySecret(t *testing.T) {
	e := setup(t)
	deployAsHelm(t, e, "shop", oldFrontend+secretWith("credentials, namespace: $NS", "stringData: {admin-password: "+livePassword+"}"))
	rendered := secretWith("credentials, annotations: {berth.dev/create-only: enabled}", "stringData: {admin-password: "+renderedPassword+"}")
	applyShop(e, changedFrontend+rendered, "--overwrite-ownership").Exits(0)
	e.Patch("kubectl-patch", "secret/credentials", `{"stringData": {"admin-password": "rotated-by-hand"}}`)

	e.Berth("rollback", "shop").Exits(0)
	expectLivePassword(t, e, "rotated-by-hand")
}
