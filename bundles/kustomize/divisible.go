package kustomize

import (
	"errors"
	"reflect"
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"
)

// errIndivisible says that a kustomization is to be built whole.
var errIndivisible = errors.New("the kustomization cannot be built in batches")

// parseDivisible returns a kustomization if it only does to each object what it
// would do to that object alone, and names it only by prefix, suffix and
// namespace. The fields that do are listed, so that a new one is declined.
func parseDivisible(text []byte) (*types.Kustomization, error) {
	var k types.Kustomization
	if err := k.Unmarshal(text); err != nil {
		return nil, err
	}
	k.FixKustomization()
	if err := k.CheckEmpty(); err != nil {
		return nil, err
	}
	//nolint:staticcheck // It is deprecated, and still in wide use.
	if k.CommonLabels != nil {
		// It means the same, and spares the user a warning for every batch.
		k.Labels, k.CommonLabels = append(k.Labels, types.Label{Pairs: k.CommonLabels, IncludeSelectors: true}), nil
	}
	known := types.Kustomization{
		TypeMeta: k.TypeMeta, MetaData: k.MetaData, Resources: k.Resources,
		Namespace: k.Namespace, NamePrefix: k.NamePrefix, NameSuffix: k.NameSuffix,
		Labels: k.Labels, CommonAnnotations: k.CommonAnnotations, Images: k.Images, Replicas: k.Replicas, Patches: k.Patches,
		ConfigMapGenerator: k.ConfigMapGenerator, SecretGenerator: k.SecretGenerator, GeneratorOptions: k.GeneratorOptions,
	}
	if !reflect.DeepEqual(k, known) ||
		slices.ContainsFunc(k.Labels, func(label types.Label) bool { return label.FieldSpecs != nil }) ||
		slices.ContainsFunc(k.Patches, func(patch types.Patch) bool { return patch.Options != nil }) {
		return nil, errIndivisible
	}
	return &k, nil
}

// identityPointer matches the JSON pointers to what identifies an object.
var identityPointer = regexp.MustCompile(`^[^/]*(/(apiVersion|kind|metadata(/name|/namespace)?))?/?$`)

// renames reports whether patch is a JSON patch that may change an object's
// identity. A strategic merge patch needs options for that.
func renames(patch []byte) bool {
	var operations []struct{ Path, From string }
	if yaml.Unmarshal(patch, &operations) != nil {
		return false
	}
	for _, operation := range operations {
		if identityPointer.MatchString(operation.Path) || operation.From != "" && identityPointer.MatchString(operation.From) {
			return true
		}
	}
	return false
}
