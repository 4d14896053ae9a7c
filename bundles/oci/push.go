package oci

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/mod/semver"
	"golang.org/x/sync/errgroup"
)

// PushRequest says what to push, and where.
type PushRequest struct {
	// Dir is the module's directory.
	Dir string
	URL string
	// Version becomes the tag: a semantic version with no "v" and no "+build".
	Version string
	// Latest moves the tag [Latest] to this version too.
	Latest bool
	// ResolveSymlinks packs what links point at. Without it a link is an error.
	ResolveSymlinks bool
	Annotations     map[string]string
}

// Pushed says where a module went.
type Pushed struct {
	// URL includes the digest.
	URL        string `json:"url"`
	Repository string `json:"repository"`
	Version    string `json:"version"`
	Digest     string `json:"digest"`
}

// Push packs a module, less what its timoni.ignore names, and uploads it.
func (c *Client) Push(ctx context.Context, request PushRequest) (Pushed, error) {
	repo, err := c.repository(request.URL)
	if err != nil {
		return Pushed{}, err
	}
	if !isVersion(request.Version) {
		return Pushed{}, fmt.Errorf(`version %q must be like 1.2.3 or 1.2.3-rc.1, with no "v" and no "+build"`, request.Version)
	}
	image, err := buildImage(ctx, request)
	if err != nil {
		return Pushed{}, fmt.Errorf("packing %s: %w", request.Dir, err)
	}
	digest, err := image.Digest()
	if err != nil {
		return Pushed{}, err
	}
	pusher, err := remote.NewPusher(c.remoteOptions()...)
	if err != nil {
		return Pushed{}, err
	}
	tag := repo.Tag(request.Version)
	err = upload(ctx, pusher, tag, image)
	// Latest waits for the version, which a registry may refuse to overwrite.
	if err == nil && request.Latest {
		tag = repo.Tag(Latest)
		err = pusher.Put(ctx, tag, image)
	}
	if err != nil {
		return Pushed{}, fmt.Errorf("pushing %s%s: %w", Scheme, tag, advise(err, repo))
	}
	return Pushed{URL: Scheme + repo.Name() + "@" + digest.String(), Repository: repo.Name(), Version: request.Version, Digest: digest.String()}, nil
}

// upload starts on the blobs while the pusher still asks whether the registry has
// the image. The pusher sends each of them once.
func upload(ctx context.Context, pusher *remote.Pusher, tag name.Tag, image v1.Image) error {
	layers, layersErr := image.Layers()
	config, configErr := partial.ConfigLayer(image)
	if err := errors.Join(layersErr, configErr); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, blob := range append(layers, config) {
		group.Go(func() error { return pusher.Upload(ctx, tag.Repository, blob) })
	}
	group.Go(func() error { return pusher.Push(ctx, tag, image) })
	return group.Wait()
}

func isVersion(tag string) bool {
	return semver.Canonical("v"+tag) == "v"+tag
}

func buildImage(ctx context.Context, request PushRequest) (v1.Image, error) {
	files, err := pack(request.Dir, request.ResolveSymlinks)
	if err != nil {
		return nil, err
	}
	annotations, err := annotate(ctx, request, files)
	if err != nil {
		return nil, err
	}
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), configMediaType)
	image, _ = mutate.Annotations(image, annotations).(v1.Image)
	vendor, own := files.split()
	if image, err = appendLayer(image, vendor, "module/vendor"); err != nil {
		return nil, err
	}
	return appendLayer(image, own, "module")
}

func appendLayer(image v1.Image, files tree, contentType string) (v1.Image, error) {
	archive, err := files.archive()
	if err != nil {
		return nil, err
	}
	return mutate.Append(image, mutate.Addendum{
		Layer:       static.NewLayer(archive, layerMediaType),
		Annotations: map[string]string{contentTypeAnnotation: contentType},
	})
}
