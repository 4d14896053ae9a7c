package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/e2e/rig"
)

// guard is a webhook over the test's ConfigMaps, which denies the word "unwelcome".
type guard struct {
	down     atomic.Bool
	denials  atomic.Int32
	manifest string
}

func newGuard(t *testing.T, e *rig.Env) *guard {
	t.Helper()
	cert, err := e.Cluster.Certificate()
	if err != nil {
		t.Fatal(err)
	}
	g := &guard{}
	server := httptest.NewUnstartedServer(g)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{cert}}
	server.StartTLS()
	t.Cleanup(server.Close)
	g.manifest = guardConfiguration(fmt.Sprintf("url: %q, caBundle: %s", server.URL, base64.StdEncoding.EncodeToString(e.User.CA)))
	return g
}

func guardConfiguration(clientConfig string) string {
	return `---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
- name: guard.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig: {` + clientConfig + `}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]
`
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil || g.down.Load() {
		http.Error(w, "starting", http.StatusServiceUnavailable)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	if strings.Contains(string(review.Request.Object.Raw), "unwelcome") {
		g.denials.Add(1)
		review.Response.Allowed, review.Response.Result = false, &metav1.Status{Message: "not here"}
	}
	_ = json.NewEncoder(w).Encode(review)
}

// awaitGuard waits until the server calls the webhook.
func awaitGuard(t *testing.T, e *rig.Env) {
	t.Helper()
	e.Eventually(func() error {
		if err := rigCreate(t.Context(), e, e.Cluster.Client.CoreV1(), "unwelcome", metav1.DryRunAll); !strings.Contains(fmt.Sprint(err), "guard.example.com") {
			return fmt.Errorf("the webhook was not called: %w", err)
		}
		return nil
	})
}

func guarded(fields string) string {
	return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: guarded}, " + fields + "}\n"
}

func TestLateWebhookIsAwaitedAndADenialIsFinal(t *testing.T) {
	e := setup(t)
	g := newGuard(t, e)
	applyShop(e, g.manifest).Exits(0)
	awaitGuard(t, e)

	g.down.Store(true)
	e.Write("app.yaml", g.manifest+guarded("data: {a: welcome}"))
	e.Berth("apply", "shop", "-f", "app.yaml", "--timeout", "10s").Exits(4).Says("guard.example.com did not answer")
	e.Berth("diff", "shop", "-f", "app.yaml").Exits(1).Says("guard.example.com did not answer")
	run := e.Start("apply", "shop", "-f", "app.yaml")
	run.AwaitOutput("webhook guard.example.com does not answer")
	g.down.Store(false)
	run.Wait().Exits(0)

	g.denials.Store(0)
	applyShop(e, g.manifest+guarded("data: {a: unwelcome}")).Exits(1).Says("guard.example.com.*not here")
	expectNoWrite(t, e)
	if denials := g.denials.Load(); denials != 1 {
		t.Errorf("the webhook was asked %d times", denials)
	}
}

func TestWebhookComesAfterItsBackend(t *testing.T) {
	e := setup(t)
	e.Write("app.yaml", guarded("data: {}")+guardConfiguration("service: {namespace: $NS, name: web}")+webWorkload("Deployment", "")+
		"---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 443}]}}")
	// Nothing answers behind the Service, so the run may never end.
	e.Start("apply", "shop", "-f", "app.yaml", "--settle", "0s")
	var order []string
	e.Eventually(func() error {
		for _, request := range e.Requests().Writes().Verb("patch") {
			if request.Resource != "services" && len(order) < 3 {
				order = append(order, request.Resource)
			}
		}
		if len(order) < 3 {
			return fmt.Errorf("only %q were written", order)
		}
		return nil
	})
	if got := strings.Join(order, " "); got != "deployments validatingwebhookconfigurations configmaps" {
		t.Errorf("written in the order %s", got)
	}
}

func TestNothingIsDeletedForAReplacementThatWasNotTried(t *testing.T) {
	e := setup(t)
	g := newGuard(t, e)
	applyShop(e, g.manifest+guarded("immutable: true, data: {a: one}")).Exits(0)
	awaitGuard(t, e)
	uid := e.Field("configmap/guarded", ".metadata.uid")

	// A change to the webhook puts its refusal off until the write.
	changed := g.manifest + "  timeoutSeconds: 9\n"
	applyShop(e, changed+guarded("immutable: true, data: {a: unwelcome}"), "--force").Exits(1).Says("not here")
	expectField(t, e, "configmap/guarded", ".metadata.uid", uid)
}
