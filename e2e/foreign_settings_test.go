package e2e

import (
	"fmt"
	"testing"
)

func TestArgoCDsConfirmOptionsKeepAnObject(t *testing.T) {
	const options = "argocd.argoproj.io/sync-options: "
	input := markedConfigMap("on-prune", "1", options+"Prune=confirm") + markedConfigMap("on-delete", "1", options+"Delete=confirm") +
		markedConfigMap("on-both", "1", options+`"ServerSideApply=true, Prune=confirm,Delete=confirm"`) + markedConfigMap("on-neither", "1", options+"PruneLast=true")
	for command, marked := range map[removalCommand]string{byPrune: "ConfigMap/on-prune", byDelete: "ConfigMap/on-delete"} {
		t.Run(command.name, func(t *testing.T) {
			e := setup(t)
			command.deploy(e, input)
			expectSet(t, "to keep", command.remove(e, "--dry-run", "-o", "json").Exits(0).Report().WithAction("kept"), marked, "ConfigMap/on-both")
			result := command.remove(e, "-o", "json").Exits(0)
			expectReported(t, result, marked, "kept", "=confirm")
			expectUndeleted(t, e, marked, "configmap/on-both")
			expectDeleted(t, e, "configmap/on-neither")
		})
	}
}

func kappConfigMap(labels, settings string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: kapp-config, labels: {%s}}, data: {config.yml: %q}}\n",
		labels, "apiVersion: kapp.k14s.io/v1alpha1\nkind: Config\n"+settings+"\n")
}

const (
	kappConfigLabel = `kapp.k14s.io/config: ""`
	kappRebaseRules = "rebaseRules: [{path: [data], type: copy, sources: [existing, new], resourceMatchers: [{allMatcher: {}}]}]"
)

func TestKappRulesInAConfigMapAreRefusedLikeAPlainConfig(t *testing.T) {
	e := setup(t)
	e.Write("app.yaml", remainder+kappConfigMap(kappConfigLabel, kappRebaseRules))
	for _, command := range []string{"apply", "diff"} {
		e.Requests()
		e.Berth(command, "shop", "-f", "app.yaml").Exits(1).Says(`app.yaml:4`, "rebaseRules", "berth.dev/ignore")
		expectNoWrite(t, e)
	}
}

func TestConfigMapWithoutKappRulesIsApplied(t *testing.T) {
	for name, input := range map[string]string{
		"harmless settings": kappConfigMap(kappConfigLabel, "minimumRequiredVersion: 0.23.0"),
		"no label":          kappConfigMap("", kappRebaseRules),
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			applyShop(e, input).Exits(0)
			expectUndeleted(t, e, "configmap/kapp-config")
		})
	}
}
