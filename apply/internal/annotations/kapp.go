package annotations

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/object"
)

// ChangeRule orders an object against one of kapp's change groups.
type ChangeRule struct {
	Group string
	// Follows is true if the object comes after the group, and false if before.
	Follows bool
	// UntilReady is false if the earlier objects need only exist.
	UntilReady bool
}

func readChangeGroup(p *parser, _, value string) error {
	p.ChangeGroups = append(p.ChangeGroups, strings.TrimSpace(value))
	return nil
}

func readChangeRule(p *parser, _, value string) error {
	words := strings.Fields(value)
	if len(words) != 4 {
		return fmt.Errorf("%q is not a rule such as \"upsert after upserting GROUP\"", value)
	}
	rule := ChangeRule{Group: words[3]}
	switch strings.Join(words[:3], " ") {
	case "upsert after upserting":
		rule.Follows, rule.UntilReady = true, true
	case "upsert before upserting":
		rule.UntilReady = true
	// Objects are deleted in the reverse of the order in which they are written.
	case "delete before deleting":
		rule.Follows = true
	case "delete after deleting":
	case "upsert before deleting", "delete after upserting":
		return nil
	default:
		return errors.New("berth cannot honour this rule: it prunes after all writes, or with --prune-first before all")
	}
	p.ChangeRules = append(p.ChangeRules, rule)
	return nil
}

// isKappConfig reports whether a document holds kapp's settings and is no object.
func isKappConfig(obj *unstructured.Unstructured) bool {
	return obj.GetKind() == "Config" && obj.GroupVersionKind().Group == "kapp.k14s.io"
}

func checkKappConfig(config *unstructured.Unstructured, origin object.Origin) error {
	harmless := []string{"apiVersion", "kind", "metadata", "minimumRequiredVersion", "diffMaskRules", "preflightRules", "diffAgainstLastAppliedFieldExclusionRules"}
	settings := slices.DeleteFunc(slices.Sorted(maps.Keys(config.Object)), func(key string) bool { return slices.Contains(harmless, key) })
	if len(settings) == 0 {
		return nil
	}
	return &object.InputError{Origin: origin, Err: fmt.Errorf(
		"berth cannot honour kapp's %s; remove the Config, and use berth.dev/ignore for rebase rules and --health-rules for wait rules", strings.Join(settings, ", "))}
}

// checkKappConfigMap checks the Config that kapp would read from a ConfigMap.
func checkKappConfigMap(obj object.Object) error {
	if _, labelled := (fieldset.Path{"metadata", "labels", "kapp.k14s.io/config"}).Get(obj.Object); !labelled || obj.GetKind() != kinds.ConfigMap.Kind {
		return nil
	}
	var config unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(fieldset.Text(obj.Unstructured, "data", "config.yml")), &config.Object); err != nil {
		return obj.Errorf("config.yml holds no Config of kapp: %w", err)
	}
	return checkKappConfig(&config, obj.OriginOf("data", "config.yml"))
}
