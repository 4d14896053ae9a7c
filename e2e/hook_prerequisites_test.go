package e2e

import (
	"slices"
	"strings"
	"testing"
)

func TestCRDAndNamespaceMoveUpToWhatNeedsThem(t *testing.T) {
	t.Parallel()
	// Each returns the prerequisite and the object "early", which needs it, with these annotations.
	prerequisites := map[string]func(own, early string) string{
		"CRD": func(own, early string) string {
			return strings.Replace(hullDefinition("a", "v1"), "metadata: {", "metadata: {annotations: {"+own+"}, ", 1) +
				hull("a", "name: early, annotations: {"+early+"}")
		},
		"Namespace": func(own, early string) string {
			return "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-x, annotations: {" + own + "}}}\n" +
				"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: early, namespace: $NS-x, annotations: {" + early + "}}}\n"
		},
	}
	for kind, prerequisite := range prerequisites {
		for name, tt := range map[string]struct {
			own, early string
			upgrade    bool
		}{
			"pre-install":  {early: "helm.sh/hook: pre-install"},
			"pre-upgrade":  {early: "helm.sh/hook: pre-upgrade", upgrade: true},
			"PreSync":      {early: "argocd.argoproj.io/hook: PreSync"},
			"early wave":   {early: `berth.dev/wave: "-1"`},
			"its own wave": {own: `argocd.argoproj.io/sync-wave: "5"`, early: `argocd.argoproj.io/sync-wave: "-1"`},
		} {
			t.Run(kind+" "+name, func(t *testing.T) {
				e := setup(t)
				if tt.upgrade {
					applyShop(e, settingsAt(1)).Exits(0)
				}
				input := settingsAt(2) + prerequisite(tt.own, tt.early)
				e.Pipe(input, "diff", "shop", "-f", "-").Exits(0)
				applyShop(e, input, "--timeout=30s").Exits(0)
				// Only the prerequisite has moved: the rest of its wave still comes after.
				applied := appliedNames(e)
				if early := slices.Index(applied, "early"); early < 0 || slices.Index(applied, "settings") < early {
					t.Errorf("applied %v, want early before settings", applied)
				}
				applyShop(e, input).Exits(0)
				expectNoWrite(t, e)
			})
		}
	}
}

func TestCRDAndNamespaceThatNothingEarlyNeedsKeepTheirPlace(t *testing.T) {
	e := setup(t)
	input := hookJob("check", "fail", "helm.sh/hook: pre-install") + hullDefinition("a", "v1") + hull("a", "name: late") +
		"---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-x}}\n"
	applyShop(e, input).Exits(3)
	expectApplied(t, e, "check")
}
