// Package annotations reads what an object's annotations ask of berth, its own
// and those of other tools. To add one, add a row to the table in this file.
package annotations

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/object"
)

// The annotations that berth also sets itself.
const (
	CreateOnly = "berth.dev/create-only"
	Ignore     = "berth.dev/ignore"
)

// Policy is what an object's annotations ask of berth.
type Policy struct {
	NoWait     bool
	CreateOnly bool
	// Recreate allows deleting the object to change an immutable field, and
	// Replace does so on any change.
	Recreate, Replace bool
	// Skip leaves the object alone: it is neither applied nor pruned.
	Skip bool
	// KeepOnPrune and KeepOnDelete quote the annotation that says so.
	KeepOnPrune, KeepOnDelete string
	// Unprotected lifts the protection of a Namespace, CRD, PVC or PV.
	Unprotected bool

	Restart      RestartPolicy
	Wave         int
	Timeout      time.Duration
	Ignored      []fieldset.Path
	DependsOn    []object.Ref
	ChangeGroups []string
	ChangeRules  []ChangeRule
	Hook         Hook
}

// RestartPolicy says when a changed ConfigMap or Secret rolls a workload's pods.
type RestartPolicy int

// The policies. By default pods are rolled if they would never see the change.
const (
	RestartIfNeeded RestartPolicy = iota
	RestartAlways
	RestartNever
)

// parser builds a policy. Which tool's hook counts is known only at the end.
type parser struct {
	Policy

	helm, argo Hook
	hasWave    bool
}

// reader puts the meaning of one annotation into a policy.
type reader func(p *parser, key, value string) error

var table = map[string]reader{
	"berth.dev/wait":    oneOf{"disabled": noWait, "enabled": nil}.strictly,
	"berth.dev/prune":   oneOf{"disabled": keep, "enabled": unprotected}.strictly,
	"berth.dev/force":   oneOf{"enabled": recreate, "disabled": nil}.strictly,
	CreateOnly:          oneOf{"enabled": createOnly, "disabled": nil}.strictly,
	"berth.dev/restart": oneOf{"enabled": restartAlways, "disabled": restartNever}.strictly,
	"berth.dev/wave":    readWave,
	"berth.dev/timeout": readTimeout,
	Ignore:              readIgnored,

	"config.kubernetes.io/depends-on":         readDependsOn,
	"config.kubernetes.io/local-config":       readLocalConfig,
	"cli-utils.sigs.k8s.io/on-remove":         oneOf{"keep": keep}.leniently,
	"client.lifecycle.config.k8s.io/deletion": oneOf{"detach": keep}.leniently,

	"action.timoni.sh/wait":    oneOf{"disabled": noWait}.leniently,
	"action.timoni.sh/prune":   oneOf{"disabled": keep}.leniently,
	"action.timoni.sh/force":   oneOf{"enabled": recreate}.leniently,
	"action.timoni.sh/one-off": oneOf{"enabled": createOnly}.leniently,

	"helm.sh/resource-policy":    oneOf{"keep": keep}.leniently,
	"helm.sh/hook":               readHelmHook,
	"helm.sh/hook-weight":        readHookWeight,
	"helm.sh/hook-delete-policy": oneOf{"before-hook-creation": deleteBefore, "hook-succeeded": deleteOnSuccess, "hook-failed": deleteOnFailure}.leniently,

	"kapp.k14s.io/disable-wait":    oneOf{"": noWait, "true": noWait}.leniently,
	"kapp.k14s.io/delete-strategy": oneOf{"orphan": keep}.leniently,
	"kapp.k14s.io/update-strategy": oneOf{"": nil, "fallback-on-replace": recreate, "always-replace": replace, "skip": createOnly}.strictly,
	"kapp.k14s.io/noop":            oneOf{"": skip}.strictly,
	"kapp.k14s.io/exists":          unsupported,
	"kapp.k14s.io/versioned":       unsupported,
	"kapp.k14s.io/change-group":    readChangeGroup,
	"kapp.k14s.io/change-rule":     readChangeRule,

	"argocd.argoproj.io/sync-wave":          readSyncWave,
	"argocd.argoproj.io/hook":               readArgoHook,
	"argocd.argoproj.io/hook-delete-policy": oneOf{"beforehookcreation": deleteBefore, "hooksucceeded": deleteOnSuccess, "hookfailed": deleteOnFailure}.leniently,
	"argocd.argoproj.io/sync-options": oneOf{
		"prune=false": keepOnPrune, "prune=confirm": keepOnPrune, "delete=false": keepOnDelete, "delete=confirm": keepOnDelete, "force=true": recreate,
	}.leniently,

	"kustomize.toolkit.fluxcd.io/prune":     oneOf{"disabled": keep}.leniently,
	"kustomize.toolkit.fluxcd.io/force":     oneOf{"enabled": recreate}.leniently,
	"kustomize.toolkit.fluxcd.io/ssa":       oneOf{"ifnotpresent": createOnly, "ignore": skip}.leniently,
	"kustomize.toolkit.fluxcd.io/reconcile": oneOf{"disabled": skip}.leniently,
}

// Parse reads an object's annotations, and its labels, since timoni and Flux take
// either. What it could read is returned even with an error.
func Parse(obj object.Object) (Policy, error) { return parse(obj, nil) }

// ParseRendered is [Parse] for an object of a chart that berth has rendered. What
// one of Helm's hooks says to Argo CD is meant for when Argo CD renders it.
func ParseRendered(obj object.Object) (Policy, error) {
	if fieldset.Text(obj.Unstructured, "metadata", "annotations", "helm.sh/hook") == "" {
		return Parse(obj)
	}
	return parse(obj, []string{"argocd.argoproj.io/hook", "argocd.argoproj.io/hook-delete-policy", "argocd.argoproj.io/sync-wave"})
}

func parse(obj object.Object, ignored []string) (Policy, error) {
	if isKappConfig(obj.Unstructured) {
		return Policy{Skip: true}, checkKappConfig(obj.Unstructured, obj.Origin)
	}
	var p parser
	errs := []error{checkKappConfigMap(obj)}
	for _, section := range []string{"labels", "annotations"} {
		field, _ := fieldset.Path{"metadata", section}.Get(obj.Object)
		marks, _ := field.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(marks)) {
			if slices.Contains(ignored, key) {
				continue
			}
			value, _ := marks[key].(string)
			if err := p.read(key, value); err != nil {
				at := obj
				at.Origin = obj.OriginOf("metadata", section, key)
				errs = append(errs, at.Errorf("%s: %w", key, err))
			}
		}
	}
	p.chooseHook()
	return p.Policy, errors.Join(errs...)
}

// Of reads a live object, on which an invalid annotation is no reason to stop.
func Of(live *unstructured.Unstructured) Policy {
	p, _ := Parse(object.Object{Unstructured: live})
	return p
}

func (p *parser) read(key, value string) error {
	if known := table[key]; known != nil {
		return known(p, key, value)
	}
	// kapp repeats an annotation by adding a suffix to its key.
	for _, repeated := range []string{"kapp.k14s.io/change-group", "kapp.k14s.io/change-rule"} {
		if strings.HasPrefix(key, repeated+".") {
			return table[repeated](p, key, value)
		}
	}
	if strings.HasPrefix(key, "berth.dev/") && key != ownership.InstanceLabel && key != ownership.NamespaceLabel {
		return fmt.Errorf("berth has no such annotation%s", nearest.Hint(key, slices.Collect(maps.Keys(table))))
	}
	return nil
}
