package e2e

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"berth.dev/berth/e2e/harness"
	"berth.dev/berth/e2e/proxy"
	"berth.dev/berth/e2e/rig"
)

// These tests check the rig, on which every other test's word rests.

func rigUser(t *testing.T, e *rig.Env) typedcorev1.CoreV1Interface {
	t.Helper()
	client, err := kubernetes.NewForConfig(e.User.Config())
	if err != nil {
		t.Fatal(err)
	}
	return client.CoreV1()
}

func rigCreate(ctx context.Context, e *rig.Env, user typedcorev1.CoreV1Interface, name string, dryRun ...string) error {
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := user.ConfigMaps(e.Namespace).Create(ctx, object, metav1.CreateOptions{DryRun: dryRun})
	return err
}

func TestRigImageDecidesFate(t *testing.T) {
	const container, init = ".status.containerStatuses[0]", ".status.initContainerStatuses[0]"
	tests := []struct{ name, spec, path, want string }{
		{"ready", `containers: [{name: a, image: app}]`, `.status.conditions[?(@.type=="Ready")].status`, "True"},
		{"completes", `restartPolicy: Never, containers: [{name: a, image: app}]`, ".status.phase", "Succeeded"},
		{"fails", `restartPolicy: Never, containers: [{name: a, image: fail}]`, container + ".state.terminated.exitCode", "3"},
		{"pull", `containers: [{name: a, image: "app:broken"}]`, container + ".state.waiting.reason", "ImagePullBackOff"},
		{"crash", `containers: [{name: a, image: crash}]`, container + ".state.waiting.reason", "CrashLoopBackOff"},
		{"neighbour", `containers: [{name: a, image: app}, {name: b, image: missing}]`, ".status.containerStatuses[*].ready", "true false"},
		{"init", `initContainers: [{name: i, image: fail}], containers: [{name: a, image: app}]`, init + ".lastState.terminated.exitCode", "3"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			e := setup(t)
			e.Apply("test", "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {"+tt.spec+"}}")
			e.AwaitField("pod/p", tt.path, tt.want)
			log, err := rigUser(t, e).Pods(e.Namespace).GetLogs("p", &corev1.PodLogOptions{Container: "a"}).DoRaw(t.Context())
			if tt.name == "ready" && (err != nil || !strings.Contains(string(log), harness.SimulatedLog)) {
				t.Errorf("log = %q, %v", log, err)
			}
		})
	}
}

func TestRigCountsRequestsAndNarrowsRights(t *testing.T) {
	e := setup(t, rig.WithRole(rig.Rule("create", "", "configmaps")))
	user := rigUser(t, e)
	if err := rigCreate(t.Context(), e, user, "tried", metav1.DryRunAll); err != nil {
		t.Fatal(err)
	}
	if err := rigCreate(t.Context(), e, user, "made"); err != nil {
		t.Fatal(err)
	}
	if _, err := user.Secrets(e.Namespace).List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("listing Secrets gave %v, want a refusal", err)
	}
	var got []string
	for _, r := range e.Requests() {
		got = append(got, fmt.Sprint(r.Verb, " ", r.Resource, " write=", r.IsWrite()))
	}
	want := []string{"create configmaps write=false", "create configmaps write=true", "list secrets write=false"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if again := e.Requests(); len(again) > 0 {
		t.Errorf("counted twice:\n%s", again)
	}
}

func TestRigSpoilsWrites(t *testing.T) {
	tests := map[string]struct {
		fault  proxy.Fault
		stored bool
	}{
		"status":     {fault: proxy.Status(http.StatusServiceUnavailable, 0)},
		"reset":      {fault: proxy.Reset},
		"connection": {fault: proxy.ResetConnection},
		"lost reply": {fault: proxy.LoseReply, stored: true},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			hook, cut := proxy.CutAt(2, tt.fault)
			e.Delay(0)
			e.Faults(hook)
			user := rigUser(t, e)
			if err := rigCreate(t.Context(), e, user, "first"); err != nil {
				t.Fatal(err)
			}
			if err := rigCreate(t.Context(), e, user, "second"); err == nil {
				t.Error("the client saw no fault")
			}
			<-cut
			if got := e.Exists("configmap/second"); got != tt.stored {
				t.Errorf("stored = %t, want %t", got, tt.stored)
			}
		})
	}
}

func TestRigSpoilsWatches(t *testing.T) {
	e := setup(t)
	link := e.Faults(nil)
	client := rigUser(t, e).RESTClient()
	for _, tt := range []struct {
		fault proxy.Fault
		want  string
	}{{nil, `"type":"ADDED"`}, {proxy.ExpireWatch, `"code":410`}, {proxy.CloseWatch, "EOF"}} {
		link.SetHook(proxy.Watches(tt.fault))
		stream, err := client.Get().Namespace(e.Namespace).Resource("serviceaccounts").Param("watch", "true").Stream(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		line, err := bufio.NewReader(stream).ReadString('\n')
		if got := fmt.Sprint(line, err); !strings.Contains(got, tt.want) {
			t.Errorf("the watch began with %s, want %s", got, tt.want)
		}
		_ = stream.Close()
	}
}

func TestRigRestartsPrivateAPIServer(t *testing.T) {
	e := setup(t, rig.WithPrivateCluster())
	user := rigUser(t, e)
	if err := e.Cluster.StopAPIServer(); err != nil {
		t.Fatal(err)
	}
	if err := rigCreate(t.Context(), e, user, "a"); err == nil {
		t.Error("a stopped server took a write")
	}
	if err := e.Cluster.StartAPIServer(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := rigCreate(t.Context(), e, user, "a"); err != nil {
		t.Error(err)
	}
}

func TestRigKeepsTheAPIServerOffTheNetwork(t *testing.T) {
	e := setup(t)
	e.Apply("test", `
apiVersion: v1
kind: Service
metadata: {name: hook}
spec: {ports: [{port: 443}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
- name: hook.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: $NS, name: hook}}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
`)
	user := rigUser(t, e)
	e.Eventually(func() error {
		err := rigCreate(t.Context(), e, user, "a", metav1.DryRunAll)
		if !strings.Contains(fmt.Sprint(err), "gateway.sock") {
			return fmt.Errorf("the gateway did not refuse the webhook call: %w", err)
		}
		return nil
	})
}
