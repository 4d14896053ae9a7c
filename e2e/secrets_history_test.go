package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/e2e/harness"
)

// podWithPassword is never restarted, so it holds the password that it started with.
func podWithPassword(image string) string {
	return `---
{apiVersion: v1, kind: Pod, metadata: {name: app, labels: {app: app}}, spec: {restartPolicy: Never, containers: [{name: app, image: ` + image + `, envFrom: [{secretRef: {name: db}}]}]}}
`
}

func TestLogsMaskThePasswordsOfEarlierRevisions(t *testing.T) {
	e := setup(t)
	// The node's one log line stands for the first password.
	for _, password := range []string{harness.SimulatedLog, "the-second-password", "the-third-password"} {
		applyShop(e, secretWith("db", fmt.Sprintf("stringData: {password: %q}", password))+podWithPassword("app")).Exits(0)
		for _, format := range []string{"text", "json"} {
			e.Berth("logs", "shop", "-o", format).Exits(0).Says(`\*\*\*`).NeverSays(regexp.QuoteMeta(harness.SimulatedLog))
		}
	}
}

func TestCausesMaskThePasswordsOfEarlierRevisions(t *testing.T) {
	e := setup(t)
	c := newLeakCheck(t, e)
	for _, password := range []string{"$SECRET-first", "the-second-password", "the-third-password"} {
		c.write("app.yaml", secretWith("db", "stringData: {password: "+password+"}")+podWithPassword("manual"))
		c.once(0, "apply", "shop", "-f", "app.yaml", "--wait=false")
	}
	e.AwaitPod("app=app")
	e.SetStatus("pod/app", `{phase: Failed, message: "cannot log in with `+marker+`-first", containerStatuses: [{name: app, image: manual, imageID: "", ready: false, restartCount: 0,
		state: {terminated: {exitCode: 1, reason: Error}}}]}`)

	c.run(3, "status", "shop").Says("cannot log in with")
	c.run(3, "apply", "shop", "-f", "app.yaml").Says("cannot log in with")
	c.run(0, "history", "shop")
	c.run(0, "list")
}

func TestRefusedDeletionDoesNotQuoteTheSecret(t *testing.T) {
	for _, command := range []removalCommand{byPrune, byDelete, byBundleDelete} {
		t.Run(command.name, func(t *testing.T) {
			e := setup(t)
			command.deploy(e, secretWith("db", "stringData: {password: "+marker+"-applied}"))
			// No revision knows this value, so it can only be learnt from the live Secret.
			e.Patch("kubectl-edit", "secret/db", "{stringData: {token: "+marker+"-edited}}")
			const rule = `{apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [secrets]}`
			serveAdmission(t, e, "Validating", rule, func(request *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse) {
				if request.Name == "db" {
					response.Allowed, response.Result = false, &metav1.Status{Message: "still in use: " + string(request.OldObject.Raw)}
				}
			})

			c := newLeakCheck(t, e)
			c.write("shop.yaml", remainder)
			c.inputs = append(c.inputs, e.Dir+"/bundle.cue")
			c.run(1, strings.Fields(command.removeArgs)...).Says("still in use")
			c.run(0, "history", "shop")
			c.run(0, "list")
			for _, revision := range recordOf(t, e, "shop").Revisions {
				c.text("the stored message of a revision", revision.Message)
			}
		})
	}
}
