package oci

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/mod/semver"
	"golang.org/x/sync/errgroup"

	"berth.dev/berth/bundles/internal/program"
	"berth.dev/berth/bundles/internal/registry"
)

// PushRequest says what to push, and where.
type PushRequest struct {
	// Dir is the module's directory.
	Dir string
	URL string
	// Version becomes the tag: a semantic version with no "v" and no "+build".
	Version string
	// Latest moves the tag [Latest] to this version too, unless it is at a higher one.
	Latest bool
	// Overwrite allows replacing a published version with other content.
	Overwrite bool
	// ResolveSymlinks packs what links point at. Without it a link is an error.
	ResolveSymlinks bool
	Annotations     map[string]string
	// Sign, if set, has the cosign on PATH sign the module before [Latest] moves.
	Sign *Signing
}

// Pushed says where a module went.
type Pushed struct {
	// URL includes the digest.
	URL        string `json:"url"`
	Repository string `json:"repository"`
	Version    string `json:"version"`
	Digest     string `json:"digest"`
	// LatestStaysAt is the higher version that kept the tag [Latest], if any.
	LatestStaysAt string `json:"-"`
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
	if request.Sign != nil {
		if err := program.Find(cosign); err != nil {
			return Pushed{}, fmt.Errorf("cannot sign: %w", err)
		}
	}
	image, err := buildImage(ctx, request)
	if err != nil {
		return Pushed{}, fmt.Errorf("packing %s: %w", request.Dir, err)
	}
	digest, err := image.Digest()
	if err != nil {
		return Pushed{}, err
	}
	pushed := Pushed{URL: Scheme + repo.Name() + "@" + digest.String(), Repository: repo.Name(), Version: request.Version, Digest: digest.String()}
	if err := c.publish(ctx, repo, image, request, &pushed); err != nil {
		return Pushed{}, fmt.Errorf("pushing to %s%s: %w", Scheme, repo, registryError(err, repo))
	}
	return pushed, nil
}

func (c *Client) publish(ctx context.Context, repo name.Repository, image v1.Image, request PushRequest, pushed *Pushed) error {
	session, err := c.pushSession(ctx, repo)
	if err != nil {
		return err
	}
	if !request.Overwrite {
		existing, err := lookUp(ctx, repo.Tag(request.Version), session)
		if err != nil {
			return err
		}
		if existing != nil && existing.Digest.String() != pushed.Digest {
			return fmt.Errorf("version %s is %w (%s)", request.Version, ErrPublished, existing.Digest)
		}
	}
	pusher, err := remote.NewPusher(session)
	if err != nil {
		return err
	}
	// The tag latest moves last, since the registry may refuse to overwrite the version.
	if err := upload(ctx, pusher, repo.Tag(request.Version), image); err != nil {
		return err
	}
	if request.Sign != nil {
		if err := c.sign(ctx, repo.Digest(pushed.Digest), *request.Sign); err != nil {
			return fmt.Errorf("version %s is published but not signed: %w; correct that and push it again", request.Version, err)
		}
	}
	if !request.Latest {
		return nil
	}
	latest, err := lookUp(ctx, repo.Tag(Latest), session)
	if err != nil {
		return err
	}
	if latest != nil {
		if held, err := parseManifest(latest.Manifest); err == nil && semver.Compare("v"+held.version(), "v"+request.Version) > 0 {
			pushed.LatestStaysAt = held.version()
			return nil
		}
	}
	return pusher.Put(ctx, repo.Tag(Latest), image)
}

// pushSession logs in once with the scope to push, for reads too: with the scope
// to pull, some registries deny a repository that does not exist yet.
func (c *Client) pushSession(ctx context.Context, repo name.Repository) (remote.Option, error) {
	auth, err := authn.Resolve(ctx, c.keychain(), repo)
	if err != nil {
		return nil, err
	}
	retrying := transport.NewRetry(c.transport, transport.WithRetryStatusCodes(http.StatusRequestTimeout, http.StatusTooManyRequests,
		http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout))
	session, err := transport.NewWithContext(ctx, repo.Registry, auth, transport.NewUserAgent(retrying, userAgent), []string{repo.Scope(transport.PushScope)})
	return remote.WithTransport(session), err
}

// lookUp returns nil for a tag that does not exist.
func lookUp(ctx context.Context, tag name.Tag, session remote.Option) (*remote.Descriptor, error) {
	found, err := remote.Get(tag, session, remote.WithContext(ctx))
	if registry.StatusOf(err) == http.StatusNotFound {
		return nil, nil //nolint:nilnil // a missing tag is not an error
	}
	return found, err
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
	if err := files.check(); err != nil {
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
