package e2e

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/apply"
	"berth.dev/berth/e2e/rig"
)

// This file holds what the tests of deletion and adoption share.

// remainder is the part of an input that every later input keeps.
const remainder = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: remainder}}\n"

// removalCommand is one way in which the instance "shop" gives objects up.
type removalCommand struct {
	name                   string
	deployArgs, removeArgs string
}

var (
	byPrune        = removalCommand{"prune", "apply shop -f shop.yaml", "apply shop -f shop.yaml"}
	byDelete       = removalCommand{"delete", "apply shop -f shop.yaml", "delete shop"}
	byBundlePrune  = removalCommand{"bundle prune", "bundle apply -f bundle.cue", "bundle apply -f bundle.cue"}
	byBundleDelete = removalCommand{"bundle delete", "bundle apply -f bundle.cue", "bundle delete -f bundle.cue"}
)

// deploy applies the manifests along with the remainder.
func (c removalCommand) deploy(e *rig.Env, manifests string, flags ...string) {
	writeBundle(e, "shop")
	e.Write("shop.yaml", remainder+manifests)
	e.Berth(append(strings.Fields(c.deployArgs), flags...)...).Exits(0)
}

// remove gives up the manifests that deploy was given.
func (c removalCommand) remove(e *rig.Env, flags ...string) rig.Result {
	e.Write("shop.yaml", remainder)
	return e.Berth(append(strings.Fields(c.removeArgs), flags...)...)
}

// reportEntry returns the action for "Kind/name" in the JSON report of an
// instance or a bundle, and the whole entry as text. Both are empty if there is none.
func reportEntry(t *testing.T, result rig.Result, ref string) (action, text string) {
	t.Helper()
	var report struct {
		Objects   []json.RawMessage
		Instances []struct{ Objects []json.RawMessage }
	}
	result.Decode(&report)
	for _, instance := range report.Instances {
		report.Objects = append(report.Objects, instance.Objects...)
	}
	for _, entry := range report.Objects {
		var obj rig.Object
		if err := json.Unmarshal(entry, &obj); err != nil {
			t.Fatal(err)
		}
		if obj.Kind+"/"+obj.Name == ref {
			return obj.Action, string(entry)
		}
	}
	return "", ""
}

// expectReported checks an object's action, and that its entry matches the patterns in any field.
func expectReported(t *testing.T, result rig.Result, ref, want string, patterns ...string) {
	t.Helper()
	action, text := reportEntry(t, result, ref)
	if action != want || slices.ContainsFunc(patterns, func(pattern string) bool { return !regexp.MustCompile(pattern).MatchString(text) }) {
		t.Errorf("%s is reported as %q, want %q with %q, by %s", ref, action, want, patterns, result)
	}
}

// expectUndeleted checks that the objects exist and that nobody has asked to delete them.
func expectUndeleted(t *testing.T, e *rig.Env, refs ...string) {
	t.Helper()
	for _, ref := range refs {
		if !e.Exists(ref) || e.Get(ref).GetDeletionTimestamp() != nil {
			t.Fatalf("%s was deleted", ref)
		}
	}
}

// expectDeleted checks that the objects are gone or on their way.
func expectDeleted(t *testing.T, e *rig.Env, refs ...string) {
	t.Helper()
	for _, ref := range refs {
		kind, name, _ := strings.Cut(ref, "/")
		for _, obj := range e.List(kind, "") {
			if obj.GetName() == name && obj.GetDeletionTimestamp() == nil {
				t.Errorf("%s was not deleted", ref)
			}
		}
	}
}

// connectLibrary opens the Go library as the test's user.
func connectLibrary(t *testing.T, e *rig.Env) *apply.Cluster {
	t.Helper()
	cluster, err := apply.Connect(e.User.Config(), apply.ConnectOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

// serveAdmission registers a "Mutating" or "Validating" webhook for the test's
// namespace, and returns once the server calls it. The webhook allows a request
// unless admit changes the response.
func serveAdmission(t *testing.T, e *rig.Env, sort, rule string, admit func(*admissionv1.AdmissionRequest, *admissionv1.AdmissionResponse)) {
	t.Helper()
	cert, err := e.Cluster.Certificate()
	if err != nil {
		t.Fatal(err)
	}
	const probe = "webhook-probe"
	var called atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		request := review.Request
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
		if request.Name == probe {
			called.Store(true)
		} else {
			admit(request, review.Response)
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{cert}}
	server.StartTLS()
	t.Cleanup(server.Close)

	e.Apply("test", fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: %sWebhookConfiguration
metadata: {name: $NS}
webhooks:
- name: policy.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: %q, caBundle: %s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}, %s]`,
		sort, server.URL, inBase64(string(e.User.CA)), rule))
	t.Cleanup(func() {
		// A webhook with no server behind it would hold up the deletion of the namespace.
		_ = e.Cluster.Client.AdmissionregistrationV1().RESTClient().Delete().
			Resource(strings.ToLower(sort) + "webhookconfigurations").Name(e.Namespace).Do(context.WithoutCancel(t.Context()))
	})
	e.Eventually(func() error {
		if err := rigCreate(t.Context(), e, e.Cluster.Client.CoreV1(), probe, metav1.DryRunAll); err != nil || called.Load() {
			return err
		}
		return errors.New("the server has not called the webhook")
	})
}
