// Package kustomize builds a kustomization as kubectl does: no plugins, no
// Helm unless asked, and no files from outside a kustomization's own directory.
//
// The kustomize library writes its deprecation warnings to the process's
// standard error, and has no way to send them elsewhere.
package kustomize

import (
	"context"
	"errors"
	"fmt"

	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/internal/lint/errlist"
	"berth.dev/berth/object"
)

// Build returns the objects of the kustomization in dir, which may also be the
// URL of a Git repository. An object's origin is the resource file or generator
// that it came from or, where that is in doubt, dir.
//
// kustomize cannot be interrupted: when ctx ends, Build returns and leaves it
// to finish in the background.
func Build(ctx context.Context, dir string) ([]object.Object, error) {
	input, err := Read(ctx, dir, Options{})
	return input.Objects, err
}

// Options are those of kubectl kustomize.
type Options struct {
	// EnableHelm lets kustomize run the helm on PATH for its helmCharts.
	EnableHelm bool
}

// Read is [Build] for a caller that must keep the values that sops decrypted out
// of its output.
func Read(ctx context.Context, dir string, options Options) (manifest.Input, error) {
	if err := ctx.Err(); err != nil {
		return manifest.Input{}, err
	}
	var input manifest.Input
	done := make(chan error, 1)
	go func() {
		disk := newDisk(ctx)
		objects, err := build(disk, dir, options)
		input = manifest.Input{Objects: objects, Decrypted: disk.decrypted}
		done <- disk.secrets.Redact(err)
	}()
	select {
	case err := <-done:
		return input, err
	case <-ctx.Done():
		return manifest.Input{}, ctx.Err()
	}
}

func build(disk *disk, dir string, options Options) ([]object.Object, error) {
	whole := object.Origin{File: withoutCredentials(dir)}
	built, err := run(disk, dir, options)
	switch {
	case len(disk.errs) > 0:
		return nil, errlist.Join(disk.errs)
	case err != nil:
		// The cause is not wrapped: its text may hold secrets.
		return nil, &object.InputError{Origin: whole, Err: errors.New(explain(err, disk.inline))}
	case built.Size() == 0:
		return nil, &object.InputError{Origin: whole, Err: fmt.Errorf("%w; list some under the kustomization's resources", manifest.ErrNoObjects)}
	}

	var objects []object.Object
	for _, resource := range built.Resources() {
		name := fmt.Sprintf("%s (%s/%s as built)", whole.File, resource.GetKind(), resource.GetName())
		text, err := resource.MarshalJSON()
		if err != nil {
			return nil, &object.InputError{Origin: object.Origin{File: name}, Err: errors.New(explain(err, nil))}
		}
		parsed, err := manifest.Parse(name, text)
		if err != nil {
			return nil, err
		}
		for _, obj := range parsed {
			objects = append(objects, disk.sources.place(obj.Unstructured, whole))
		}
	}
	return objects, nil
}
