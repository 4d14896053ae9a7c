package fetch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"berth.dev/berth/bundles/internal/blobs"
	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/internal/nearest"
)

const (
	maxIndex        = 128 << 20
	downloadTimeout = 2 * time.Minute
)

// index is a repository's index.yaml.
type index struct {
	Entries map[string][]indexEntry `yaml:"entries"`
}

type indexEntry struct {
	Version string   `yaml:"version"`
	Digest  string   `yaml:"digest"`
	URLs    []string `yaml:"urls"`
}

func (e indexEntry) digest() string {
	if e.Digest == "" {
		return ""
	}
	return algorithm + strings.TrimPrefix(e.Digest, algorithm)
}

func (c *Client) fromRepository(ctx context.Context, request Request) (Archive, error) {
	repo, err := findRepository(request.Repository)
	if err != nil {
		return Archive{}, err
	}
	if repo.base, err = url.Parse(repo.URL); err != nil || repo.base.Scheme != "http" && repo.base.Scheme != "https" {
		return Archive{}, errors.New("a repository's URL must begin with https://, http:// or oci://; berth runs no Helm plugins")
	}
	if user := repo.base.User; user != nil {
		repo.Username = user.Username()
		repo.Password, _ = user.Password()
	}
	if request.Creds != "" {
		repo.Username, repo.Password, _ = strings.Cut(request.Creds, ":")
	}
	repo.Insecure = repo.Insecure || c.Insecure
	location := strings.TrimSuffix(manifest.Location(repo.URL), "/") + "/" + request.Name
	data, cached := c.cache().Read(request.Digest)
	if !cached {
		if data, err = c.download(ctx, repo, request); err == nil {
			err = CheckDigest(blobs.Digest(data), request.Digest)
		}
	}
	if err != nil {
		return Archive{}, fmt.Errorf("pulling %s: %w", location, err)
	}
	return Archive{Data: data, Digest: blobs.Digest(data), Location: location}, nil
}

func (c *Client) download(ctx context.Context, repo repository, request Request) ([]byte, error) {
	entry, err := c.findEntry(ctx, repo, request)
	if err != nil {
		return nil, err
	}
	if data, cached := c.cache().Read(entry.digest()); cached {
		return data, nil
	}
	address, err := url.Parse(entry.URLs[0])
	if err != nil {
		return nil, fmt.Errorf("the index has a malformed URL for version %q", entry.Version)
	}
	if strings.HasPrefix(entry.URLs[0], OCIScheme) {
		archive, err := c.fromRegistry(ctx, Request{Repository: entry.URLs[0], Version: entry.Version})
		return archive.Data, err
	}
	if !address.IsAbs() {
		address = repo.base.JoinPath("/").ResolveReference(address)
		address.RawQuery = repo.base.RawQuery
	}
	data, err := repo.get(ctx, address, MaxArchive)
	if err != nil {
		return nil, err
	}
	// Like Helm, this does not hold the archive to the index's digest: public
	// repositories package a version again without updating it.
	c.cache().Write(data)
	return data, nil
}

func (c *Client) findEntry(ctx context.Context, repo repository, request Request) (indexEntry, error) {
	read, _ := c.indexes.LoadOrStore(repo.URL, sync.OnceValues(func() (index, error) { return repo.index(ctx) }))
	all, err := read.(func() (index, error))()
	if err != nil {
		return indexEntry{}, err
	}
	entries := slices.DeleteFunc(slices.Clone(all.Entries[request.Name]), func(e indexEntry) bool { return len(e.URLs) == 0 })
	if len(entries) == 0 {
		if similar := nearest.Name(request.Name, slices.Sorted(maps.Keys(all.Entries))); similar != "" {
			return indexEntry{}, fmt.Errorf("the repository has no such chart; did you mean %q?", similar)
		}
		return indexEntry{}, errors.New("the repository has no such chart; check its name")
	}
	var versions []string
	for _, entry := range entries {
		if request.Digest != "" && entry.digest() == request.Digest {
			return entry, nil
		}
		versions = append(versions, entry.Version)
	}
	version, err := Choose(versions, request.Version)
	if err != nil {
		return indexEntry{}, err
	}
	return entries[slices.Index(versions, version)], nil
}

func (r repository) index(ctx context.Context) (index, error) {
	data, err := r.get(ctx, r.base.JoinPath("index.yaml"), maxIndex)
	if err != nil {
		return index{}, err
	}
	var all index
	if yaml.Unmarshal(data, &all) != nil || all.Entries == nil {
		return index{}, errors.New("its index.yaml is not the index of a chart repository; check the URL")
	}
	return all, nil
}

func (r repository) get(ctx context.Context, address *url.URL, limit int64) ([]byte, error) {
	data, err := r.read(ctx, address, limit)
	// The wrapper quotes the URL with its user and query.
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("%w; check the URL and the network", failed.Err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot download %s: %w", manifest.Location(address.String()), err)
	}
	return data, nil
}

func (r repository) read(ctx context.Context, address *url.URL, limit int64) ([]byte, error) {
	transport, err := r.transport()
	if err != nil {
		return nil, err
	}
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	// An archive that is served as a gzip encoding must not be unpacked on the way.
	transport.DisableCompression = limit == MaxArchive
	client := http.Client{Transport: authorizing{r, transport}, Timeout: downloadTimeout}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if code := response.StatusCode; code != http.StatusOK {
		return nil, fmt.Errorf("the server answered %d %s; check the URL, and the credentials in --creds or Helm's repositories file", code, http.StatusText(code))
	}
	return ReadAtMost(response.Body, limit)
}

// authorizing sends a repository's credentials to its own server alone, wherever
// the index or a redirect points.
type authorizing struct {
	repo repository
	next http.RoundTripper
}

func (a authorizing) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Response != nil && request.Response.Request.URL.Scheme == "https" && request.URL.Scheme != "https" {
		return nil, errors.New("the server redirects from HTTPS to plain HTTP")
	}
	own := request.URL.Scheme == a.repo.base.Scheme && request.URL.Host == a.repo.base.Host
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", userAgent)
	if a.repo.Username != "" && (own || a.repo.PassCredentialsAll && request.Response == nil) {
		request.SetBasicAuth(a.repo.Username, a.repo.Password)
	}
	return a.next.RoundTrip(request)
}
