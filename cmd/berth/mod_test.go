package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"berth.dev/berth/bundles/oci"
	"berth.dev/berth/docs/schema"
)

// runMod runs a command line and checks that its output holds want, and whether
// it fails. It returns stdout.
func runMod(t *testing.T, line, stdin string, fails bool, want string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	code := run(strings.Fields(line), strings.NewReader(stdin), &stdout, &stderr)
	if got := stdout.String() + stderr.String(); (code != 0) != fails || !strings.Contains(got, want) {
		t.Errorf("berth %s: exit %d, want %q in:\n%s", line, code, want, got)
	}
	return stdout.String()
}

func TestModFromInitToPull(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	host := server.Listener.Addr().String()
	url := "oci://" + host + "/shop"
	t.Chdir(t.TempDir())
	t.Setenv("BERTH_CACHE_DIR", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())

	runMod(t, "registry login "+host+" -u deploy --password-stdin", "\n", true, "password is empty")
	runMod(t, "registry login "+host+" -u deploy --password-stdin", "token\r\n", false, "logged in")
	runMod(t, "mod init shop", "", false, "created shop")
	runMod(t, "mod init shop", "", true, "not empty")
	runMod(t, "mod init ../shop", "", true, "lower-case letters")
	runMod(t, "mod vet shop", "", false, `module "example.com/shop" is valid; objects: 2`)
	runMod(t, "mod vet shop --debug", "", false, "is valid")
	runMod(t, "mod vet shop -f -", "values: replicas: -1", true, "replicas")

	var pushed oci.Pushed
	asJSON := []byte(runMod(t, "mod push shop "+url+" -v 1.0.0 -a team=web -o json", "", false, ""))
	versions := []byte(runMod(t, "mod list "+url+" -o json", "", false, ""))
	if err := errors.Join(json.Unmarshal(asJSON, &pushed), schema.Validate(schema.PushedModule, asJSON), schema.Validate(schema.ModuleVersions, versions)); err != nil {
		t.Fatal(err)
	}
	runMod(t, "mod push shop "+url+" -v 2.0.0-rc.1 --latest=false", "", false, "pushed "+url+":2.0.0-rc.1")
	runMod(t, "mod list "+url+" --with-digest=false", "", false, "VERSION\nlatest\n2.0.0-rc.1\n1.0.0\n")
	runMod(t, "mod list "+url+" --limit 1 -o yaml", "", false, "1 more not shown")
	runMod(t, "mod pull "+url+" -o copy", "", false, "pulled version \"1.0.0\" into copy\ndigest "+pushed.Digest)
	runMod(t, "mod vet copy", "", false, "is valid")
	if _, err := os.Stat(filepath.Join("copy", "debug_values.cue")); err == nil {
		t.Error("debug_values.cue was pushed")
	}

	runMod(t, "mod push shop "+url+" -v 3.0.0 --cosign-key cosign.key", "", true, "needs --sign")
	runMod(t, "mod pull "+url+" -o copy --verify cosign", "", true, "needs --cosign-key")
	runMod(t, "mod psuh", "", true, "psuh")
	runMod(t, "registry logout "+host, "", false, "logged out")

	t.Setenv("BERTH_OUTPUT", "json")
	runMod(t, "mod pull "+url, "", true, `"output" not set`)
}

func TestModVetFindsAnObjectGivenTwice(t *testing.T) {
	t.Chdir(t.TempDir())
	runMod(t, "mod init shop", "", false, "")
	again := `package main
timoni: apply: again: [{apiVersion: "v1", kind: "Service", metadata: name: "web"}]`
	if err := os.WriteFile("shop/again.cue", []byte(again), 0o600); err != nil {
		t.Fatal(err)
	}
	runMod(t, "mod vet shop", "", false, "objects: 3")
	runMod(t, "mod vet shop --name web", "", true, "again.cue")
}

func TestExampleModuleIsValid(t *testing.T) {
	runMod(t, "mod vet ../../examples/module", "", false, "objects: 9")
}
