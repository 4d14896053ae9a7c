package bundles

import (
	"context"
	"errors"
	"slices"
	"strings"

	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/bundles/internal/secrets"
	"berth.dev/berth/bundles/kustomize"
	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/bundles/module"
	"berth.dev/berth/object"
)

// A Source says what an instance is made of: [Manifests], a [Kustomization] or a [Module].
type Source interface {
	// Describe returns the source as it may be shown and stored, without credentials.
	Describe() object.Source

	load(ctx context.Context, loader *Loader, request Request) (object.Instance, error)
}

// Manifests is YAML and JSON.
type Manifests struct {
	// Paths are files, directories, http or https URLs, or "-".
	Paths []string
}

// Describe implements [Source].
func (m Manifests) Describe() object.Source {
	locations := make([]string, len(m.Paths))
	for i, path := range m.Paths {
		locations[i] = manifest.Location(path)
	}
	return object.Source{Kind: object.Manifests, Location: strings.Join(locations, ", ")}
}

func (m Manifests) load(ctx context.Context, _ *Loader, request Request) (object.Instance, error) {
	input, err := manifest.Read(ctx, m.Paths, request.Stdin)
	return request.instanceOf(input), err
}

// Kustomization is built as kubectl builds it.
type Kustomization struct {
	// Dir is a directory, or the URL of a Git repository.
	Dir string
}

// Describe implements [Source].
func (k Kustomization) Describe() object.Source {
	return object.Source{Kind: object.Kustomization, Location: manifest.Location(k.Dir)}
}

func (k Kustomization) load(ctx context.Context, _ *Loader, request Request) (object.Instance, error) {
	input, err := kustomize.Read(ctx, k.Dir)
	return request.instanceOf(input), err
}

// Module is a CUE module with its values. The fields are as in [module.Request].
type Module struct {
	URL, Version, Digest string
	Package              string
	// ValuesPaths are files to read, or "-". Values are laid over them.
	ValuesPaths    []string
	Values         []module.ValuesFile
	Set, SetString []string
	Debug          bool
}

// Describe implements [Source]. A loaded instance has the version and digest
// that were pulled instead.
func (m Module) Describe() object.Source {
	return object.Source{Kind: object.Module, Location: m.URL, Version: m.Version, Digest: m.Digest}
}

func (m Module) load(ctx context.Context, loader *Loader, request Request) (object.Instance, error) {
	values, errs := make([]module.ValuesFile, len(m.ValuesPaths)), make([]error, len(m.ValuesPaths))
	for i, path := range m.ValuesPaths {
		file, decrypted, err := cueval.Read(ctx, path, request.Stdin)
		request.Secrets = slices.Concat(request.Secrets, secrets.Except(decrypted, request.Name, request.Namespace))
		values[i], errs[i] = module.ValuesFile{Name: file.Name, Data: file.Data}, err
	}
	var kubeVersion string
	err := errors.Join(errs...)
	if err == nil && request.KubeVersion != nil {
		kubeVersion, err = request.KubeVersion(ctx)
	}
	if err != nil {
		return object.Instance{}, err
	}
	return loader.modules.Build(ctx, module.Request{
		Name: request.Name, Namespace: request.Namespace, KubeVersion: kubeVersion, Secrets: request.Secrets, Registry: request.Registry,
		URL: m.URL, Version: m.Version, Digest: m.Digest, Package: m.Package,
		Values: append(values, m.Values...), Set: m.Set, SetString: m.SetString, Debug: m.Debug,
	})
}
