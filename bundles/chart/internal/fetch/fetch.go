// Package fetch downloads chart archives from chart repositories and OCI
// registries. Helm's own downloader would link a WebAssembly runtime for its
// plugins into every run of berth.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"

	"berth.dev/berth/bundles/internal/blobs"
)

// OCIScheme starts the URL of a chart in a registry.
const OCIScheme = "oci://"

const algorithm = "sha256:"

// MaxArchive bounds the size of a chart's archive.
const MaxArchive = 64 << 20

// Client downloads charts. It is safe for concurrent use, and is meant to last
// for one run: it reads each repository's index once.
type Client struct {
	// CacheDir is berth's cache. The default is its directory in [os.UserCacheDir].
	CacheDir string
	// Insecure allows unverified certificates, and plain HTTP to a registry.
	Insecure bool
	// Verify, if set, must accept the digest of each manifest.
	Verify func(ctx context.Context, url, digest string) error

	indexes sync.Map
	opening sync.Once
	opened  blobs.Cache
}

// cache is opened when it is first needed, and closed with the client by the garbage collector.
func (c *Client) cache() blobs.Cache {
	c.opening.Do(func() { c.opened = blobs.Open(c.CacheDir) })
	return c.opened
}

// Request names a chart.
type Request struct {
	// Repository is a repository's URL, "@" and its name in Helm's repositories
	// file, or the oci:// URL of the chart itself.
	Repository string
	Name       string
	// Version is a version or a range. The default is the highest stable version.
	Version string
	Digest  string
	// Creds is "user:password", or a registry's bearer token.
	Creds string
}

// Archive is a packaged chart.
type Archive struct {
	Data []byte
	// Digest is that of the manifest in a registry, and otherwise of Data.
	Digest string
	// Location is the chart's URL without credentials.
	Location string
}

// Get downloads a chart, or takes it from the cache.
func (c *Client) Get(ctx context.Context, request Request) (Archive, error) {
	if err := CheckDigestForm(request.Digest); err != nil {
		return Archive{}, err
	}
	if strings.HasPrefix(request.Repository, OCIScheme) {
		return c.fromRegistry(ctx, request)
	}
	if c.Verify != nil {
		return Archive{}, fmt.Errorf("chart %q is from a chart repository, which has no signatures to verify; pull it from an oci:// registry", request.Name)
	}
	return c.fromRepository(ctx, request)
}

// GetLocked is Get for an exact version, which is asked for only until it is in
// the cache, as Helm builds a chart's dependencies only once.
func (c *Client) GetLocked(ctx context.Context, request Request) ([]byte, error) {
	if strings.HasPrefix(request.Repository, "@") || c.Verify != nil {
		archive, err := c.Get(ctx, request)
		return archive.Data, err
	}
	link := "charts/" + blobs.Digest(fmt.Appendf(nil, "%q %q %q", request.Repository, request.Name, request.Version))[len(algorithm):]
	if digest, err := c.cache().ReadFile(link); err == nil {
		if data, ok := c.cache().Read(string(digest)); ok {
			return data, nil
		}
	}
	archive, err := c.Get(ctx, request)
	if err == nil {
		_ = c.cache().Publish(link, []byte(blobs.Digest(archive.Data)))
	}
	return archive.Data, err
}

// CheckDigestForm refuses a digest that is given but malformed.
func CheckDigestForm(digest string) error {
	if digest != "" && !regexp.MustCompile(`^sha256:[0-9a-f]{64}$`).MatchString(digest) {
		return fmt.Errorf("digest %q must be sha256: and 64 hexadecimal digits", digest)
	}
	return nil
}

// CheckDigest refuses content other than what is pinned, if anything is.
func CheckDigest(got, pinned string) error {
	if pinned != "" && got != pinned {
		return fmt.Errorf("digest mismatch: the chart is %s, not %s; if it was changed on purpose, pin the new digest", got, pinned)
	}
	return nil
}

var errNoVersion = errors.New("no version")

// Choose returns the version that is spelled as wanted, or else the highest in
// that range.
func Choose(versions []string, wanted string) (string, error) {
	if wanted != "" && slices.Contains(versions, wanted) {
		return wanted, nil
	}
	constraint, err := semver.NewConstraint(cmp.Or(wanted, "*"))
	if err != nil {
		return "", fmt.Errorf("%q is neither a version of the chart nor a range; write it like 1.2.3 or ^1.2", wanted)
	}
	var parsed []*semver.Version
	for _, text := range versions {
		if version, err := semver.NewVersion(text); err == nil {
			parsed = append(parsed, version)
		}
	}
	slices.SortStableFunc(parsed, func(a, b *semver.Version) int { return b.Compare(a) })
	if i := slices.IndexFunc(parsed, constraint.Check); i >= 0 {
		return parsed[i].Original(), nil
	}
	if len(parsed) == 0 {
		return "", fmt.Errorf("the chart has %w; check its name", errNoVersion)
	}
	return "", fmt.Errorf("%w matches %q; the highest is %s", errNoVersion, constraint, parsed[0].Original())
}

// ReadAtMost reads all of r, unless that is more than limit bytes.
func ReadAtMost(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	}
	return data, err
}
