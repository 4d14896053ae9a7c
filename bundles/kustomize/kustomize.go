// Package kustomize builds a kustomization as kubectl does: no plugins, no
// Helm, and no files from outside a kustomization's own directory.
package kustomize

import (
	"context"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/object"
)

// Build returns the objects of the kustomization in dir.
func Build(ctx context.Context, dir string) ([]object.Object, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	built, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		return nil, &object.InputError{Origin: object.Origin{File: manifest.Location(dir)}, Err: err}
	}
	text, err := built.AsYaml()
	if err != nil {
		return nil, err
	}
	return manifest.Parse(manifest.Location(dir)+" (built)", text)
}
