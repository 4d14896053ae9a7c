//go:build trust

package e2e

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"

	"berth.dev/berth/e2e/rig"
)

// signingRegistry is a registry with a password, and the keys "team" and "other".
type signingRegistry struct {
	*rig.Env
	url string
	// redirect, if set, may replace the path of each request.
	redirect atomic.Pointer[func(path string) string]
}

const registryCreds = "deploy:registry-password"

var verifyTeam = []string{"--verify", "cosign", "--cosign-key", "team.pub"}

func newSigningRegistry(t *testing.T) *signingRegistry {
	t.Helper()
	r := &signingRegistry{Env: setup(t)}
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if user, password, _ := request.BasicAuth(); user+":"+password != registryCreds {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if redirect := r.redirect.Load(); redirect != nil {
			request.URL.Path = (*redirect)(request.URL.Path)
		}
		store.ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)
	// Whatever cosign would send beyond this machine ends here, and fails the test.
	outside := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		t.Errorf("a request for %s%s", request.Host, request.URL.Path)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(outside.Close)
	r.url = "oci://" + server.Listener.Addr().String() + "/settings"
	root := r.Write("trusted-root.json", `{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}`)
	r.Vars = append(r.Vars, "BERTH_CREDS="+registryCreds, "HTTPS_PROXY="+outside.URL, "HTTP_PROXY="+outside.URL, "TUF_MIRROR="+outside.URL,
		"COSIGN_PASSWORD=key-password", "COSIGN_USE_SIGNING_CONFIG=false", "COSIGN_TLOG_UPLOAD=false",
		"COSIGN_INSECURE_IGNORE_TLOG=true", "COSIGN_TRUSTED_ROOT="+root)
	for _, key := range []string{"team", "other"} {
		runProgram(t, r.Env, "", "cosign", "generate-key-pair", "--output-key-prefix", key)
	}
	writeSettingsModule(r.Env)
	return r
}

// push publishes a module whose ConfigMap holds its version, and returns the digest.
func (r *signingRegistry) push(version string, flags ...string) string {
	r.Write("module/values.cue", `package main
values: setting: "`+version+`"`)
	var pushed struct{ Digest string }
	r.Berth(append([]string{"mod", "push", "module", r.url, "-v", version, "-o", "json"}, flags...)...).Exits(0).Decode(&pushed)
	return pushed.Digest
}

func (r *signingRegistry) writeBundle(versions ...string) {
	lines := []string{`bundle: {apiVersion: "v1alpha1", name: "all"}`}
	for _, version := range versions {
		lines = append(lines, `bundle: instances: "v`+version[:1]+`": {namespace: "$NS", module: {url: "`+r.url+`", version: "`+version+`"}}`)
	}
	r.Write("bundle.cue", strings.Join(lines, "\n"))
}

func TestCosignAdmitsOnlyAModuleWithTheRightSignature(t *testing.T) {
	r := newSigningRegistry(t)
	signed := r.push("1.0.0", "--sign", "cosign", "--cosign-key", "team.key")
	r.push("2.0.0", "--sign", "cosign", "--cosign-key", "other.key")
	unsigned := r.push("3.0.0")
	run := func(args ...string) rig.Result { t.Helper(); return r.Berth(slices.Concat(args, verifyTeam)...) }

	// A module in the cache is not thereby verified.
	r.Berth("build", "app", r.url, "-d", unsigned).Exits(0)
	r.Requests()
	const refused = `signature is not verified for sha256:\w+: cosign says: `
	for _, version := range []string{"2.0.0", "3.0.0"} {
		r.writeBundle("1.0.0", version)
		run("apply", "app", r.url, "-v", version).Exits(1).Says(refused).NeverSays("registry-password")
		run("bundle", "apply", "-f", "bundle.cue").Exits(1).Says(`instance v` + version[:1] + `: .*` + refused)
	}
	for _, args := range [][]string{
		{"apply", "app", r.url, "-d", unsigned}, {"diff", "app", r.url}, {"build", "app", r.url},
		{"bundle", "diff", "-f", "bundle.cue"}, {"bundle", "build", "-f", "bundle.cue"},
		{"mod", "pull", r.url, "-o", "copy"}, {"mod", "show", "config", r.url},
	} {
		run(args...).Exits(1).Says(refused + `.*no signatures found`)
	}
	r.Berth("build", "app", r.url, "-d", signed, "--verify", "cosign", "--certificate-identity", "team@example.com", "--certificate-oidc-issuer-regexp", ".*").
		Exits(1).Says(refused).NeverSays(`unknown flag|is required`)
	if _, err := os.Stat(filepath.Join(r.Dir, "copy")); err == nil {
		t.Error("a module that is not verified was unpacked")
	}
	if writes := r.Requests().Writes(); len(writes) > 0 {
		t.Errorf("wrote:\n%s", writes)
	}

	r.writeBundle("1.0.0")
	run("bundle", "apply", "-f", "bundle.cue").Exits(0)
	run("apply", "app", r.url, "-d", signed).Exits(0)
	expectData(t, r.Env, "configmap/v1", "setting", "1.0.0")
	expectData(t, r.Env, "configmap/app", "setting", "1.0.0")
	run("mod", "pull", r.url, "-v", "1.0.0", "-o", "copy").Exits(0).Says(signed)
	r.Berth("mod", "list", r.url).Exits(0).NeverSays(`^sha256-`)

	r.Vars = append(r.Vars, "PATH="+t.TempDir())
	run("build", "app", r.url, "-d", signed).Exits(1).Says(`cosign is not on PATH`)
}

