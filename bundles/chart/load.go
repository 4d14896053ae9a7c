package chart

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	helm "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"berth.dev/berth/bundles/chart/internal/fetch"
	"berth.dev/berth/bundles/internal/blobs"
	"berth.dev/berth/internal/userfile"
	"berth.dev/berth/object"
)

// ErrNotChart marks an artifact in a registry that is something else, such as a module.
var ErrNotChart = errors.New("not a Helm chart")

// Options configure a [Loader].
type Options struct {
	// CacheDir holds downloaded charts. The default is berth's directory in
	// [os.UserCacheDir].
	CacheDir string
	// Creds is "user:password", or a registry's bearer token. It is sent for the
	// chart itself and not for its dependencies. The default is what Helm's
	// repositories file, Helm's registry logins or Docker's have.
	Creds string
	// Insecure allows unverified certificates, and plain HTTP to a registry.
	Insecure bool
	// Verify, if set, must accept the manifest's digest of every chart that is
	// pulled. A chart repository is then refused, since it has no signatures.
	Verify func(ctx context.Context, url, digest string) error
}

// Loader loads charts. It is safe for concurrent use, and is meant to last for
// one run: it reads each repository's index once.
type Loader struct {
	creds  string
	client *fetch.Client
}

// NewLoader returns a loader. It does no I/O.
func NewLoader(options Options) *Loader {
	return &Loader{creds: options.Creds, client: &fetch.Client{CacheDir: options.CacheDir, Insecure: options.Insecure, Verify: options.Verify}}
}

// Reference names a chart.
type Reference struct {
	// Chart is a directory or archive, an oci:// URL, REPO/NAME from Helm's
	// repositories file, or a name in Repository.
	Chart string
	// Repository is the URL of a chart repository, or of a path in a registry.
	Repository string
	// Version is a version or a range. The default is the highest stable version.
	Version string
	// Digest pins the chart: its manifest in a registry, its archive, or the
	// files of its directory. A pinned chart in the cache needs no network.
	Digest string
	// IgnoreCreds keeps [Options.Creds] from this chart's server.
	IgnoreCreds bool
}

// Load finds a chart, and fetches the dependencies that it lacks.
func (l *Loader) Load(ctx context.Context, ref Reference) (*Chart, error) {
	c, err := l.open(ctx, ref)
	if err != nil {
		return nil, err
	}
	if err := l.complete(ctx, c, ref); err != nil {
		return nil, &object.InputError{Origin: object.Origin{File: c.Source.Location}, Err: err}
	}
	return c, nil
}

func (l *Loader) open(ctx context.Context, ref Reference) (*Chart, error) {
	request := fetch.Request{Repository: ref.Repository, Name: ref.Chart, Version: ref.Version, Digest: ref.Digest, Creds: l.creds}
	if ref.IgnoreCreds {
		request.Creds = ""
	}
	path := strings.TrimPrefix(ref.Chart, "file://")
	_, missing := os.Stat(path)
	repo, name, _ := strings.Cut(ref.Chart, "/")
	switch {
	case strings.HasPrefix(ref.Repository, fetch.OCIScheme):
		request.Repository = strings.TrimSuffix(ref.Repository, "/") + "/" + ref.Chart
	case ref.Repository != "":
	case strings.HasPrefix(ref.Chart, fetch.OCIScheme):
		request.Repository = ref.Chart
	case strings.Contains(path, "://"):
		return nil, errors.New("a chart's URL must begin with oci://; for a chart repository, give the chart's name and --repo URL")
	case missing == nil || repo == "" || repo[0] == '.' || name == "" || strings.Contains(name, "/") || isArchiveName(name):
		return openPath(path)
	default:
		request.Repository, request.Name = "@"+repo, name
	}
	archive, err := l.client.Get(ctx, request)
	switch {
	case errors.Is(err, fetch.ErrUnknownRepository):
		return nil, fmt.Errorf("%q is no file or directory, and there is %w", ref.Chart, err)
	case errors.Is(err, fetch.ErrMediaType):
		return nil, fmt.Errorf("%w: %w", ErrNotChart, err)
	case err != nil:
		return nil, err
	}
	c := &Chart{Source: object.Source{Location: archive.Location, Digest: archive.Digest}}
	if c.helm, err = loadArchive(archive.Data); err != nil {
		return nil, &object.InputError{Origin: object.Origin{File: archive.Location}, Err: err}
	}
	if ref.Repository != "" && !strings.HasPrefix(ref.Repository, fetch.OCIScheme) && ref.Digest != "" && c.helm.Name() != ref.Chart {
		return nil, fmt.Errorf("digest %s is that of chart %q, not of %q; pin the right one", ref.Digest, c.helm.Name(), ref.Chart)
	}
	return c, nil
}

func openPath(path string) (*Chart, error) {
	c := &Chart{Source: object.Source{Location: path}}
	if err := c.readPath(path); err != nil {
		return nil, &object.InputError{Origin: object.Origin{File: path}, Err: err}
	}
	return c, nil
}

func (c *Chart) readPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return userfile.Unreadable(err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		if !IsLocal(path) {
			return errors.New("the directory has no Chart.yaml; give the directory of a chart")
		}
		c.dir = path
		c.helm, err = loader.LoadDir(path)
		return withoutQuotes(err)
	}
	data, err := fetch.ReadAtMost(file, fetch.MaxArchive)
	if err != nil {
		return err
	}
	c.Source.Digest = blobs.Digest(data)
	c.helm, err = loadArchive(data)
	return err
}

// loadArchive leaves it to Helm to refuse an archive that unpacks to too much,
// or that leaves its directory.
func loadArchive(data []byte) (*helm.Chart, error) {
	if _, err := gzip.NewReader(bytes.NewReader(data)); err != nil {
		return nil, errors.New("this is not a chart's archive; make one with helm package")
	}
	c, err := loader.LoadArchive(bytes.NewReader(data))
	return c, withoutQuotes(err)
}

// complete adds the dependencies and the source to a chart, and checks that it
// is the one that ref asks for.
func (l *Loader) complete(ctx context.Context, c *Chart, ref Reference) error {
	metadata := c.helm.Metadata
	if metadata.APIVersion != helm.APIVersionV1 && metadata.APIVersion != helm.APIVersionV2 {
		return fmt.Errorf("Chart.yaml has apiVersion %q; only v1 and v2 can be installed", metadata.APIVersion) //nolint:staticcheck // a file's name
	}
	if metadata.Type == "library" {
		return errors.New("a library chart has no objects; apply a chart that depends on it")
	}
	// A tag need not be the chart's version, so only a pin or a path can contradict it.
	if ref.Version != "" && (ref.Digest != "" || !strings.Contains(c.Source.Location, "://")) {
		if _, err := fetch.Choose([]string{metadata.Version}, ref.Version); err != nil {
			return fmt.Errorf("the chart has version %q, not %q; correct the version or leave it out", metadata.Version, ref.Version)
		}
	}
	if err := l.addDependencies(ctx, c.helm, c.dir, 0); err != nil {
		return err
	}
	walk(c.helm, sortDependencies)
	c.content = contentDigest(c.helm)
	c.Source.Kind, c.Source.Chart, c.Source.Version = object.Chart, metadata.Name, metadata.Version
	c.Source.Digest = cmp.Or(c.Source.Digest, c.content)
	return fetch.CheckDigest(c.Source.Digest, ref.Digest)
}
