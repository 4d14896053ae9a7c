package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"berth.dev/berth/e2e/proxy"
	"berth.dev/berth/e2e/rig"
)

// deployTwoCopies applies one bundle to the namespaces $NS and $NS-pr, and leaves TARGET at the second.
func deployTwoCopies(e *rig.Env, moreInstances string) (live, preview *rig.Env) {
	e.Write("app.yaml", oneConfigMap)
	e.Write("shared.yaml", strings.ReplaceAll(oneConfigMap, "settings", "shared"))
	e.Write("bundle.cue", `bundle: {
	apiVersion: "v1alpha1", name: "$NS"
	instances: app: {namespace: string @timoni(runtime:string:TARGET), manifests: ["app.yaml"]}
	`+moreInstances+`
}`)
	live, preview = e, e.In(e.Namespace+"-pr")
	for _, target := range []string{live.Namespace, preview.Namespace} {
		e.Vars = append(e.Vars, "TARGET="+target)
		e.Berth("bundle", "apply", "-f", "bundle.cue", "--runtime-from-env").Exits(0).NeverSays("left the bundle").
			Says("^"+target+"/app ready", target+"/app: ConfigMap/settings created")
	}
	return live, preview
}

func TestBundleCommandsStayInTheNamespacesThatAreNamed(t *testing.T) {
	for name, scope := range map[string]string{
		"files":                         "-f bundle.cue --runtime-from-env",
		"files and namespace":           "-f bundle.cue --runtime-from-env -n $NS-pr",
		"namespace the files leave out": "-f bundle.cue -n $NS-pr",
		"name and namespace":            "$NS -n $NS-pr",
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			live, preview := deployTwoCopies(e, "")
			for _, command := range []string{"status", "delete --dry-run", "delete"} {
				e.Berth(strings.Fields("bundle " + command + " " + scope)...).Exits(0).
					Says("^" + preview.Namespace + "/app").NeverSays(live.Namespace + "/app")
			}
			expectEqual(t, "left in the preview", preview.Exists("configmap/settings"), false)
			e.Berth("bundle", "status", "$NS").Exits(0).Says("^" + live.Namespace + "/app ready")
		})
	}
}

func TestBundleCommandsRefuseToGuessTheNamespace(t *testing.T) {
	e := setup(t)
	deployTwoCopies(e, "")
	e.Requests()
	for _, command := range []string{"status", "delete"} {
		e.Berth("bundle", command, "$NS").Exits(1).Says("instance app .*" + e.Namespace + ", " + e.Namespace + "-pr.* -n")
		e.Berth("bundle", command, "-f", "bundle.cue").Exits(1).Says("namespace of instance app.* -n")
		e.Berth("bundle", command, "-f", "bundle.cue", "--runtime-from-env", "-n", "$NS").Exits(1).Says("no instance")
	}
	expectNoWrite(t, e)
}

func TestBundleDeleteKeepsAnotherCopyInASharedNamespace(t *testing.T) {
	e := setup(t)
	deployTwoCopies(e, `instances: shared: {namespace: "$NS", manifests: ["shared.yaml"]}`)
	e.Berth("bundle", "delete", "-f", "bundle.cue", "--runtime-from-env").Exits(0)
	expectSet(t, "left", namesOf(e, "configmaps", "berth.dev/instance"), "settings")
}

