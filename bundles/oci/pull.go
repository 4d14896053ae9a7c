package oci

import (
	"cmp"
	"context"
	"fmt"

	"berth.dev/berth/bundles/internal/blobs"
)

// Module is a pulled module. Callers share it, and must only read it.
type Module struct {
	// Dir is the directory that holds the module's files. It is empty if the
	// cache cannot be written; see [Module.Unpack].
	Dir string
	// Version is the version that the module was pushed as, whatever tag found it.
	Version     string
	Digest      string
	Annotations map[string]string

	files tree
}

// Unpack writes the module's files under dir. It replaces files of the same name
// and leaves others alone.
func (m *Module) Unpack(dir string) error { return m.files.writeTo(dir) }

// Pull returns the module at url, unpacked in the cache. An empty version means
// [Latest]. A digest alone selects the module; beside another version, that tag
// must point at it. A cached module with a digest needs no registry, unless its
// signature is to be verified.
func (c *Client) Pull(ctx context.Context, url, version, digest string) (*Module, error) {
	key := fmt.Sprintf("%q %q %q", url, cmp.Or(version, Latest), digest)
	_, err, _ := c.pulling.Do(key, func() (any, error) {
		if c.alreadyPulled(key) != nil {
			return nil, nil
		}
		module, err := c.pull(ctx, url, version, digest, true)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.pulled[key] = module
		return nil, err
	})
	if err != nil {
		return nil, err
	}
	return c.alreadyPulled(key), nil
}

// PullTo is [Client.Pull] into a directory of the caller's. It replaces files of
// the same name and leaves others alone.
func (c *Client) PullTo(ctx context.Context, url, version, digest, dir string) (*Module, error) {
	module, err := c.pull(ctx, url, version, digest, false)
	if err != nil {
		return nil, err
	}
	if err := module.Unpack(dir); err != nil {
		return nil, fmt.Errorf("unpacking %s: %w", url, err)
	}
	module.Dir = dir
	return module, nil
}

func (c *Client) alreadyPulled(key string) *Module {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pulled[key]
}

func (c *Client) pull(ctx context.Context, url, version, digest string, unpackInCache bool) (*Module, error) {
	repo, err := c.repository(url)
	if err != nil {
		return nil, err
	}
	store := cache{blobs.Open(c.options.CacheDir)}
	defer store.Close()
	from := source{client: c, repo: repo, cache: store}
	found, err := from.resolve(ctx, cmp.Or(version, Latest), digest)
	if err != nil {
		return nil, fmt.Errorf("pulling %s: %w", url, registryError(err, repo))
	}
	// The layers are found by their digests in this manifest, so no tag is read again.
	if err := c.Verify(ctx, url, found.digest.String()); err != nil {
		return nil, fmt.Errorf("pulling %s: %w", url, err)
	}
	files, err := from.files(ctx, found)
	if err != nil {
		return nil, fmt.Errorf("pulling %s: %w", url, registryError(err, repo))
	}
	module := &Module{Version: found.version(), Digest: found.digest.String(), Annotations: found.Annotations, files: files}
	if unpackInCache {
		module.Dir = store.unpack(found.digest, files)
	}
	return module, nil
}
