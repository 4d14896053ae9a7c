package foreign

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

// TimoniSelector selects the Secrets of timoni's instances, and
// TimoniBundleLabel on one of them names its bundle.
const (
	TimoniSelector    = "app.kubernetes.io/component=instance,app.kubernetes.io/created-by=timoni"
	TimoniBundleLabel = "bundle.timoni.sh/name"
)

const timoniPrefix = "timoni."

// TimoniSecretName returns the name of an instance's Secret.
func TimoniSecretName(instance string) string { return timoniPrefix + instance }

// TimoniInstance is timoni's record of an instance. Source and Values are those
// of the last run that ended; timoni writes an install down before it begins.
type TimoniInstance struct {
	Record

	Bundle string
	Source object.Source
	// Values is CUE text, secrets included.
	Values string
	// Members include those of an upgrade that did not end.
	Members []Member
}

type timoniState struct {
	APIVersion string `json:"apiVersion"`
	Module     struct {
		Name       string `json:"name"`
		Repository string `json:"repository"`
		Version    string `json:"version"`
		Digest     string `json:"digest"`
	} `json:"module"`
	Values             string `json:"values"`
	LastTransitionTime string `json:"lastTransitionTime"`
	Inventory          struct {
		Entries []struct {
			ID      string `json:"id"`
			Version string `json:"v"`
		} `json:"entries"`
	} `json:"inventory"`

	members []Member
}

// ReadTimoni reads an instance's Secret.
func ReadTimoni(secret *unstructured.Unstructured) (*TimoniInstance, error) {
	name, ok := strings.CutPrefix(secret.GetName(), timoniPrefix)
	current, currentErr := readTimoniState(secret, "instance")
	pending, pendingErr := readTimoniState(secret, "pending")
	if err := errors.Join(currentErr, pendingErr); err != nil {
		return nil, unreadable(Timoni, secret, err)
	}
	if !ok || current == nil {
		return nil, unreadable(Timoni, secret, errors.New("it holds no instance"))
	}
	module := current.Module
	instance := &TimoniInstance{
		Record: Record{
			App:     App{Tool: Timoni, Name: name, Namespace: secret.GetNamespace()},
			Storage: []object.Ref{object.RefOf(secret)},
		},
		Bundle:  secret.GetLabels()[TimoniBundleLabel],
		Source:  object.Source{Kind: object.Module, Location: module.Repository, Module: module.Name, Version: module.Version},
		Values:  current.Values,
		Members: current.members,
	}
	if module.Digest != "unknown" {
		instance.Source.Digest = module.Digest
	}
	// A time is only shown, so a bad one is no reason to refuse the record.
	instance.Time, _ = time.Parse(time.RFC3339, current.LastTransitionTime)
	if pending != nil {
		instance.Members = slices.Concat(pending.members, current.members)
		instance.Unfinished = "upgrade"
	}
	if _, deleting := secret.GetAnnotations()["status.timoni.sh/deleting"]; deleting {
		instance.Unfinished = "delete"
	}
	instance.Members = distinct(instance.Members)
	return instance, nil
}

// readTimoniState returns nil if the key is absent.
func readTimoniState(secret *unstructured.Unstructured, key string) (*timoniState, error) {
	data, err := dataOf(secret, key)
	if err != nil || len(data) == 0 {
		return nil, err
	}
	var state timoniState
	if err := json.Unmarshal(data, &state); err != nil {
		return nil, fmt.Errorf("key %s: %w", key, err)
	}
	if state.APIVersion != "timoni.sh/v1alpha1" {
		return nil, fmt.Errorf("key %s has the unknown format %.60q", key, state.APIVersion)
	}
	for _, entry := range state.Inventory.Entries {
		ref, err := parseTimoniID(entry.ID)
		if err != nil {
			return nil, err
		}
		state.members = append(state.members, Member{Ref: ref, Version: entry.Version})
	}
	return &state, nil
}

// parseTimoniID reads "namespace_name_group_kind", where only the name can hold
// an underscore.
func parseTimoniID(id string) (object.Ref, error) {
	parts := strings.Split(id, "_")
	if last := len(parts) - 1; last >= 3 {
		ref := object.Ref{Namespace: parts[0], Name: strings.Join(parts[1:last-1], "_"), Group: parts[last-1], Kind: parts[last]}
		if ref.Group == "rbac.authorization.k8s.io" {
			ref.Name = strings.ReplaceAll(ref.Name, "__", ":")
		}
		if ref.Name != "" && ref.Kind != "" {
			return ref, nil
		}
	}
	return object.Ref{}, fmt.Errorf("the entry %.300q is not of the form namespace_name_group_kind", id)
}
