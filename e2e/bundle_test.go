package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"berth.dev/berth/docs/schema"
	"berth.dev/berth/e2e/rig"
)

// pushModule publishes a module to a registry on loopback, and returns its URL.
func pushModule(t *testing.T, e *rig.Env, dir string, versions ...string) string {
	t.Helper()
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	url := "oci://" + server.Listener.Addr().String() + "/someapp"
	for _, version := range versions {
		e.Berth("mod", "push", dir, url, "-v", version).Exits(0)
	}
	return url
}

func TestBundleStatusShowsTheVersionJustApplied(t *testing.T) {
	e := setup(t)
	copyExample(t, e, "module")
	url := pushModule(t, e, "module", "1.0.0", "1.1.0")
	apply := strings.Fields("bundle apply -f bundle/someapp.cue --runtime-from-env --force --overwrite-ownership")
	e.Vars = append(e.Vars, "SOMEAPP_CLAIM=claim-123")

	copyExample(t, e, "bundle", `"someapp"`, `"$NS"`)
	e.Berth(apply...).Exits(0).Says("8 ready")
	expectField(t, e, "persistentvolumeclaim/claim-123-data", ".status.phase", "Bound")

	for _, step := range []struct {
		version, image, timeout string
		code                    int
	}{{"1.0.0", "app", "2m", 0}, {"1.1.0", "broken", "10s", 4}} {
		copyExample(t, e, "bundle", `"someapp"`, `"$NS"`, `url: "file://../module"`, fmt.Sprintf("{url: %q, version: %q}", url, step.version))
		e.Vars = append(e.Vars, "SOMEAPP_IMAGE="+step.image)
		conforming(t, schema.Bundle, e.Berth(append(apply, "--timeout", step.timeout, "-o", "json")...).Exits(step.code))
		e.Berth("bundle", "status", "-f", "bundle/someapp.cue").Exits(step.code).Says("^source .*" + step.version)
	}
	e.Berth("bundle", "delete", "$NS", "--include-protected").Exits(0)
	expectSet(t, "left", namesOf(e, "persistentvolumes", "berth.dev/namespace=$NS"))
}

func TestModuleComesFromARegistry(t *testing.T) {
	e := setup(t)
	e.Berth("mod", "init", "shop").Exits(0)
	url := pushModule(t, e, "shop", "1.0.0", "2.0.0")
	e.Berth("apply", "shop", url, "-v", "1.0.0", "--set", "replicas=0").Exits(0)
	expectField(t, e, "deployment/shop", ".spec.replicas", "0")
	e.Berth("inspect", "module", "shop").Exits(0).Says("version: +1.0.0", "digest: +sha256:")
	e.Berth("apply", "shop", url, "-v", "3.0.0").Exits(1).Says("3.0.0")
}

// writeBundle saves bundle.cue. Each instance is a name and further fields, and
// has its manifests in NAME.yaml.
func writeBundle(e *rig.Env, instances ...string) {
	var text strings.Builder
	for _, instance := range instances {
		name, fields, _ := strings.Cut(instance, " ")
		fmt.Fprintf(&text, "bundle: instances: %[1]q: {namespace: \"$NS\", manifests: [\"%[1]s.yaml\"], %s}\n", name, fields)
	}
	e.Write("bundle.cue", `bundle: {apiVersion: "v1alpha1", name: "$NS"}`+"\n"+text.String())
}

func TestBundleRunsInFileOrderOrAsDeclared(t *testing.T) {
	for name, tt := range map[string]struct {
		instances []string
		waiting   []string
	}{
		"file order": {[]string{"slow", "after", "free"}, []string{"after", "free"}},
		"declared":   {[]string{`after dependsOn: ["slow"]`, "slow", "free"}, []string{"after"}},
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			e.Write("slow.yaml", onePod("slow", "manual", ""))
			e.Write("after.yaml", onePod("after", "app", ""))
			e.Write("free.yaml", onePod("free", "app", ""))
			writeBundle(e, tt.instances...)
			run := e.Start("bundle", "apply", "-f", "bundle.cue", "--settle", "0s")
			run.AwaitOutput("Pod/slow created, pending: .*not started")
			if len(tt.waiting) == 1 {
				e.Await("pod/free")
			}
			for _, name := range tt.waiting {
				if e.Exists("pod/" + name) {
					t.Errorf("%s did not wait", name)
				}
			}
			finishPod(e, "slow", "Succeeded")
			run.Wait().Exits(0)
			expectSet(t, "pods", namesOf(e, "pods", ""), "slow", "after", "free")
		})
	}
}

func TestFailedInstanceStopsThoseAfterIt(t *testing.T) {
	e := setup(t)
	e.Write("first.yaml", onePod("first", "fail", ""))
	e.Write("second.yaml", oneConfigMap)
	writeBundle(e, "first", "second")
	conforming(t, schema.Bundle, e.Berth("bundle", "apply", "-f", "bundle.cue", "-o", "json").Exits(3)).Says("not applied")
	if e.Exists("configmap/settings") {
		t.Error("the second instance was applied")
	}
}

