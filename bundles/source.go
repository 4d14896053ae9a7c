package bundles

import (
	"context"
	"strings"

	"berth.dev/berth/bundles/kustomize"
	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/bundles/module"
	"berth.dev/berth/object"
)

// A Source says what an instance is made of: [Manifests], a [Kustomization],
// a [Module], a [Chart] or a [ChartOrModule].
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
	// EnableHelm lets kustomize run the helm on PATH for its helmCharts.
	EnableHelm bool
}

// Describe implements [Source].
func (k Kustomization) Describe() object.Source {
	return object.Source{Kind: object.Kustomization, Location: manifest.Location(k.Dir)}
}

func (k Kustomization) load(ctx context.Context, _ *Loader, request Request) (object.Instance, error) {
	input, err := kustomize.Read(ctx, k.Dir, kustomize.Options{EnableHelm: k.EnableHelm})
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
	// ReuseValues starts from the values of the last revision, or of timoni's instance.
	ReuseValues bool
}

// Describe implements [Source]. A loaded instance has the version and digest
// that were pulled instead.
func (m Module) Describe() object.Source {
	return object.Source{Kind: object.Module, Location: m.URL, Version: m.Version, Digest: m.Digest}
}

func (m Module) load(ctx context.Context, loader *Loader, request Request) (object.Instance, error) {
	files, err := request.readValues(ctx, m.ValuesPaths)
	var (
		values      []module.ValuesFile
		previous    object.Previous
		kubeVersion string
	)
	if err == nil && m.ReuseValues && request.Cluster != nil {
		previous, err = request.Cluster.Previous(ctx, request.Namespace, request.Name, object.Module)
	}
	if err == nil && m.ReuseValues {
		err = request.reuse(previous.Input, object.Module)
	}
	if previous.Input.Values != "" {
		values = append(values, module.ValuesFile{Name: "the reused values", Data: []byte("values: " + previous.Input.Values)})
	}
	for _, file := range files {
		values = append(values, module.ValuesFile{Name: file.Name, Data: file.Data})
	}
	if err == nil && request.KubeVersion != nil {
		kubeVersion, err = request.KubeVersion(ctx)
	}
	if err != nil {
		return object.Instance{}, err
	}
	instance, err := loader.modules.Build(ctx, module.Request{
		Name: request.Name, Namespace: request.Namespace, KubeVersion: kubeVersion, Secrets: request.Secrets, Registry: request.Registry,
		URL: m.URL, Version: m.Version, Digest: m.Digest, Package: m.Package,
		Values: append(values, m.Values...), Set: m.Set, SetString: m.SetString, Debug: m.Debug,
	})
	instance.Follows, instance.Credentials = previous.Token, module.SecretValues(instance.Values)
	return instance, err
}
