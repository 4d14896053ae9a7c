package e2e

import (
	"testing"

	"berth.dev/berth/e2e/apps"
	"berth.dev/berth/e2e/rig"
)

func TestMissingRightsAreNamedTogetherBeforeAnyWrite(t *testing.T) {
	e := setup(t, rig.WithRole(rig.Rule("get,list,watch,create,patch,update", "", "secrets,configmaps")))
	e.Pipe(markedConfigMap("old", "1", ""), "apply", "shop", "-f", "-").Exits(0)
	e.Grant(e.Namespace, rig.Rule("get,list", ",apps", "services,serviceaccounts,deployments"))
	e.Requests()

	e.Pipe(apps.Set{Count: 2}.YAML(), "apply", "shop", "-f", "-").Exits(1).
		Says("create, patch deployments.apps in namespace", "create, patch services in", "create, patch serviceaccounts in", "delete configmaps in")
	e.Pipe(markedConfigMap("new", "1", ""), "apply", "shop", "-f", "-").Exits(1).Says("delete configmaps in")
	if writes := e.Requests().Writes(); len(writes) > 0 {
		t.Errorf("wrote:\n%s", writes)
	}

	e.Pipe(markedConfigMap("old", "1", ""), "apply", "shop", "-f", "-").Exits(0)
	if reviews := e.Requests().Resource("selfsubjectaccessreviews"); len(reviews) > 0 {
		t.Errorf("an unchanged apply asked for its rights:\n%s", reviews)
	}
}
