//go:build peers

package e2e

import (
	"os"
	"os/exec"
	"testing"

	"berth.dev/berth/e2e/rig"
)

// peer runs another deploy tool, which must be on PATH, as the test's user.
func peer(t *testing.T, e *rig.Env, name string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = e.Dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "KUBECONFIG=" + e.Kubeconfig, "KUBECTL_APPLYSET=true"}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", name, err, output)
	}
}

func TestPeerTakeover(t *testing.T) {
	t.Parallel()
	const helmRecord = "secret/sh.helm.release.v1.shop.v1"
	for name, c := range map[string]struct {
		command       []string
		owner, record string
	}{
		"helm":                {[]string{"helm", "install", "shop", "./chart"}, "Helm release", helmRecord},
		"helm client-side":    {[]string{"helm", "install", "shop", "./chart", "--server-side=false"}, "Helm release", helmRecord},
		"kubectl":             {[]string{"kubectl", "apply", "-f", "chart/templates"}, "kubectl", ""},
		"kubectl server-side": {[]string{"kubectl", "apply", "--server-side", "-f", "chart/templates"}, "kubectl", ""},
		"kubectl applyset":    {[]string{"kubectl", "apply", "--prune", "--applyset", "shop", "-f", "chart/templates"}, "ApplySet", "secret/shop"},
		"kapp":                {[]string{"kapp", "deploy", "--yes", "-a", "shop", "-f", "chart/templates"}, "kapp app", "configmap/shop"},
		"timoni":              {[]string{"timoni", "apply", "shop", "./module"}, "timoni instance", "secret/timoni.shop"},
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			e.Write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
			e.Write("chart/templates/all.yaml", legacyApp+legacyExtra)
			legacyModule(t, e)
			peer(t, e, c.command[0], append(c.command[1:], "-n", e.Namespace)...)
			checkTakeover(t, e, c.owner, c.record)
		})
	}
}

func TestPeerTimoniIsSucceeded(t *testing.T) {
	e := setup(t)
	module := legacyModule(t, e)
	peer(t, e, "timoni", "apply", "shop", module, "-n", e.Namespace)
	checkSuccession(t, e, module)
}