// writeTwoClusters saves a bundle with one instance for each of the contexts
// "staging" and "production", in the namespaces $NS-staging and $NS-production.
// Staging is reached through the hook.
func writeTwoClusters(t *testing.T, e *rig.Env, manifests string, staging proxy.Hook) []string {
	t.Helper()
	direct := e.User.Server
	e.Faults(staging)
	config, err := clientcmd.LoadFromFile(e.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	current := config.Contexts[config.CurrentContext]
	config.Clusters["production"] = &clientcmdapi.Cluster{Server: direct, CertificateAuthorityData: e.User.CA}
	config.Contexts["staging"], config.Contexts["production"] = current, &clientcmdapi.Context{Cluster: "production", AuthInfo: current.AuthInfo}
	config.Contexts["unused"] = current
	if err := clientcmd.WriteToFile(*config, e.Kubeconfig); err != nil {
		t.Fatal(err)
	}
	e.Write("app.yaml", manifests)
	e.Write("fleet.cue", `runtime: {
	apiVersion: "v1alpha1", name: "fleet"
	clusters: {for name in ["staging", "production"] {(name): {group: name, kubeContext: name}}}
}`)
	e.Write("bundle.cue", `_cluster: string @timoni(runtime:string:TIMONI_CLUSTER_NAME)
bundle: {apiVersion: "v1alpha1", name: "$NS", instances: app: {namespace: "$NS-\(_cluster)", manifests: ["app.yaml"]}}`)
	return strings.Fields("-f bundle.cue -r fleet.cue")
}

func noFaults(proxy.Request) proxy.Fault { return nil }

func bundleCommand(line string, files []string) []string {
	return slices.Concat([]string{"bundle"}, strings.Fields(line), files)
}

func TestContextSelectsAmongTheRuntimesClusters(t *testing.T) {
	e := setup(t)
	files := writeTwoClusters(t, e, oneConfigMap, noFaults)
	e.Berth(bundleCommand("apply", files)...).Exits(0)
	for _, command := range []string{"vet --print-value", "diff", "apply", "status", "delete"} {
		e.Berth(bundleCommand(command+" --context unused", files)...).Exits(2).Says(`context "unused".*staging, production`)
		e.Berth(bundleCommand(command+" --context staging --runtime-group production", files)...).Exits(2)
		e.Berth(bundleCommand(command+" --server "+e.User.Server, files)...).Exits(2).Says("--server")
		e.Berth(bundleCommand(command+" --context staging", files)...).Exits(0).Says("-staging").NeverSays("production")
	}
	e.Berth(bundleCommand("build --context staging", files)...).Exits(0)
	expectEqual(t, "left in staging", e.In(e.Namespace+"-staging").Exists("configmap/settings"), false)
	expectEqual(t, "left in production", e.In(e.Namespace+"-production").Exists("configmap/settings"), true)
}

func TestRefusedCredentialsNameTheirOwnCluster(t *testing.T) {
	e := setup(t)
	var expired atomic.Bool
	files := writeTwoClusters(t, e, oneConfigMap, func(r proxy.Request) proxy.Fault {
		if r.IsWrite() || expired.Load() {
			expired.Store(true)
			return proxy.Status(http.StatusUnauthorized, 0)
		}
		return nil
	})
	e.Berth(bundleCommand("apply", files)...).Exits(1).Says(`context "staging"\) refuses the credentials`).NeverSays(`context "production"`)
}

func TestOneTimeoutCoversEveryCluster(t *testing.T) {
	e := setup(t)
	const timeout = 12 * time.Second
	files := writeTwoClusters(t, e, onePod("slow", "manual", ""), noFaults)
	run := e.Start(bundleCommand(fmt.Sprint("apply --settle 0s -o json --timeout ", timeout), files)...)
	run.AwaitOutput("Pod/slow created")
	time.Sleep(timeout / 3)
	finishPod(e.In(e.Namespace+"-staging"), "slow", "Succeeded")

	// berth's own figures are compared, which a busy machine does not stretch as it does the test's.
	var report struct{ Instances []struct{ Seconds float64 } }
	run.Wait().Exits(4).Decode(&report)
	if len(report.Instances) != 2 || report.Instances[1].Seconds >= timeout.Seconds() {
		t.Errorf("the second cluster got a timeout of its own: %+v", report)
	}
	// A cluster that is waited for does not use up the time of the others.
	e.Berth(bundleCommand("apply --wait=false --context staging", files)...).Exits(0)
	e.In(e.Namespace + "-production").Await("pod/slow")
	e.Berth(bundleCommand("status --wait --timeout 4s", files)...).Exits(4).Says("on staging ready", "on production not ready")
}

func TestLoadingCountsTowardsTheTimeoutAndARollbackHasItsOwn(t *testing.T) {
	e := setup(t)
	applyShop(e, oneConfigMap).Exits(0)
	e.Write("app.yaml", strings.ReplaceAll(oneConfigMap, "fast", "slow")+onePod("slow", "manual", ""))
	var report struct {
		Seconds  float64
		Rollback struct{ State string }
	}
	e.Shell("(sleep 4; cat app.yaml) | berth apply shop -f - --timeout 9s --rollback-on-failure -o json").Exits(4).Decode(&report)
	if report.Seconds >= 9 || report.Rollback.State != "ready" {
		t.Errorf("got %+v", report)
	}
	expectField(t, e, "configmap/settings", ".data.mode", "fast")
}
