package main

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/fstest"
)

func TestErrorsOfSourcesNameTheFlagThatHelps(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("BERTH_CACHE_DIR", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	const head = `bundle: {apiVersion: "v1alpha1", name: "a", instances: a: {namespace: "a", manifests: ["a.yaml"]}}` + "\n"
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		"k/kustomization.yaml": "namespace: a", "chart/Chart.yaml": "apiVersion: v2",
		"plain.cue": head, "unset.cue": head + "a: string @timoni(runtime:string:A)\nb: string @timoni(runtime:string:B)",
		"import.cue":        "import \"example.com/gone\"\n" + head + "a: gone.a",
		"shop/required.cue": "package main\n#Config: owner: string",
	} {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	runMod(t, "mod init linked", "", false, "")
	runMod(t, "mod init shop", "", false, "")
	if err := os.CopyFS(".", files); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("values.cue", "linked/link"); err != nil {
		t.Fatal(err)
	}
	registry := func(status int, start func(*httptest.Server)) string {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/v2/" {
				w.WriteHeader(status)
			}
		}))
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		start(server)
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	denying, empty := registry(http.StatusForbidden, (*httptest.Server).Start), registry(http.StatusNotFound, (*httptest.Server).Start)
	untrusted := registry(http.StatusOK, (*httptest.Server).StartTLS)

	for _, c := range [][2]string{
		{"build a -f -", "use berth delete"},
		{"build a -k k", "use berth delete"},
		{"build a -f k", "give its directory with -k"},
		{"build a -f chart", "give it after the instance's name"},
		{"build a ./k", "berth mod init"},
		{"build a ./shop", "set it in a values file or with --set"},
		{"mod push k oci://" + empty + "/shop -v 1.0.0", "berth mod init"},
		{"mod push linked oci://" + empty + "/shop -v 1.0.0", "pass --resolve-symlinks"},
		{"mod list oci://u:p@" + empty + "/shop", "use --creds"},
		{"mod list oci://" + denying + "/shop", "'berth registry login " + denying + "'"},
		{"build a oci://" + empty + "/shop", "'berth mod list oci://" + empty + "/shop'"},
		{"mod list oci://" + untrusted + "/shop", "pass --registry-insecure"},
		{"bundle vet -f unset.cue", "A is not set; export it and pass --runtime-from-env"},
		{"bundle vet -f unset.cue", "B is not set; export it and pass --runtime-from-env"},
		{"bundle vet -f plain.cue -r plain.cue", "a runtime file with --runtime"},
		{"bundle vet -f plain.cue --runtime-cluster eu", "pass a --runtime file"},
		{"bundle vet -f import.cue", "--workdir"},
	} {
		runMod(t, c[0], "", true, c[1])
	}
}
