package oci

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/mod/semver"
	"golang.org/x/sync/errgroup"
)

// digestLookups is how many digests are asked for at once.
const digestLookups = 16

// ListOptions narrow a listing.
type ListOptions struct {
	// Limit keeps that many of the highest versions; 0 keeps all.
	Limit int
	// WithDigest costs one request for each version.
	WithDigest bool
}

// Version is one tag of a module.
type Version struct {
	Repository string `json:"repository"`
	Version    string `json:"version"`
	Digest     string `json:"digest"`
}

// List returns [Latest], if the module has that tag, and then its versions from
// the highest down. It also returns how many the limit left out.
func (c *Client) List(ctx context.Context, url string, options ListOptions) (versions []Version, omitted int, err error) {
	repo, err := c.repository(url)
	if err != nil {
		return nil, 0, err
	}
	puller, err := c.puller()
	if err != nil {
		return nil, 0, err
	}
	all, err := puller.List(ctx, repo)
	if err != nil {
		return nil, 0, fmt.Errorf("listing %s: %w", url, registryError(err, repo))
	}
	tags, omitted := highest(all, options.Limit)
	versions = make([]Version, len(tags))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(digestLookups)
	for i, tag := range tags {
		versions[i] = Version{Repository: url, Version: tag}
		if options.WithDigest {
			group.Go(func() (err error) {
				versions[i].Digest, err = digestOfTag(ctx, puller, repo.Tag(tag))
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, 0, fmt.Errorf("listing %s: %w", url, registryError(err, repo))
	}
	return versions, omitted, nil
}

func highest(all []string, limit int) (tags []string, omitted int) {
	tags = slices.DeleteFunc(slices.Clone(all), func(tag string) bool { return !isVersion(tag) })
	slices.SortFunc(tags, func(a, b string) int { return semver.Compare("v"+b, "v"+a) })
	if limit > 0 && len(tags) > limit {
		tags, omitted = tags[:limit], len(tags)-limit
	}
	if slices.Contains(all, Latest) {
		tags = slices.Insert(tags, 0, Latest)
	}
	return tags, omitted
}

func digestOfTag(ctx context.Context, puller *remote.Puller, tag name.Tag) (string, error) {
	if found, err := puller.Head(ctx, tag); err == nil {
		return found.Digest.String(), nil
	}
	// Not every registry answers HEAD with a digest.
	found, err := puller.Get(ctx, tag)
	if err != nil {
		return "", err
	}
	return found.Digest.String(), nil
}
