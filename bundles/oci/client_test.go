package oci

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const basicLogin = "Basic dXNlcjpwYTpzcw==" // user, pa:ss

func TestBadURLsNeverShowAPassword(t *testing.T) {
	for url, want := range map[string]string{
		"https://user:hunter2@example.com/shop": "oci://HOST/REPOSITORY",
		"oci://example.com":                     "oci://HOST/REPOSITORY",
		"oci://example.com/Shop":                "oci://HOST/REPOSITORY",
		"oci://user:hunter2@example.com/shop":   "cannot hold credentials",
		"oci://example.com/shop:1.0.0":          "on its own",
		// A short name must not turn into a repository on Docker Hub.
		"oci://team/shop": "names no registry",
	} {
		_, err := New(Options{}).repository(url)
		wantError(t, err, want)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestCreds(t *testing.T) {
	r := startRegistry(t)
	r.push(t, "1.0.0", moduleFiles(nil))
	for creds, header := range map[string]string{"user:pa:ss": basicLogin, "token": "Bearer token"} {
		r.requireAuthorization(header)
		_, err := r.pull(t, t.TempDir(), "", "")
		wantStatus(t, err, http.StatusUnauthorized)
		_, err = New(Options{CacheDir: t.TempDir(), Creds: creds}).Pull(t.Context(), r.url, "", "")
		must(t, err)
	}
}

// credentialHelper keeps one login in a file beside itself.
const credentialHelper = `#!/bin/sh
case $1 in
store) cat >"$0.json" ;;
erase) rm "$0.json" ;;
get) cat "$0.json" 2>/dev/null || { echo "credentials not found in native keychain"; exit 1; } ;;
esac
`

func TestLoginAndLogout(t *testing.T) {
	for config, wantInFile := range map[string]bool{`{}`: true, `{"credsStore": "test"}`: false} {
		t.Run(config, func(t *testing.T) {
			r, dir := startRegistry(t), writeFiles(t, map[string]string{"config.json": config, "docker-credential-test": credentialHelper})
			must(t, os.Chmod(filepath.Join(dir, "docker-credential-test"), 0o700))
			t.Setenv("DOCKER_CONFIG", dir)
			t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
			r.requireAuthorization(basicLogin)
			client := New(Options{})

			wantError(t, client.Login(t.Context(), r.host, "user", "wrong"), "refused the login")
			wantFiles(t, dir, map[string]string{"config.json": config, "docker-credential-test": credentialHelper})

			must(t, client.Login(t.Context(), r.host, "user", "pa:ss"))
			r.push(t, "1.0.0", moduleFiles(nil))
			saved, err := os.ReadFile(filepath.Join(dir, "config.json"))
			must(t, err)
			if strings.Contains(string(saved), strings.TrimPrefix(basicLogin, "Basic ")) != wantInFile {
				t.Errorf("got %s", saved)
			}

			must(t, client.Logout(r.host))
			must(t, client.Logout(r.host))
			_, err = r.pull(t, t.TempDir(), "", "")
			wantStatus(t, err, http.StatusUnauthorized)
		})
	}
}

func TestLogoutForgetsALoginStoredByURL(t *testing.T) {
	r := startRegistry(t)
	config := `{"auths": {"https://` + r.host + `/v1/": {"auth": "` + strings.TrimPrefix(basicLogin, "Basic ") + `"}}}`
	t.Setenv("DOCKER_CONFIG", writeFiles(t, map[string]string{"config.json": config}))
	r.requireAuthorization(basicLogin)
	r.push(t, "1.0.0", moduleFiles(nil))
	must(t, New(Options{}).Logout(r.host))
	_, err := r.pull(t, t.TempDir(), "", "")
	wantStatus(t, err, http.StatusUnauthorized)
}

func TestUnverifiedCertificateNeedsInsecure(t *testing.T) {
	r := serveRegistry(t, (*httptest.Server).StartTLS)
	request := PushRequest{Dir: writeFiles(t, moduleFiles(nil)), URL: r.url, Version: "1.0.0"}
	_, err := New(Options{}).Push(t.Context(), request)
	wantError(t, err, "certificate")
	_, err = New(Options{Insecure: true}).Push(t.Context(), request)
	must(t, err)
}