func TestUnchangedBundleListsEachKindOnce(t *testing.T) {
	e := setup(t)
	var names []string
	for i := range 20 {
		name := fmt.Sprint("app-", i)
		e.Write(name+".yaml", strings.ReplaceAll(oneConfigMap+"---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: settings}}", "settings", name))
		names = append(names, name)
	}
	writeBundle(e, names...)
	e.Berth("bundle", "apply", "-f", "bundle.cue").Exits(0)
	for _, command := range []string{"apply", "status"} {
		e.Requests()
		e.Berth("bundle", command, "-f", "bundle.cue").Exits(0)
		requests := e.Requests()
		if len(requests.Resource("configmaps")) != 1 || len(requests.Resource("serviceaccounts")) != 1 || len(requests.Writes()) > 0 || len(requests) > len(names)+10 {
			t.Errorf("bundle %s sent:\n%s", command, requests)
		}
	}
}

func TestBundleGoesToEachClusterWithItsOwnValues(t *testing.T) {
	// The two contexts differ in their user, whose requests show which was used.
	e := setup(t)
	other := suite.New(t)
	config, err := clientcmd.LoadFromFile(e.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	config.AuthInfos["other"] = &clientcmdapi.AuthInfo{Token: other.User.Token}
	config.Contexts["other"] = &clientcmdapi.Context{Cluster: config.Contexts[config.CurrentContext].Cluster, AuthInfo: "other"}
	if err := clientcmd.WriteToFile(*config, e.Kubeconfig); err != nil {
		t.Fatal(err)
	}
	e.Berth("mod", "init", "shop").Exits(0)
	e.Apply("test", "{apiVersion: v1, kind: ConfigMap, metadata: {name: facts}, data: {image: app}}")
	e.Write("fleet.cue", fmt.Sprintf(`runtime: {
	apiVersion: "v1alpha1", name: "fleet"
	clusters: {eu: {group: "staging", kubeContext: %q}, us: {group: "live", kubeContext: "other"}}
	values: [{query: "k8s:v1:ConfigMap:$NS:facts", for: IMAGE: "obj.data.image"}]
}`, config.CurrentContext))
	e.Write("bundle.cue", `_cluster: string @timoni(runtime:string:TIMONI_CLUSTER_NAME)
_image: string @timoni(runtime:string:IMAGE)
bundle: {
	apiVersion: "v1alpha1", name: "$NS"
	instances: (_cluster): {module: url: "file://shop", namespace: "$NS", values: {replicas: 0, image: "\(_image):\(_cluster)"}}
}`)
	apply := strings.Fields("bundle apply -f bundle.cue -r fleet.cue")
	e.Berth(append(apply, "--runtime-group", "staging")...).Exits(0)
	expectSet(t, "deployed", namesOf(e, "deployments", ""), "eu")
	if requests := other.Requests(); len(requests) > 0 {
		t.Errorf("the other cluster was asked:\n%s", requests)
	}
	conforming(t, schema.Bundle, e.Berth(append(apply, "-o", "json")...).Exits(0)).Says(`"cluster": "eu"`, `"cluster": "us"`)
	expectField(t, e, "deployment/us", ".spec.template.spec.containers[0].image", "app:us")
	if writes := other.Requests().Writes().Resource("deployments"); len(writes) != 1 || writes[0].Name != "us" {
		t.Errorf("written through the other context:\n%s", writes)
	}
}

func TestBundleIsFoundInItsNamespacesAndDeletedInItsOrder(t *testing.T) {
	rule := rig.Rule("get,list,watch,create,update,patch,delete", "", "secrets,configmaps")
	e := setup(t, rig.WithRole(rule))
	e.Apply("admin", "apiVersion: v1\nkind: Namespace\nmetadata: {name: $NS-b}")
	e.Grant(e.Namespace+"-b", rule)
	const header = `bundle: {apiVersion: "v1alpha1", name: "$NS"}` + "\n"
	for _, name := range []string{"app", "db"} {
		e.Write(name+".yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: "+name+"}")
	}
	e.Write("app.cue", header+`bundle: instances: app: {namespace: "$NS-b", manifests: ["app.yaml"]}`)
	e.Write("db.cue", header+`bundle: instances: {app: dependsOn: ["db"], db: {namespace: "$NS-b", manifests: ["db.yaml"]}}`)
	e.Berth("bundle", "apply", "-f", "app.cue").Exits(0)
	e.Berth("bundle", "apply", "-f", "app.cue,db.cue").Exits(0)
	e.Berth("bundle", "status", "-f", "app.cue,db.cue").Exits(0).Says("app", "db")
	e.Berth("bundle", "delete", "-f", "app.cue,db.cue", "-o", "json").Exits(0).Says(`(?s)"instance": "app".*"instance": "db"`)
}
