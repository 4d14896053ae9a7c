// Package oci keeps modules in OCI registries, in the artifact format that
// timoni reads and writes.
package oci

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/sync/singleflight"

	"berth.dev/berth/bundles/internal/registry"
)

// Scheme starts the URL of every module in a registry.
const Scheme = "oci://"

// Latest is the tag that stands in when no version is given. It is an ordinary
// tag, not the highest version.
const Latest = "latest"

const (
	configMediaType       = "application/vnd.timoni.config.v1+json"
	layerMediaType        = "application/vnd.timoni.content.v1.tar+gzip"
	contentTypeAnnotation = "sh.timoni.content.type"
	imagesAnnotation      = "sh.timoni.images"
	versionAnnotation     = "org.opencontainers.image.version"
	revisionAnnotation    = "org.opencontainers.image.revision"
	sourceAnnotation      = "org.opencontainers.image.source"
	createdAnnotation     = "org.opencontainers.image.created"

	userAgent = "berth"
)

// Options configure a [Client].
type Options struct {
	// CacheDir holds pulled modules. The default is berth's directory in
	// [os.UserCacheDir].
	CacheDir string
	// Creds is "user:password" or a bearer token. The default is what Docker's
	// configuration, or a credential helper named there, has for the registry.
	Creds string
	// Insecure allows plain HTTP and unverified certificates.
	Insecure bool
	// Verify, if set, makes every pull fail unless the module has such a signature.
	Verify *Verification
}

// Client talks to registries. It is safe for concurrent use, and several
// processes may share its cache. It is meant to last for one run: it resolves
// each tag once.
type Client struct {
	options   Options
	transport http.RoundTripper
	// tagTimeout is how long to wait for the registry to confirm the tag of a
	// module that is pinned by digest and cached.
	tagTimeout time.Duration
	// puller shares one login per repository among all requests.
	puller func() (*remote.Puller, error)

	pulling singleflight.Group
	mu      sync.Mutex
	pulled  map[string]*Module
	// verified holds the one check of each repository and digest.
	verified map[string]func() error
}

// New returns a client. It does no I/O.
func New(options Options) *Client {
	c := &Client{options: options, transport: registry.Transport(options.Insecure), tagTimeout: 5 * time.Second, pulled: map[string]*Module{}, verified: map[string]func() error{}}
	c.puller = sync.OnceValues(func() (*remote.Puller, error) { return remote.NewPuller(c.remoteOptions()...) })
	return c
}

// Options returns what the client was made with.
func (c *Client) Options() Options { return c.options }

func (c *Client) remoteOptions() []remote.Option {
	return []remote.Option{remote.WithAuthFromKeychain(c.keychain()), remote.WithTransport(c.transport), remote.WithUserAgent(userAgent)}
}

func (c *Client) keychain() authn.Keychain {
	return registry.Keychain(c.options.Creds, authn.DefaultKeychain)
}

func (c *Client) nameOptions() []name.Option {
	if c.options.Insecure {
		return []name.Option{name.Insecure}
	}
	return nil
}

// repository parses a module's URL.
func (c *Client) repository(url string) (name.Repository, error) {
	address, ok := strings.CutPrefix(url, Scheme)
	host, path, _ := strings.Cut(strings.TrimSuffix(address, "/"), "/")
	// These messages leave the URL out, since it may hold a password.
	switch {
	case !ok || path == "":
		return name.Repository{}, errors.New("a module's URL must have the form oci://HOST/REPOSITORY")
	case strings.Contains(host, "@"):
		return name.Repository{}, ErrCredentialsInURL
	case strings.ContainsAny(path, ":@"):
		return name.Repository{}, errTagInURL
	}
	if host != "localhost" && !strings.ContainsAny(host, ".:") {
		return name.Repository{}, fmt.Errorf("%q names no registry: begin with a host that has a dot or a port", url)
	}
	repo, err := name.NewRepository(host+"/"+path, c.nameOptions()...)
	if err != nil {
		return name.Repository{}, fmt.Errorf("%q is not of the form oci://HOST/REPOSITORY: %w", url, err)
	}
	return repo, nil
}
