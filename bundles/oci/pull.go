package oci

import (
	"cmp"
	"context"
	"fmt"
)

// Module is a pulled module. Callers share it, and must only read it.
type Module struct {
	// Dir is the directory that holds the module's files.
	Dir string
	// Version is the version that the module was pushed as, whatever tag found it.
	Version     string
	Digest      string
	Annotations map[string]string
}

// Pull returns the module at url, unpacked in the cache. An empty version means
// [Latest]. A digest alone selects the module; beside another version, that tag
// must point at it. A cached module with a digest needs no registry.
func (c *Client) Pull(ctx context.Context, url, version, digest string) (*Module, error) {
	key := fmt.Sprintf("%q %q %q", url, cmp.Or(version, Latest), digest)
	_, err, _ := c.pulling.Do(key, func() (any, error) {
		if c.remembered(key) != nil {
			return nil, nil
		}
		module, err := c.pull(ctx, url, version, digest, func(store cache, m manifest, files tree) (string, error) {
			return store.unpack(m.digest, files)
		})
		c.mu.Lock()
		defer c.mu.Unlock()
		c.pulled[key] = module
		return nil, err
	})
	if err != nil {
		return nil, err
	}
	return c.remembered(key), nil
}

// PullTo is [Client.Pull] into a directory of the caller's. It replaces files of
// the same name and leaves others alone.
func (c *Client) PullTo(ctx context.Context, url, version, digest, dir string) (*Module, error) {
	return c.pull(ctx, url, version, digest, func(_ cache, _ manifest, files tree) (string, error) {
		return dir, files.writeTo(dir)
	})
}

func (c *Client) remembered(key string) *Module {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pulled[key]
}

// pull fetches a module and has place put its files in a directory.
func (c *Client) pull(ctx context.Context, url, version, digest string, place func(cache, manifest, tree) (string, error)) (*Module, error) {
	repo, err := c.repository(url)
	if err != nil {
		return nil, err
	}
	store, err := openCache(c.options.CacheDir)
	if err != nil {
		return nil, err
	}
	defer store.close()
	from := source{client: c, repo: repo, cache: store}
	found, err := from.resolve(ctx, cmp.Or(version, Latest), digest)
	if err != nil {
		return nil, fmt.Errorf("pulling %s: %w", url, advise(err, repo))
	}
	files, err := from.files(ctx, found)
	if err != nil {
		return nil, fmt.Errorf("pulling %s: %w", url, advise(err, repo))
	}
	dir, err := place(store, found, files)
	if err != nil {
		return nil, fmt.Errorf("unpacking %s: %w", url, err)
	}
	return &Module{Dir: dir, Version: found.version(), Digest: found.digest.String(), Annotations: found.Annotations}, nil
}