func TestCosignChecksTheDigestThatIsUsedWhenATagMoves(t *testing.T) {
	r := newSigningRegistry(t)
	r.push("1.0.0", "--sign", "cosign", "--cosign-key", "team.key")
	r.push("2.0.0")
	// The tag stable is at one version when it is first read, and at the other from then on.
	moveTag := func(first, then string) {
		var read atomic.Bool
		redirect := func(path string) string {
			if manifests, ok := strings.CutSuffix(path, "/stable"); ok && read.Swap(true) {
				return manifests + "/" + then
			} else if ok {
				return manifests + "/" + first
			}
			return path
		}
		r.redirect.Store(&redirect)
	}
	apply := slices.Concat([]string{"apply", "app", r.url, "-v", "stable"}, verifyTeam)

	moveTag("2.0.0", "1.0.0")
	r.Berth(apply...).Exits(1).Says(`signature is not verified`)
	if r.Exists("configmap/app") {
		t.Fatal("the unsigned module was deployed")
	}
	moveTag("1.0.0", "2.0.0")
	r.Berth(apply...).Exits(0)
	expectData(t, r.Env, "configmap/app", "setting", "1.0.0")
}

func TestCosignFailureLeavesLatestAndThePushCanBeRepeated(t *testing.T) {
	r := newSigningRegistry(t)
	first := r.push("1.0.0")
	push := []string{"mod", "push", "module", r.url, "-v", "2.0.0", "--sign", "cosign", "--cosign-key"}
	r.Berth(append(push, "missing.key")...).Exits(1).Says(`version 2.0.0 is published but not signed: cosign says: .*missing.key`)
	r.Berth("mod", "list", r.url).Exits(0).Says(`^latest +` + first)
	r.Berth(append(push, "team.key")...).Exits(0).Says(`^pushed and signed `)
	r.Berth(append([]string{"mod", "pull", r.url, "-o", "copy"}, verifyTeam...)...).Exits(0).Says(`version "2.0.0"`)

	r.Vars = append(r.Vars, "PATH="+t.TempDir())
	r.Berth("mod", "push", "module", r.url, "-v", "3.0.0", "--sign", "cosign", "--cosign-key", "team.key").Exits(1).Says(`cosign is not on PATH`)
	r.Berth("mod", "list", r.url).Exits(0).NeverSays(`3\.0\.0`)
}

func TestCosignAdmitsOnlyAChartWithTheRightSignature(t *testing.T) {
	r := newSigningRegistry(t)
	repository := strings.TrimPrefix(r.url, "oci://")
	user, password, _ := strings.Cut(registryCreds, ":")
	login := crane.WithAuth(&authn.Basic{Username: user, Password: password})
	signed := pushChart(t, repository, "1.0.0", login)
	pushChart(t, repository, "2.0.0", login)
	runProgram(t, r.Env, "", "cosign", "sign", "--yes", "--key", "team.key", "--registry-username", user, "--registry-password", password, repository+"@"+signed)

	// A chart in the cache is not thereby verified.
	r.Berth("build", "app", r.url).Exits(0).Says("version: 2.0.0")
	r.Berth(slices.Concat([]string{"apply", "app", r.url}, verifyTeam)...).Exits(1).Says("signature is not verified")
	r.Berth(slices.Concat([]string{"apply", "app", r.url, "-v", "^1"}, verifyTeam)...).Exits(0)
	wantChartField(t, r.Env, "configmap/app", ".data.version", "1.0.0")
}
