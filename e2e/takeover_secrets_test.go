package e2e

import (
	"strings"
	"testing"

	"berth.dev/berth/e2e/rig"
)

const (
	livePassword     = "generated-at-install"
	renderedPassword = "generated-by-this-render"
)

var (
	liveCredentials     = secretWith("credentials", "stringData: {login: same-in-both, admin-password: "+livePassword+", replication-key: "+livePassword+"}")
	renderedCredentials = strings.ReplaceAll(liveCredentials, livePassword, renderedPassword)
)

func expectLivePassword(t *testing.T, e *rig.Env, want string) {
	t.Helper()
	expectField(t, e, "secret/credentials", ".data.admin-password", inBase64(want))
}

func TestAdoptionThatWouldChangeASecretIsRefused(t *testing.T) {
	asInstance := func(_ *testing.T, e *rig.Env, _, manifests string) string {
		applyText(e, "platform", manifests).Exits(0)
		return ""
	}
	for name, deploy := range map[string]oldTool{"Helm": deployAsHelm, "kapp": deployAsKapp, "kubectl": deployAsKubectl, "another instance": asInstance} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			deploy(t, e, "shop", liveCredentials)
			writeBundle(e, "shop")
			e.Write("shop.yaml", remainder+renderedCredentials)
			for _, command := range []string{
				"apply shop -f shop.yaml", "apply shop -f shop.yaml --force --force-conflicts", "diff shop -f shop.yaml", "bundle apply -f bundle.cue",
			} {
				e.Requests()
				e.Berth(append(strings.Fields(command), "--overwrite-ownership")...).Exits(1).
					Says(`Secret/(\S+/)?credentials`, "admin-password", "replication-key", "berth.dev/create-only").
					NeverSays(`\blogin\b`, livePassword, renderedPassword, inBase64(livePassword), inBase64(renderedPassword))
				expectNoWrite(t, e)
			}
			expectLivePassword(t, e, livePassword)
		})
	}
}

func TestAdoptionComparesASecretsDataAndCountsDroppedKeys(t *testing.T) {
	for name, fields := range map[string]string{
		"changed in data": "stringData: {login: same-in-both, replication-key: " + livePassword + "}, data: {admin-password: " + inBase64(renderedPassword) + "}",
		"dropped":         "stringData: {login: same-in-both, replication-key: " + livePassword + "}",
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			deployAsHelm(t, e, "shop", liveCredentials)
			applyShop(e, secretWith("credentials", fields), "--overwrite-ownership").Exits(1).Says("admin-password").NeverSays("replication-key")
			expectNoWrite(t, e)
		})
	}
}

func TestCreateOnlySecretIsAdoptedWithItsLiveValues(t *testing.T) {
	e := setup(t)
	deployAsHelm(t, e, "shop", liveCredentials)
	input := strings.Replace(renderedCredentials, "{name: credentials}", "{name: credentials, annotations: {berth.dev/create-only: enabled}}", 1)
	applyShop(e, input, "--overwrite-ownership").Exits(0)
	expectEqual(t, "instance of the Secret", instanceOf(e, "secret/credentials"), "shop")
	expectLivePassword(t, e, livePassword)
	applyShop(e, strings.ReplaceAll(input, renderedPassword, "generated-by-the-next-render")).Exits(0)
	expectLivePassword(t, e, livePassword)
}

func TestSecretIsAdoptedWithItsLiveValuesAndRotatedLater(t *testing.T) {
	e := setup(t)
	deployAsHelm(t, e, "shop", liveCredentials+markedConfigMap("settings", "1", ""))
	// A new key, a value in its other form and a change to a ConfigMap lose nothing.
	input := secretWith("credentials", "stringData: {login: same-in-both, replication-key: "+livePassword+", added: a-new-value}, data: {admin-password: "+inBase64(livePassword)+"}") +
		markedConfigMap("settings", "2", "")
	report := applyShop(e, input, "--overwrite-ownership", "-o", "json").Exits(0).Report()
	expectSet(t, "adopted", report.WithAction("adopted"), "Secret/credentials", "ConfigMap/settings")
	expectLivePassword(t, e, livePassword)

	applyShop(e, renderedCredentials, "--overwrite-ownership").Exits(0)
	expectLivePassword(t, e, renderedPassword)
}
