package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"berth.dev/berth/e2e/apps"
	"berth.dev/berth/e2e/harness"
	"berth.dev/berth/e2e/proxy"
	"berth.dev/berth/e2e/rig"
)

const appResources = "secrets,configmaps,services,serviceaccounts,deployments"

func TestRoleInOneNamespaceGetsTheFullJob(t *testing.T) {
	e := setup(t, rig.WithRole(
		rig.Rule("get,list,watch,create,update,patch,delete", ",apps", appResources),
		rig.Rule("get,list,watch", ",apps", "pods,pods/log,replicasets,events")))
	e.Pipe(apps.Set{Count: 2}.YAML(), "apply", "shop", "-f", "-").Exits(0).NeverSays("detail is missing")
	e.Pipe(apps.Set{Count: 2, FirstImage: "crash"}.YAML(), "apply", "shop", "-f", "-", "--grace=1s").Exits(3).
		Says("exited with code 1", regexp.QuoteMeta(harness.SimulatedLog))
	for _, command := range [][]string{{"rollback", "shop"}, {"status", "shop"}, {"history", "shop"}, {"list"}, {"delete", "shop"}} {
		e.Berth(command...).Exits(0)
	}
	wide := e.Requests().Where(func(r harness.Request) bool {
		return r.Namespace == "" && (r.Verb == "list" || r.Verb == "watch") || r.Resource == "namespaces" && r.Verb != "get"
	})
	if len(wide) > 0 {
		t.Errorf("went beyond the namespace:\n%s", wide)
	}
}

func TestFewerRightsGiveTheSameVerdict(t *testing.T) {
	t.Parallel()
	for name, verbs := range map[string]string{"no watch": "get,list", "no list": "get"} {
		t.Run(name, func(t *testing.T) {
			e := setup(t, rig.WithRole(rig.Rule(verbs+",create,update,patch,delete", ",apps,batch", appResources+",jobs,persistentvolumeclaims")))
			e.Write("all.yaml", apps.Set{Count: 2}.YAML()+edgeService)
			run := e.Start("apply", "shop", "-f", "all.yaml", "-o", "json")
			run.AwaitOutput("no address")
			assignAddress(e)
			result := run.Wait().Exits(0)
			if ready := result.Report().InState("ready"); len(ready) != 11 {
				t.Errorf("ready: %v", ready)
			}
			if notes := strings.Count(result.Stderr, "may not read events"); notes > 1 {
				t.Errorf("noted the missing events %d times", notes)
			}
			e.Requests()
			e.Berth("apply", "shop", "-f", "all.yaml").Exits(0)
			if writes := e.Requests().Writes(); len(writes) > 0 {
				t.Errorf("an unchanged apply wrote:\n%s", writes)
			}

			e.Pipe(apps.Set{Count: 1}.YAML(), "apply", "shop", "-f", "-").Exits(0)
			if e.Exists("deployment/" + apps.Name(1)) {
				t.Error("nothing was pruned")
			}
			e.Delete("configmap/" + apps.Name(0))
			e.AwaitGone("configmap/" + apps.Name(0))
			e.Berth("status", "shop").Exits(3).Says("not in the cluster")
			e.Berth("delete", "shop").Exits(0)
			if left := e.List("secret", ""); len(left) > 0 {
				t.Errorf("%d Secrets are left, such as %s", len(left), left[0].GetName())
			}

			e.Pipe(`{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {backoffLimit: 0,
				template: {spec: {restartPolicy: Never, containers: [{name: app, image: fail}]}}}}`,
				"apply", "job", "-f", "-").Exits(3).Says("may not read pods")
		})
	}
}

func TestRefusedReadIsNeverTakenForAbsence(t *testing.T) {
	e := setup(t)
	e.Pipe(apps.Set{Count: 1, NoPods: true}.YAML(), "apply", "shop", "-f", "-").Exits(0)
	link := e.Faults(func(r proxy.Request) proxy.Fault {
		if strings.Contains(r.URL.Path, "/configmaps") {
			return proxy.Status(http.StatusForbidden, 0)
		}
		return nil
	})
	e.Berth("status", "shop").Exits(1).Says("reading ConfigMap/")
	e.Berth("delete", "shop").Exits(1)
	link.SetHook(nil)
	e.Berth("inspect", "resources", "shop").Exits(0).Says("ConfigMap/app-0")
}

func editKubeconfig(t *testing.T, e *rig.Env, edit func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) {
	t.Helper()
	config, err := clientcmd.LoadFromFile(e.Kubeconfig)
	if err == nil {
		edit(config.Clusters[config.CurrentContext], config.AuthInfos[config.CurrentContext])
		err = clientcmd.WriteToFile(*config, e.Kubeconfig)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func shellPlugin(script string) clientcmdapi.AuthInfo {
	return clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		Command: "sh", Args: []string{"-c", script},
	}}
}

