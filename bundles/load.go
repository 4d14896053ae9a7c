package bundles

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/bundles/internal/secrets"
	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/bundles/module"
	"berth.dev/berth/bundles/oci"
	"berth.dev/berth/internal/userfile"
	"berth.dev/berth/object"
)

// Request asks for one instance.
type Request struct {
	Name      string
	Namespace string
	Source    Source
	// Stdin is read for the path "-".
	Stdin io.Reader
	// KubeVersion returns the cluster's version, and is called only for a source
	// that needs it. Nil means that there is no cluster.
	KubeVersion func(context.Context) (string, error)
	// Cluster is what a chart is rendered for, and where values are reused from.
	// Nil means that there is none.
	Cluster object.Cluster
	// APIVersions are those that a chart sees besides the cluster's, or the built-in ones.
	APIVersions []string
	// Secrets are kept out of errors, and passed on in the instance.
	Secrets []string
	// Registry is needed for oci:// modules. Charts are pulled with its options, if it is set.
	Registry *oci.Client
}

// Load builds the instance that request asks for. Errors in the input are
// reported together, each as an [*object.InputError]. Objects that come with an
// error are incomplete, and good only for finding further errors.
func Load(ctx context.Context, request Request) (object.Instance, error) {
	loader := NewLoader()
	defer loader.Close()
	return loader.Load(ctx, request)
}

// A Loader builds many instances, and parses what they share only once. It is
// safe for concurrent use.
type Loader struct {
	modules *module.Builder
	// charts holds a chart loader for each registry client.
	charts sync.Map
}

// NewLoader returns a Loader, which must be closed.
func NewLoader() *Loader { return &Loader{modules: module.NewBuilder()} }

// Close removes the Loader's temporary files.
func (l *Loader) Close() { l.modules.Close() }

// Load is like the function [Load].
func (l *Loader) Load(ctx context.Context, request Request) (object.Instance, error) {
	instance, err := request.Source.load(ctx, l, request)
	return instance, secrets.Of(request.Secrets...).Redact(err)
}

// readValues reads and decrypts values files, and adds what was encrypted to the request's secrets.
func (r *Request) readValues(ctx context.Context, paths []string) ([]userfile.File, error) {
	files, errs := make([]userfile.File, len(paths)), make([]error, len(paths))
	for i, path := range paths {
		var decrypted []string
		files[i], decrypted, errs[i] = cueval.Read(ctx, path, r.Stdin)
		r.Secrets = slices.Concat(r.Secrets, secrets.Except(decrypted, r.Name, r.Namespace))
	}
	return files, errors.Join(errs...)
}

// instanceOf completes the objects of a source that yields nothing else. sops
// encrypts kinds and names too by default, but every report has to show them.
func (r *Request) instanceOf(input manifest.Input) object.Instance {
	instance := object.Instance{Name: r.Name, Namespace: r.Namespace, Source: r.Source.Describe(), Secrets: r.Secrets, Objects: input.Objects}
	if len(input.Decrypted) > 0 {
		names := []string{r.Name, r.Namespace}
		for _, obj := range input.Objects {
			names = append(names, obj.GetAPIVersion(), obj.GetKind(), obj.GetNamespace(), obj.GetName())
		}
		instance.Secrets = slices.Concat(r.Secrets, secrets.Except(input.Decrypted, names...))
	}
	return instance
}
