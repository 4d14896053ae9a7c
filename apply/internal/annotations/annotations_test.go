package annotations

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/object"
)

func policyFor(t *testing.T, metadata string) (Policy, error) {
	t.Helper()
	objs, err := manifest.Parse("in.yaml", []byte("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  "+metadata))
	if err != nil {
		t.Fatal(err)
	}
	return Parse(objs[0])
}

func TestAnnotationsOfAllToolsMeanTheSame(t *testing.T) {
	kept := func(mark string) Policy { return Policy{KeepOnPrune: mark, KeepOnDelete: mark} }
	for metadata, want := range map[string]Policy{
		`annotations: {berth.dev/wait: disabled}`:                                      {NoWait: true},
		`labels: {action.timoni.sh/wait: Disabled}`:                                    {NoWait: true},
		`annotations: {kapp.k14s.io/disable-wait: ""}`:                                 {NoWait: true},
		`annotations: {berth.dev/prune: enabled}`:                                      {Unprotected: true},
		`annotations: {helm.sh/resource-policy: keep}`:                                 kept("helm.sh/resource-policy: keep"),
		`annotations: {kapp.k14s.io/delete-strategy: orphan}`:                          kept("kapp.k14s.io/delete-strategy: orphan"),
		`labels: {kustomize.toolkit.fluxcd.io/prune: disabled}`:                        kept("kustomize.toolkit.fluxcd.io/prune: disabled"),
		`annotations: {argocd.argoproj.io/sync-options: "A=b,Prune=false"}`:            {KeepOnPrune: "argocd.argoproj.io/sync-options: Prune=false"},
		`annotations: {action.timoni.sh/one-off: enabled}`:                             {CreateOnly: true},
		`annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}`:                 {CreateOnly: true},
		`annotations: {kapp.k14s.io/update-strategy: always-replace}`:                  {Replace: true, Recreate: true},
		`annotations: {config.kubernetes.io/local-config: "false"}`:                    {},
		`annotations: {config.kubernetes.io/local-config: "yes"}`:                      {Skip: true},
		`annotations: {argocd.argoproj.io/sync-wave: "-2"}`:                            {Wave: -2},
		`annotations: {config.kubernetes.io/depends-on: "g/K/a, /namespaces/n/Pod/b"}`: {DependsOn: []object.Ref{{Group: "g", Kind: "K", Name: "a"}, {Kind: "Pod", Namespace: "n", Name: "b"}}},
		`annotations: {berth.dev/timeout: 90s}`:                                        {Timeout: 90 * time.Second},
		`annotations: {berth.dev/ignore: "/a/0, /b~1c"}`:                               {Ignored: []fieldset.Path{{"a", "0"}, {"b/c"}}},
		`annotations: {helm.sh/hook: "pre-install, post-upgrade, test"}`:               {Hook: Hook{Is: true, Helm: true, Before: Install, After: Upgrade, Commands: Test}},
		`annotations: {argocd.argoproj.io/hook: SyncFail}`:                             {Hook: Hook{Is: true}},
		`annotations: {kapp.k14s.io/change-rule.x: delete before deleting db}`:         {ChangeRules: []ChangeRule{{Group: "db", Follows: true}}},
	} {
		got, err := policyFor(t, metadata)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v; want %+v", metadata, got, err, want)
		}
	}
}

func TestAnnotationsThatCannotBeHonouredAreErrors(t *testing.T) {
	for annotation, want := range map[string]string{
		`berth.dev/prune: disable`:                            `cannot honour "disable"`,
		`berth.dev/waves: "1"`:                                `did you mean "berth.dev/wave"`,
		`berth.dev/wave: first`:                               "not an integer",
		`berth.dev/timeout: "5"`:                              "not a duration",
		`berth.dev/ignore: spec.replicas`:                     "not a JSON pointer",
		`kapp.k14s.io/exists: ""`:                             "cannot honour",
		`kapp.k14s.io/change-rule: upsert after deleting old`: "--prune-first",
		`config.kubernetes.io/depends-on: /ns/n/Pod/b`:        "names no object",
		`config.kubernetes.io/depends-on: db`:                 "GROUP/KIND/NAME",
	} {
		_, err := policyFor(t, "annotations:\n    "+annotation)
		if err == nil || !strings.HasPrefix(err.Error(), "in.yaml:6: ConfigMap/a: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want one at line 6 with %q", annotation, err, want)
		}
	}
}
