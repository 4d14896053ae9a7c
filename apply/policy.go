package apply

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/object"
)

// policy is what an object's annotations ask of berth.
type policy struct {
	noWait     bool
	recreate   bool
	createOnly bool
	// replace recreates the object on any change.
	replace bool
	// skip leaves the object alone: it is neither applied nor pruned.
	skip bool
	// keepOnPrune and keepOnDelete name the annotation that says so.
	keepOnPrune, keepOnDelete string
	// expendable lifts the protection of the object's kind.
	expendable bool

	wave      int
	timeout   time.Duration
	ignored   []fieldset.Path
	dependsOn []object.Ref
	groups    []string
	rules     []changeRule
	// hook is the one of helmHook and argoHook that counts.
	hook, helmHook, argoHook hook
}

// reading puts the meaning of one annotation into a policy.
type reading func(p *policy, key, value string) error

// readings is the one table of annotations, berth's own and other tools'.
var readings = map[string]reading{
	"berth.dev/wait":        oneOf{"disabled": noWait, "enabled": nil}.strictly,
	"berth.dev/prune":       oneOf{"disabled": keep, "enabled": expendable}.strictly,
	"berth.dev/force":       oneOf{"enabled": recreate, "disabled": nil}.strictly,
	"berth.dev/create-only": oneOf{"enabled": createOnly, "disabled": nil}.strictly,
	"berth.dev/wave":        readWave,
	"berth.dev/timeout":     readTimeout,
	"berth.dev/ignore":      readIgnored,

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
	"helm.sh/hook-delete-policy": helmDeletions.leniently,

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
	"argocd.argoproj.io/hook-delete-policy": argoDeletions.leniently,
	"argocd.argoproj.io/sync-options": oneOf{
		"prune=false": keepOnPrune, "prune=confirm": keepOnPrune, "delete=false": keepOnDelete, "delete=confirm": keepOnDelete, "force=true": recreate,
	}.leniently,

	"kustomize.toolkit.fluxcd.io/prune":     oneOf{"disabled": keep}.leniently,
	"kustomize.toolkit.fluxcd.io/force":     oneOf{"enabled": recreate}.leniently,
	"kustomize.toolkit.fluxcd.io/ssa":       oneOf{"ifnotpresent": createOnly, "ignore": skip}.leniently,
	"kustomize.toolkit.fluxcd.io/reconcile": oneOf{"disabled": skip}.leniently,
}

// policyOf reads an object's annotations, and its labels, since timoni and Flux
// take either. What it could read is returned even with an error.
func policyOf(obj object.Object) (policy, error) {
	var (
		p    policy
		errs []error
	)
	if isKappConfig(obj.Unstructured) {
		return policy{skip: true}, checkKappConfig(obj.Unstructured, obj.Origin)
	}
	errs = append(errs, checkKappConfigMap(obj))
	for _, section := range []string{"labels", "annotations"} {
		field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", section)
		marks, _ := field.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(marks)) {
			value, _ := marks[key].(string)
			if err := readMark(&p, key, value); err != nil {
				at := obj
				at.Origin = obj.OriginOf("metadata", section, key)
				errs = append(errs, refuse(at, "%s: %w", key, err))
			}
		}
	}
	p.chooseHook()
	return p, errors.Join(errs...)
}

// livePolicy reads a live object, on which a mistake is no reason to stop.
func livePolicy(live *unstructured.Unstructured) policy {
	p, _ := policyOf(object.Object{Unstructured: live})
	return p
}

func readMark(p *policy, key, value string) error {
	if read := readings[key]; read != nil {
		return read(p, key, value)
	}
	// kapp repeats an annotation by adding a suffix to its key.
	for _, repeated := range []string{"kapp.k14s.io/change-group", "kapp.k14s.io/change-rule"} {
		if strings.HasPrefix(key, repeated+".") {
			return readings[repeated](p, key, value)
		}
	}
	if strings.HasPrefix(key, "berth.dev/") && key != instanceLabel && key != namespaceLabel {
		return fmt.Errorf("berth has no such annotation%s", nearest.Hint(key, slices.Collect(maps.Keys(readings))))
	}
	return nil
}

