// Package module builds timoni's CUE modules into instances.
//
// CUE cannot be interrupted. A build that outlasts its context, a minute or the
// memory at hand returns an error, but its evaluation keeps a core busy until it
// ends or the process exits.
package module

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"cuelang.org/go/cue"

	"berth.dev/berth/bundles/internal/secrets"
	"berth.dev/berth/bundles/oci"
	"berth.dev/berth/internal/cuelimit"
	"berth.dev/berth/object"
)

const (
	localVersion = "0.0.0-devel"
	// offlineKubeVersion is timoni's, so that both build the same objects.
	offlineKubeVersion = "1.36.3"
)

// Request asks for one instance of a module.
type Request struct {
	Name      string
	Namespace string
	// URL is oci://HOST/REPOSITORY, file://PATH or a path.
	URL string
	// Version and Digest select a module in a registry, as for [oci.Client.Pull].
	Version string
	Digest  string
	// Package is the CUE package to build, and its directory. The default, main, is
	// at the module's root.
	Package string
	// Values are laid over the module's own, in order; then Set; then SetString.
	Values []ValuesFile
	// Set and SetString hold assignments in Helm's form: a.b=1,c[0].d=x,e={x,y}.
	Set       []string
	SetString []string
	// KubeVersion is the cluster's version. The default is $TIMONI_KUBE_VERSION,
	// or else the version that timoni assumes.
	KubeVersion string
	// Debug starts from debug_values.cue, if there is one, not from values.cue.
	Debug bool
	// Secrets are kept out of errors, and passed on in the instance.
	Secrets []string
	// Registry is needed for oci:// only.
	Registry *oci.Client
}

// ValuesFile is a file with the top-level field values. The extension of Name
// gives the format: .cue (or none), .yaml, .yml or .json.
type ValuesFile struct {
	Name string
	Data []byte
	// Locate is for Data that was generated: it says where the user wrote the
	// value at a path below values.
	Locate func(path []cue.Selector) object.Origin
}

// Build returns the instance that request asks for. Errors in the module or
// the values come back as joined [object.InputError] values.
//
// The instance's Secrets are those of the request and the values marked
// @secret() by the user or the module.
func Build(ctx context.Context, request Request) (object.Instance, error) {
	builder := NewBuilder()
	defer builder.Close()
	return builder.Build(ctx, request)
}

// A Builder builds many instances, concurrently if called so. It reads each
// module's imports once, and evaluates on no more than all cores.
type Builder struct {
	cores    chan struct{}
	mu       sync.Mutex
	programs map[location]func() (*program, error)
	// unpacked holds, by digest, the temporary directories of modules that are not in the cache.
	unpacked map[string]string
}

// NewBuilder returns a Builder that has read no module yet.
func NewBuilder() *Builder {
	return &Builder{
		cores:    make(chan struct{}, runtime.GOMAXPROCS(0)),
		programs: map[location]func() (*program, error){},
		unpacked: map[string]string{},
	}
}

// Close removes the Builder's temporary files. Call it after the last build.
func (b *Builder) Close() {
	for _, dir := range b.unpacked {
		_ = os.RemoveAll(dir)
	}
}

// Build is like the function [Build].
func (b *Builder) Build(ctx context.Context, request Request) (object.Instance, error) {
	return evaluateModule(ctx, b, request, (*evaluation).instance)
}

// evaluateModule fetches and compiles a module, and runs read within the limits.
func evaluateModule[T any](ctx context.Context, b *Builder, request Request, read func(*evaluation) (T, error)) (none T, _ error) {
	dir, source, err := b.fetch(ctx, request)
	if err != nil {
		return none, err
	}
	where, err := locate(dir, request)
	if err != nil {
		return none, err
	}
	select {
	case b.cores <- struct{}{}:
		defer func() { <-b.cores }()
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
	return cuelimit.Within(ctx, func() (T, error) {
		compiled, err := b.program(where)
		if err != nil {
			return none, err
		}
		source.Module = compiled.name
		e := &evaluation{program: compiled, context: compiled.newContext(), request: request, source: source}
		result, err := read(e)
		if err != nil {
			err = secrets.Of(e.givenSecrets()...).Redact(err)
		}
		return result, err
	})
}

func (b *Builder) program(where location) (*program, error) {
	b.mu.Lock()
	once, ok := b.programs[where]
	if !ok {
		once = sync.OnceValues(func() (*program, error) { return compile(where) })
		b.programs[where] = once
	}
	b.mu.Unlock()
	return once()
}

// fetch returns the directory that holds the module.
func (b *Builder) fetch(ctx context.Context, request Request) (string, object.Source, error) {
	source := object.Source{Kind: object.Module, Location: request.URL, Version: localVersion}
	if strings.HasPrefix(request.URL, oci.Scheme) {
		if request.Registry == nil {
			return "", source, fmt.Errorf("%s: set Request.Registry to pull a module", request.URL)
		}
		pulled, err := request.Registry.Pull(ctx, request.URL, request.Version, request.Digest)
		if err != nil {
			return "", source, err
		}
		source.Version, source.Digest = cmp.Or(pulled.Version, localVersion), pulled.Digest
		dir, err := b.dirOf(pulled)
		return dir, source, err
	}
	if request.Digest != "" {
		return "", source, fmt.Errorf("%s is a local module and has no digest; remove the digest, or use an oci:// URL", request.URL)
	}
	dir, err := filepath.Abs(strings.TrimPrefix(request.URL, "file://"))
	return dir, source, err
}

// dirOf returns the directory of a pulled module, which is a temporary one if
// the cache cannot be written.
func (b *Builder) dirOf(pulled *oci.Module) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if dir := cmp.Or(pulled.Dir, b.unpacked[pulled.Digest]); dir != "" {
		return dir, nil
	}
	dir, err := os.MkdirTemp("", "berth-module-")
	if err == nil {
		err = pulled.Unpack(dir)
	}
	if err != nil {
		_ = os.RemoveAll(dir)
		return "", fmt.Errorf("neither the module cache nor the temporary directory can be written: %w; set TMPDIR to a writable directory", err)
	}
	b.unpacked[pulled.Digest] = dir
	return dir, nil
}
