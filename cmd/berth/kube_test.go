package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestFlagsApplyToThePodsCredentials(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, []byte("the-pods"), 0o600); err != nil {
		t.Fatal(err)
	}
	pod := func() (*rest.Config, error) {
		return &rest.Config{Host: "https://pod.invalid", BearerTokenFile: file, TLSClientConfig: rest.TLSClientConfig{CAFile: file}}, nil
	}
	for flags, holds := range map[string]func(*rest.Config) bool{
		"-n shop": func(c *rest.Config) bool {
			return c.Host == "https://pod.invalid" && c.BearerTokenFile == file && c.CAFile == file
		},
		"--as viewer --as-uid 7 --as-group team": func(c *rest.Config) bool {
			return c.BearerTokenFile == file && c.Impersonate.UserName == "viewer" && c.Impersonate.UID == "7" && slices.Equal(c.Impersonate.Groups, []string{"team"})
		},
		"--token other":                    func(c *rest.Config) bool { return c.BearerToken == "other" && c.BearerTokenFile == "" },
		"--tls-server-name api":            func(c *rest.Config) bool { return c.ServerName == "api" },
		"--proxy-url http://proxy.invalid": func(c *rest.Config) bool { return c.Proxy != nil },
		"--server https://other.invalid":   func(c *rest.Config) bool { return c.BearerToken == "" && c.BearerTokenFile == "" },
	} {
		a := &app{}
		if err := newRootCommand(a).ParseFlags(strings.Fields(flags)); err != nil {
			t.Fatal(err)
		}
		if config, err := a.kube.restConfig(*clientcmdapi.NewConfig(), "", pod); err != nil || !holds(config) {
			t.Errorf("%s: got %v, %v", flags, config, err)
		}
	}
}
