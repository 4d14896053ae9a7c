package e2e

import (
	"strings"
	"testing"
)

// Many charts set the release's namespace on some objects and none on the others.
func TestWorkloadThatMovesToAnotherNamespaceNeedsPruneAll(t *testing.T) {
	e := setup(t)
	other := e.Namespace + "-other"
	e.Apply("test", "{apiVersion: v1, kind: Namespace, metadata: {name: "+other+"}}")
	applyShop(e, remainder+oldDatabase).Exits(0)

	result := applyShop(e, remainder+strings.ReplaceAll(oldDatabase, "$NS", other))
	expectUndeleted(t, e, "statefulset/db", "secret/password")
	result.Exits(1).Says("--prune-all")
}

func TestCreateOnlyObjectIsKeptIfItsManifestSaidSo(t *testing.T) {
	const createOnly = "berth.dev/create-only: enabled"
	secret := func(annotations string) string {
		return secretWith("credentials, annotations: {"+annotations+"}", "stringData: {admin-password: "+livePassword+"}")
	}
	for name, adopted := range map[string]bool{"adopted": true, "annotated later": false} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			if adopted {
				deployAsKubectl(t, e, "", secret(""))
			} else {
				applyShop(e, remainder+secret(createOnly)).Exits(0)
			}
			applyShop(e, remainder+secret(createOnly+", berth.dev/prune: disabled"), "--overwrite-ownership").Exits(0)

			e.Berth("delete", "shop").Exits(0)
			expectUndeleted(t, e, "secret/credentials")
		})
	}
}
