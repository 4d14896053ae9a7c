package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"berth.dev/berth/e2e/proxy"
	"berth.dev/berth/e2e/rig"
)

// The API server counts a request for a Namespace as one within it, so a Role there can allow its deletion.
func TestRoleInANamespaceIsEnoughToDeleteIt(t *testing.T) {
	for _, command := range []removalCommand{byPrune, byDelete} {
		t.Run(command.name, func(t *testing.T) {
			e := setup(t, rig.WithRole(rig.Rule("*", "", "secrets,configmaps")))
			e.Grant("", rig.Rule("get,list,watch,create,patch", "", "namespaces"))
			command.deploy(e, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-preview}}\n")

			e.Requests()
			command.remove(e, "--include-protected").Exits(1).Says("delete namespaces")
			expectNoWrite(t, e)

			e.Grant(e.Namespace+"-preview", rig.Rule("delete", "", "namespaces"))
			command.remove(e, "--include-protected", "--wait=false").Exits(0)
			expectDeleted(t, e, "namespaces/"+e.Namespace+"-preview")
		})
	}
}

// answerAccessReviews gives every access review the same status, as an authorization webhook might.
func answerAccessReviews(status string) proxy.Hook {
	return func(r proxy.Request) proxy.Fault {
		if !strings.HasSuffix(r.URL.Path, "/selfsubjectaccessreviews") {
			return nil
		}
		return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusCreated)
			_, _ = fmt.Fprintf(w, `{"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "status": %s}`, status)
		}
	}
}

func TestAccessReviewThatCouldNotBeEvaluatedIsNoDenial(t *testing.T) {
	for _, command := range []removalCommand{byPrune, byDelete} {
		t.Run(command.name, func(t *testing.T) {
			e := setup(t)
			command.deploy(e, markedConfigMap("old", "1", ""))

			link := e.Faults(answerAccessReviews(`{"allowed": false}`))
			e.Requests()
			command.remove(e).Exits(1).Says("delete configmaps")
			expectNoWrite(t, e)

			link.SetHook(answerAccessReviews(`{"allowed": false, "evaluationError": "the authorization webhook timed out"}`))
			command.remove(e).Exits(0)
			expectDeleted(t, e, "configmap/old")
		})
	}
}