// oneOf maps the words that an annotation may hold, in lower case, to their effects.
type oneOf map[string]func(p *policy, mark string)

func (o oneOf) leniently(p *policy, key, value string) error {
	for word := range strings.SplitSeq(value, ",") {
		if effect := o[strings.ToLower(strings.TrimSpace(word))]; effect != nil {
			effect(p, key+": "+word)
		}
	}
	return nil
}

func (o oneOf) strictly(p *policy, key, value string) error {
	for word := range strings.SplitSeq(value, ",") {
		if _, ok := o[strings.ToLower(strings.TrimSpace(word))]; !ok {
			return fmt.Errorf("berth cannot honour %q; it knows %q", word, slices.Sorted(maps.Keys(o)))
		}
	}
	return o.leniently(p, key, value)
}

func noWait(p *policy, _ string)          { p.noWait = true }
func recreate(p *policy, _ string)        { p.recreate = true }
func replace(p *policy, _ string)         { p.replace, p.recreate = true, true }
func createOnly(p *policy, _ string)      { p.createOnly = true }
func skip(p *policy, _ string)            { p.skip = true }
func expendable(p *policy, _ string)      { p.expendable = true }
func keep(p *policy, mark string)         { p.keepOnPrune, p.keepOnDelete = mark, mark }
func keepOnPrune(p *policy, mark string)  { p.keepOnPrune = mark }
func keepOnDelete(p *policy, mark string) { p.keepOnDelete = mark }

func unsupported(*policy, string, string) error {
	return errors.New("berth cannot honour this annotation, and ignoring it would change what is deployed; remove it")
}

func readLocalConfig(p *policy, _, value string) error {
	p.skip = p.skip || value != "false"
	return nil
}

func readWave(p *policy, _, value string) (err error) {
	p.wave, err = parseInteger(value)
	return err
}

// readSyncWave passes over a value that is no integer, as Argo CD does.
func readSyncWave(p *policy, _, value string) error {
	if wave, err := parseInteger(value); err == nil {
		p.wave, p.argoHook.weighed = wave, true
	}
	return nil
}

func parseInteger(value string) (int, error) {
	number, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil {
		return 0, fmt.Errorf("%q is not an integer", value)
	}
	return number, nil
}

func readTimeout(p *policy, _, value string) (err error) {
	if p.timeout, err = time.ParseDuration(value); err != nil || p.timeout <= 0 {
		return fmt.Errorf("%q is not a duration such as 90s or 10m", value)
	}
	return nil
}

func readIgnored(p *policy, _, value string) error {
	for _, pointer := range strings.FieldsFunc(value, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		path, err := fieldset.ParsePointer(pointer)
		if err != nil {
			return err
		}
		if path[0] == "stringData" {
			// A Secret's stringData is sent as data.
			path[0] = "data"
		}
		p.ignored = append(p.ignored, path)
	}
	return nil
}

// readDependsOn reads kpt's list of references, in which the core group is empty.
func readDependsOn(p *policy, _, value string) error {
	for reference := range strings.SplitSeq(value, ",") {
		switch parts := strings.Split(strings.TrimSpace(reference), "/"); {
		case len(parts) == 3:
			p.dependsOn = append(p.dependsOn, object.Ref{Group: parts[0], Kind: parts[1], Name: parts[2]})
		case len(parts) == 5 && parts[1] == "namespaces":
			p.dependsOn = append(p.dependsOn, object.Ref{Group: parts[0], Namespace: parts[2], Kind: parts[3], Name: parts[4]})
		default:
			return fmt.Errorf("%q names no object; write GROUP/KIND/NAME or GROUP/namespaces/NAMESPACE/KIND/NAME", reference)
		}
	}
	return nil
}
