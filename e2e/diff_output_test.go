package e2e

import (
	"strings"
	"testing"

	"berth.dev/berth/e2e/apps"
)

func TestDiffNamesEverySortOfChange(t *testing.T) {
	e := setup(t)
	const frozen = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: frozen}, immutable: true, data: {a: %s}}\n"
	named := func(name string) string { return "---\n" + strings.Replace(plainSettings, "settings", name, 1) }
	e.Write("v1.yaml", apps.Set{Count: 1}.YAML()+strings.Replace(frozen, "%s", "one", 1)+named("old"))
	changed := strings.Replace(apps.Set{Count: 1, FirstImage: "registry.example/app:2"}.YAML(), "token-of-", "rotated-for-", 1)
	e.Write("v2.yaml", changed+strings.Replace(frozen, "%s", "two", 1)+named("new")+named("stray"))
	e.Berth("apply", "shop", "-f", "v1.yaml").Exits(0).Says(`^slowest +\w+/`)
	e.Berth("diff", "shop", "-f", "v1.yaml", "--exit-code").Exits(0).Says(`no changes`).NeverSays(`^#`)

	e.Apply("someone", named("stray"))
	e.Patch("kubectl-edit", "configmap/app-0", `data: {LOG_LEVEL: debug}`)
	e.Requests()
	diff := []string{"diff", "shop", "-f", "v2.yaml", "--force", "--overwrite-ownership"}
	secrets := []string{`token-of-`, `rotated-for-`, `dG9rZW4tb2Yt`, `cm90YXRlZC1mb3It`}
	e.Berth(diff...).Exits(0).Says(
		`^# ConfigMap/new to create\n@@.*\n\+apiVersion`,
		`^# Deployment/app-0 to configure \(restarts pods\)$`, `^- +image: registry.example/app:1\n\+ +image: registry.example/app:2$`,
		`^# ConfigMap/app-0 to configure \(drift: changed by kubectl-edit\)$`, `^-  LOG_LEVEL: debug\n\+  LOG_LEVEL: info$`,
		`^# Secret/app-0 to configure$`, `^\+  API_TOKEN: .*\*\*\* \(after\)`,
		`^# ConfigMap/frozen to recreate$`, `^-  a: one\n\+  a: two$`,
		`ConfigMap/stray to adopt|^to adopt +ConfigMap/stray`,
		`^# ConfigMap/old to prune\n@@.*\n-apiVersion`,
		`^shop: 1 to create, 3 to configure, 1 to recreate, 1 to adopt, 1 to prune, 2 unchanged$`,
	).NeverSays(secrets...).NeverSays(`managedFields|resourceVersion|berth.dev/|^[-+].*terminationMessage`, "\x1b")

	e.Berth(append(diff, "--exit-code", "-o", "markdown")...).Exits(5).
		Says("^<details><summary>Deployment/app-0 to configure \\(restarts pods\\)</summary>\n\n```diff\n@@").NeverSays(secrets...)
	e.Berth(append([]string{"apply", "--diff"}, diff[1:]...)...).Exits(0).Says(`^# ConfigMap/old to prune`)

	terminal := e.Terminal(100, 24, diff...)
	if terminal.Wait(); !strings.Contains(terminal.Written(), "\x1b[32m+  LOG_LEVEL: info") {
		t.Errorf("no colour in a terminal:\n%q", terminal.Written())
	}
	if writes := e.Requests().Writes(); len(writes) > 0 {
		t.Errorf("a diff wrote:\n%s", writes)
	}
}
