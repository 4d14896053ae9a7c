package kustomize

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/resid"
)

// inLegacyOrder sorts as kustomize does by default: by kind, and then by this
// text for namespace and name.
func inLegacyOrder(built map[resid.ResId]rendered) ([]rendered, error) {
	byKind := map[resid.Gvk]map[string]rendered{}
	for id, r := range built {
		if byKind[id.Gvk] == nil {
			byKind[id.Gvk] = map[string]rendered{}
		}
		byKind[id.Gvk][cmp.Or(id.Namespace, "~X")+"|"+id.Name] = r
	}
	kinds, err := sortKinds(slices.Collect(maps.Keys(byKind)))
	var sorted []rendered
	for _, kind := range kinds {
		for _, key := range slices.Sorted(maps.Keys(byKind[kind])) {
			sorted = append(sorted, byKind[kind][key])
		}
	}
	if err == nil && len(sorted) != len(built) {
		err = errIndivisible
	}
	return sorted, err
}

// sortKinds has kustomize build an empty object of each kind, because it does
// not export their order.
func sortKinds(kinds []resid.Gvk) ([]resid.Gvk, error) {
	var samples []byte
	for _, kind := range kinds {
		samples = fmt.Appendf(samples, "---\n{apiVersion: %q, kind: %q, metadata: {name: a}}\n", kind.ApiVersion(), kind.Kind)
	}
	files := filesys.MakeFsInMemory()
	if err := errors.Join(files.WriteFile("/samples.yaml", samples), files.WriteFile("/kustomization.yaml", []byte("resources: [samples.yaml]"))); err != nil {
		return nil, err
	}
	built, err := run(files, "/")
	var sorted []resid.Gvk
	for _, sample := range built {
		sorted = append(sorted, sample.id.Gvk)
	}
	return sorted, err
}
