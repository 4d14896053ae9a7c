package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// convertVersions is a conversion webhook that works at the path /up only.
func convertVersions(w http.ResponseWriter, r *http.Request) {
	var review struct {
		Request struct {
			UID, DesiredAPIVersion string
			Objects                []*unstructured.Unstructured
		}
	}
	if json.NewDecoder(r.Body).Decode(&review) != nil || r.URL.Path != "/up" {
		http.Error(w, "down", http.StatusServiceUnavailable)
		return
	}
	for _, obj := range review.Request.Objects {
		obj.SetAPIVersion(review.Request.DesiredAPIVersion)
	}
	converted, err := json.Marshal(review.Request.Objects)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview",
		"response": {"uid": %q, "result": {"status": "Success"}, "convertedObjects": %s}}`, review.Request.UID, converted)
}

func TestDeadConversionWebhookIsNamedAndCanBeRepaired(t *testing.T) {
	e := setup(t)
	cert, err := e.Cluster.Certificate()
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(convertVersions))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{cert}}
	server.StartTLS()
	defer server.Close()
	const name = "dials.$NS.example"
	input := func(level string) string {
		return `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ` + name + `}
spec:
  group: $NS.example
  scope: Namespaced
  names: {kind: Dial, plural: dials}
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {url: "` + server.URL + `/up", caBundle: ` + inBase64(string(e.User.CA)) + `}}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {level: {type: integer}}}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {level: {type: integer}}}}}
---
{apiVersion: $NS.example/v2, kind: Dial, metadata: {name: same}, level: 1}
---
{apiVersion: $NS.example/v2, kind: Dial, metadata: {name: changed}, level: ` + level + `}`
	}
	applyShop(e, input("1")).Exits(0)
	defer e.Delete("customresourcedefinition/" + name)

	e.Patch("kubectl-edit", "customresourcedefinition/"+name, `{spec: {conversion: {webhook: {clientConfig: {url: "`+server.URL+`/down"}}}}}`)
	e.Eventually(func() error {
		if result := e.Berth("status", "shop", "--timeout", "10s"); result.Code != 1 || !strings.Contains(result.Stderr, "conversion webhook for") {
			return unexpected{result}
		}
		return nil
	})
	e.Requests()
	e.Berth("delete", "shop").Exits(1).Says("conversion webhook for")
	expectEqual(t, "deletions", len(e.Requests().Verb("delete")), 0)

	applyShop(e, input("2"), "--timeout", "1m").Exits(0)
	expectField(t, e, "dial.$NS.example/changed", ".level", "2")
	applyShop(e, input("2")).Exits(0)
	expectNoWrite(t, e)
}