func TestExpiredTokensAreRenewed(t *testing.T) {
	t.Parallel()
	for name, user := range map[string]func(file string) clientcmdapi.AuthInfo{
		"plugin": func(file string) clientcmdapi.AuthInfo {
			return shellPlugin(`printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}' "$(cat '` + file + `')"`)
		},
		"file": func(file string) clientcmdapi.AuthInfo { return clientcmdapi.AuthInfo{TokenFile: file} },
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			// The proxy plays the issuer: it takes only the newest token, for the user's real one.
			var newest, served atomic.Int32
			token, realToken := func() string { return fmt.Sprint("short-lived-", newest.Load()) }, e.User.Token
			link := e.Faults(func(r proxy.Request) proxy.Fault {
				if r.Header.Get("Authorization") != "Bearer "+token() {
					return proxy.Status(http.StatusUnauthorized, 0)
				}
				served.Store(newest.Load())
				r.Header.Set("Authorization", "Bearer "+realToken)
				return nil
			})
			file := e.Write("token", token())
			editKubeconfig(t, e, func(_ *clientcmdapi.Cluster, auth *clientcmdapi.AuthInfo) { *auth = user(file) })
			run := startWaiting(e, "--timeout=40s")
			for range 2 {
				next := newest.Add(1)
				if err := os.Rename(e.Write("next", token()), file); err != nil {
					t.Fatal(err)
				}
				link.DropConnections()
				awaitCount(e, &served, next)
			}
			assignAddress(e)
			run.Wait().Exits(0)
		})
	}
}

func TestRevokedTokenEndsTheWaitWithTheLastStatuses(t *testing.T) {
	e := setup(t)
	run := startWaiting(e)
	account := strings.Split(e.User.Name, ":")
	if err := e.Cluster.Client.CoreV1().ServiceAccounts(account[2]).Delete(t.Context(), account[3], metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	report := run.Wait().Exits(1).Report()
	if edge := report.Object("Service/edge"); edge.State != "pending" || !strings.Contains(edge.Message, "no address") {
		t.Errorf("%+v", edge)
	}
	if !strings.Contains(report.Error, e.User.Server+` (context "berth-e2e") refuses the credentials`) {
		t.Errorf("error: %s", report.Error)
	}
}

func silentListener(t *testing.T) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// webServer has a certificate of its own, and a login page at every path.
func webServer(t *testing.T) (address string, ca []byte) {
	t.Helper()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, "<html>Please log in</html>")
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

func TestUnusableClusterIsNamedWithItsContext(t *testing.T) {
	t.Parallel()
	type edit func(*testing.T, *clientcmdapi.Cluster, *clientcmdapi.AuthInfo)
	for name, tt := range map[string]struct {
		edit edit
		want string
	}{
		"closed port": {func(t *testing.T, c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
			t.Helper()
			listener := silentListener(t)
			c.Server = "https://" + listener.Addr().String()
			_ = listener.Close()
		}, "cannot reach SERVER.*connection refused"},
		"silent port": {func(t *testing.T, c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
			t.Helper()
			c.Server = "https://" + silentListener(t).Addr().String()
		}, "cannot reach SERVER.*handshake timeout"},
		"other authority": {func(t *testing.T, c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
			t.Helper()
			_, c.CertificateAuthorityData = webServer(t)
		}, "cannot trust SERVER.*unknown authority"},
		"garbled authority": {func(_ *testing.T, c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
			c.CertificateAuthorityData = []byte("no certificate")
		}, "cannot use SERVER.*certificates"},
		"login page": {func(t *testing.T, c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
			t.Helper()
			c.Server, c.CertificateAuthorityData = webServer(t)
		}, "cannot reach SERVER.*no Kubernetes API"},
		"wrong token": {func(_ *testing.T, _ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
			user.Token = "not-a-token"
		}, "SERVER refuses the credentials"},
		"failing plugin": {func(_ *testing.T, _ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
			*user = shellPlugin("exit 7")
		}, "cannot log in to SERVER.*exit code 7"},
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			var server string
			editKubeconfig(t, e, func(c *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
				tt.edit(t, c, user)
				server = c.Server
			})
			e.Write("edge.yaml", edgeService)
			// Each must end of its own accord, well before its time runs out.
			const limit = "--timeout=25s"
			want := strings.Replace(tt.want, "SERVER", regexp.QuoteMeta(server+` (context "berth-e2e")`), 1)
			for _, run := range []*rig.Process{
				e.Start("apply", "shop", "-f", "edge.yaml", limit), e.Start("status", "shop", limit),
				e.Start("list", limit), e.Start("history", "shop", limit), e.Start("delete", "shop", limit),
			} {
				run.Wait().Exits(1).Says(want).NeverSays("25s")
			}
		})
	}
}

func TestTimeoutBeforeFirstContactNamesTheServer(t *testing.T) {
	e := setup(t)
	e.Berth("status", "shop", "--timeout=500ms", "--server=https://"+silentListener(t).Addr().String()).Exits(1).
		Says(`cannot reach https://127.0.0.1:\d+ \(context "berth-e2e"\)`)
}

func TestUnknownContextIsNamed(t *testing.T) {
	e := setup(t)
	e.Berth("status", "shop", "--context=berth-e2").Exits(1).Says(`context "berth-e2"`, `did you mean "berth-e2e"`)
}
