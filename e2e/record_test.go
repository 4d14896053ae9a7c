package e2e

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/e2e/rig"
	"berth.dev/berth/inventory"
)

// This file holds what the tests of crashes, locks, prunes and rollbacks share.

var (
	seedFlag  = flag.Uint64("seed", 1, "the seed of the tests that make random choices")
	scaleFlag = flag.Bool("scale", false, "run the tests of size and of random histories at full length")
)

// holding maps the names of ConfigMaps to the value that each holds.
type holding map[string]string

// holdingOf gives every name the same value.
func holdingOf(value string, names ...string) holding {
	all := holding{}
	for _, name := range names {
		all[name] = value
	}
	return all
}

func (h holding) names() []string { return slices.Sorted(maps.Keys(h)) }

func (h holding) yaml() string {
	var text strings.Builder
	for _, name := range h.names() {
		fmt.Fprintf(&text, "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: %q}\ndata: {value: %q}\n", name, h[name])
	}
	return text.String()
}

func applyText(e *rig.Env, instance, manifests string, flags ...string) rig.Result {
	return e.Pipe(manifests, append([]string{"apply", instance, "-f", "-"}, flags...)...)
}

// stuckPod never becomes ready, until the test says so.
const stuckPod = `---
apiVersion: v1
kind: Pod
metadata: {name: stuck}
spec: {terminationGracePeriodSeconds: 0, containers: [{name: app, image: manual}]}
`

// doomedPod fails at once and for good.
const doomedPod = `---
apiVersion: v1
kind: Pod
metadata: {name: doomed}
spec: {restartPolicy: Never, containers: [{name: app, image: fail}]}
`

// noise returns text that compresses to no less than three quarters of its size.
func noise(seed uint64, size int) string {
	raw := make([]byte, size*3/4)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(raw)
	return base64.RawStdEncoding.EncodeToString(raw)
}

// bulkyRules makes a record too large for one Secret, at less cost than thousands of objects.
func bulkyRules(e *rig.Env, size int) []string {
	rules := `healthChecks: quiet: {group: "example.com", current: true}` + "\n// " + noise(0, size)
	return []string{"--health-rules", e.Write("rules.cue", rules)}
}

func recordOf(t *testing.T, e *rig.Env, instance string) *inventory.Record {
	t.Helper()
	record, err := inventory.NewStore(e.Cluster.Client.CoreV1()).Get(t.Context(), e.Namespace, instance)
	if err != nil {
		t.Fatal(err)
	}
	return record
}

func recordedNames(t *testing.T, e *rig.Env, instance string) []string {
	t.Helper()
	var names []string
	for _, entry := range recordOf(t, e, instance).Contents.Entries {
		names = append(names, entry.Name)
	}
	slices.Sort(names)
	return names
}

func liveHolding(t *testing.T, e *rig.Env, instance string) holding {
	t.Helper()
	list, err := e.Cluster.Client.CoreV1().ConfigMaps(e.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "berth.dev/instance=" + instance})
	if err != nil {
		t.Fatal(err)
	}
	live := holding{}
	for _, configMap := range list.Items {
		live[configMap.Name] = configMap.Data["value"]
	}
	return live
}

func expectEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// expectSettled checks that exactly want is live and recorded, that nobody holds
// the lock, and that no part is astray. A nil want is an instance that is gone.
func expectSettled(t *testing.T, e *rig.Env, instance string, want holding) {
	t.Helper()
	expectEqual(t, "live in "+instance, liveHolding(t, e, instance), want)
	expectEqual(t, "recorded in "+instance, recordedNames(t, e, instance), want.names())
	if record := recordOf(t, e, instance); record.Exists() != (want != nil) || record.Lock != nil {
		t.Errorf("%s: record exists = %t, lock = %+v", instance, record.Exists(), record.Lock)
	}
	_, astray := spareParts(t, e, instance)
	expectEqual(t, "parts that no record lists", astray, nil)
}

// secretNames lists Secrets without fetching what they hold, which may be large.
func secretNames(t *testing.T, e *rig.Env, selector string) []string {
	t.Helper()
	var list metav1.PartialObjectMetadataList
	body, err := e.Cluster.Client.CoreV1().RESTClient().Get().Namespace(e.Namespace).Resource("secrets").Param("labelSelector", selector).
		SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1").DoRaw(t.Context())
	if err := errors.Join(err, json.Unmarshal(body, &list)); err != nil {
		t.Fatal(err)
	}
	names := make([]string, len(list.Items))
	for i, secret := range list.Items {
		names[i] = secret.Name
	}
	return names
}

// spareParts returns the part Secrets that nothing needs: those that the record
// lists for a later run to delete, and those that it does not know.
func spareParts(t *testing.T, e *rig.Env, instance string) (loose, astray []string) {
	t.Helper()
	var head struct {
		Revisions []struct {
			Manifests inventory.Blob `json:"manifests"`
		} `json:"revisions"`
		ContentParts inventory.Blob   `json:"contentParts"`
		Loose        []inventory.Blob `json:"loose"`
	}
	secrets := e.Cluster.Client.CoreV1().Secrets(e.Namespace)
	if secret, err := secrets.Get(t.Context(), "berth."+instance, metav1.GetOptions{}); err == nil {
		if err := json.Unmarshal(secret.Data["record"], &head); err != nil {
			t.Fatal(err)
		}
	}
	needed := []inventory.Blob{head.ContentParts}
	for _, revision := range head.Revisions {
		needed = append(needed, revision.Manifests)
	}
	for _, part := range secretNames(t, e, "berth.dev/part-of="+instance) {
		holdsIt := func(b inventory.Blob) bool { return strings.Contains(part, "."+b.ID+"-") }
		switch {
		case slices.ContainsFunc(needed, holdsIt):
		case slices.ContainsFunc(head.Loose, holdsIt):
			loose = append(loose, part)
		default:
			astray = append(astray, part)
		}
	}
	return loose, astray
}

// shopHistory returns what berth says of the instance "shop", as "NUMBER OUTCOME".
func shopHistory(e *rig.Env) []string {
	var history []struct {
		Revision int    `json:"revision"`
		Outcome  string `json:"outcome"`
	}
	e.Berth("history", "shop", "-o", "json").Exits(0).Decode(&history)
	outcomes := make([]string, len(history))
	for i, revision := range history {
		outcomes[i] = fmt.Sprint(revision.Revision, " ", revision.Outcome)
	}
	return outcomes
}
