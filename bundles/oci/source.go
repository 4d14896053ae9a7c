package oci

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"berth.dev/berth/bundles/internal/registry"
)

// source is one repository, read through the cache.
type source struct {
	client *Client
	repo   name.Repository
	cache  cache
}

func (s source) resolve(ctx context.Context, tag, digest string) (manifest, error) {
	if !regexp.MustCompile(`^\w[\w.-]{0,127}$`).MatchString(tag) {
		return manifest{}, fmt.Errorf("version %q %w: give one exact version, such as 1.2.3", tag, ErrNotATag)
	}
	if digest == "" {
		return s.fetchManifest(ctx, s.repo.Tag(tag))
	}
	pin, err := v1.NewHash(digest)
	if err != nil || pin.Algorithm != "sha256" {
		return manifest{}, fmt.Errorf("digest %q must be sha256: and 64 hexadecimal digits", digest)
	}
	raw, cached := s.cache.Read(pin.String())
	if tag == Latest {
		if cached {
			return parseManifest(raw)
		}
		return s.fetchManifest(ctx, s.repo.Digest(digest))
	}
	if cached {
		if known, err := parseManifest(raw); errors.Is(err, ErrChart) {
			return manifest{}, err
		} else if err == nil && known.version() == tag {
			return s.confirmTag(ctx, tag, known)
		}
	}
	if raw, err = s.downloadPinned(ctx, tag, pin); err != nil {
		return manifest{}, err
	}
	return s.cacheManifest(raw)
}

// confirmTag checks that tag has not moved away from a cached module. If the
// registry does not answer, the cached module is used, since its digest matches.
func (s source) confirmTag(ctx context.Context, tag string, known manifest) (manifest, error) {
	// The request gets no deadline, because the puller caches a failed login and
	// would then fail every other pull from the repository.
	answer := make(chan error, 1)
	go func() {
		_, err := s.downloadPinned(ctx, tag, known.digest)
		answer <- err
	}()
	select {
	case err := <-answer:
		status := registry.StatusOf(err)
		refused := status != 0 && status < http.StatusInternalServerError && status != http.StatusTooManyRequests
		if refused || errors.Is(err, errMoved) {
			return manifest{}, err
		}
	case <-time.After(s.client.tagTimeout):
	}
	return known, ctx.Err()
}

var errMoved = errors.New("digest mismatch")

func (s source) downloadPinned(ctx context.Context, tag string, pin v1.Hash) ([]byte, error) {
	raw, err := s.download(ctx, s.repo.Tag(tag))
	if got := digestOf(raw); err == nil && got != pin {
		return nil, fmt.Errorf("%w: version %s is %s, not %s; if the tag was moved on purpose, pin the new digest", errMoved, tag, got, pin)
	}
	return raw, err
}

func (s source) fetchManifest(ctx context.Context, ref name.Reference) (manifest, error) {
	raw, err := s.download(ctx, ref)
	if err != nil {
		return manifest{}, err
	}
	return s.cacheManifest(raw)
}

func (s source) download(ctx context.Context, ref name.Reference) ([]byte, error) {
	puller, err := s.client.puller()
	if err != nil {
		return nil, err
	}
	found, err := puller.Get(ctx, ref)
	if err != nil {
		return nil, err
	}
	return found.Manifest, nil
}

func (s source) cacheManifest(raw []byte) (manifest, error) {
	parsed, err := parseManifest(raw)
	if err != nil {
		return manifest{}, err
	}
	if _, cached := s.cache.Read(parsed.digest.String()); !cached {
		s.cache.Write(raw)
	}
	return parsed, nil
}

// files returns the module's layers, laid over each other in order.
func (s source) files(ctx context.Context, m manifest) (tree, error) {
	layers, err := contentLayers(m)
	if err != nil {
		return nil, err
	}
	blobs := make([][]byte, len(layers))
	group, ctx := errgroup.WithContext(ctx)
	for i, layer := range layers {
		group.Go(func() (err error) {
			blobs[i], err = s.blob(ctx, layer)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return readLayers(blobs)
}

func (s source) blob(ctx context.Context, layer v1.Descriptor) ([]byte, error) {
	if data, cached := s.cache.Read(layer.Digest.String()); cached {
		return data, nil
	}
	puller, err := s.client.puller()
	if err != nil {
		return nil, err
	}
	remote, err := puller.Layer(ctx, s.repo.Digest(layer.Digest.String()))
	if err != nil {
		return nil, err
	}
	body, err := remote.Compressed()
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	data, err := io.ReadAll(io.LimitReader(body, layer.Size))
	if err != nil {
		return nil, fmt.Errorf("reading layer %s: %w", layer.Digest, err)
	}
	if digestOf(data) != layer.Digest {
		return nil, fmt.Errorf("layer %s does not match its digest; try again, or push the module again", layer.Digest)
	}
	s.cache.Write(data)
	return data, nil
}

// manifest is a module's manifest and the digest of its bytes.
type manifest struct {
	*v1.Manifest

	digest v1.Hash
}

func parseManifest(raw []byte) (manifest, error) {
	parsed, err := v1.ParseManifest(bytes.NewReader(raw))
	if err != nil {
		return manifest{}, fmt.Errorf("reading the manifest: %w", err)
	}
	if parsed.Config.MediaType == registry.ChartMediaType {
		return manifest{}, fmt.Errorf("%w and not a module", ErrChart)
	}
	if parsed.Config.MediaType != configMediaType {
		return manifest{}, fmt.Errorf("this is not a module: its type is %q, not %q; check the URL",
			cmp.Or(parsed.Config.MediaType, parsed.MediaType), configMediaType)
	}
	return manifest{Manifest: parsed, digest: digestOf(raw)}, nil
}

func (m manifest) version() string {
	return cmp.Or(m.Annotations[versionAnnotation], m.Annotations[revisionAnnotation])
}

func contentLayers(m manifest) ([]v1.Descriptor, error) {
	var layers []v1.Descriptor
	room := int64(maxBytes)
	for _, layer := range m.Layers {
		if layer.MediaType != layerMediaType {
			continue
		}
		if layer.Size < 0 || layer.Size > room || len(layers) == maxLayers {
			return nil, errTooLarge
		}
		room -= layer.Size
		layers = append(layers, layer)
	}
	if len(layers) == 0 {
		return nil, fmt.Errorf("the module has no layer of type %s; push it again", layerMediaType)
	}
	return layers, nil
}
