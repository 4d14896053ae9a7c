package fetch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"berth.dev/berth/bundles/internal/blobs"
	"berth.dev/berth/bundles/internal/registry"
)

// The media types of a chart in a registry.
const (
	layerMediaType       = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	legacyLayerMediaType = "application/tar+gzip"

	userAgent = "berth"
)

// ErrMediaType marks an artifact that is no chart.
var ErrMediaType = errors.New("the artifact has another media type")

func (c *Client) fromRegistry(ctx context.Context, request Request) (Archive, error) {
	repo, err := c.parseReference(&request)
	if err != nil {
		return Archive{}, err
	}
	archive := Archive{Location: OCIScheme + repo.Name()}
	puller, err := remote.NewPuller(remote.WithAuthFromKeychain(registry.Keychain(request.Creds, helmLogins{})),
		remote.WithTransport(registry.Transport(c.Insecure)), remote.WithUserAgent(userAgent))
	if err != nil {
		return Archive{}, err
	}
	raw, cached := c.cache().Read(request.Digest)
	if !cached {
		raw, err = getManifest(ctx, puller, repo, request)
	}
	if err == nil {
		archive.Digest = blobs.Digest(raw)
		archive.Data, err = c.getLayer(ctx, puller, repo, raw)
	}
	if status := registry.StatusOf(err); status == http.StatusUnauthorized || status == http.StatusForbidden {
		err = fmt.Errorf("%w; check the URL, then log in with 'berth registry login %s' or pass --creds", err, repo.RegistryStr())
	}
	if err != nil {
		return Archive{}, fmt.Errorf("pulling %s: %w", archive.Location, err)
	}
	if !cached {
		c.cache().Write(raw)
	}
	return archive, nil
}

// parseReference returns the repository of a request, and moves a tag or digest
// in its URL, which Helm allows, to the request's own fields.
func (c *Client) parseReference(request *Request) (name.Repository, error) {
	host, path, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(request.Repository, OCIScheme), "/"), "/")
	path, digest, _ := strings.Cut(path, "@")
	path, tag, _ := strings.Cut(path, ":")
	var options []name.Option
	if c.Insecure {
		options = append(options, name.Insecure)
	}
	repo, err := name.NewRepository(host+"/"+path, options...)
	if err != nil || host != "localhost" && !strings.ContainsAny(host, ".:") || CheckDigestForm(digest) != nil {
		// The URL is left out, since it may hold a password.
		return repo, errors.New("a chart's URL must have the form oci://HOST/REPOSITORY, without credentials")
	}
	tag = strings.ReplaceAll(tag, "_", "+")
	request.Version, request.Digest = cmp.Or(request.Version, tag), cmp.Or(request.Digest, digest)
	if tag != "" && tag != request.Version || digest != "" && digest != request.Digest {
		return repo, errors.New("the chart's URL names another version or digest than was given beside it; give one of them")
	}
	return repo, nil
}

func getManifest(ctx context.Context, puller *remote.Puller, repo name.Repository, request Request) ([]byte, error) {
	var ref name.Reference = repo.Digest(request.Digest)
	if request.Digest == "" {
		tag, err := chooseTag(ctx, puller, repo, request.Version)
		if err != nil {
			return nil, err
		}
		// A tag cannot hold the plus sign of a version.
		ref = repo.Tag(strings.ReplaceAll(tag, "+", "_"))
	}
	found, err := puller.Get(ctx, ref)
	if registry.StatusOf(err) == http.StatusNotFound {
		return nil, fmt.Errorf("the registry has no %s of the chart; check the URL and the version", ref.Identifier())
	} else if err != nil {
		return nil, err
	}
	return found.Manifest, nil
}

func chooseTag(ctx context.Context, puller *remote.Puller, repo name.Repository, wanted string) (string, error) {
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(wanted, "v")); err == nil {
		return wanted, nil
	}
	tags, err := puller.List(ctx, repo)
	if err != nil {
		return "", err
	}
	for i, tag := range tags {
		tags[i] = strings.ReplaceAll(tag, "_", "+")
	}
	version, err := Choose(tags, wanted)
	if errors.Is(err, errNoVersion) && wanted == "" && slices.Contains(tags, "latest") {
		return "latest", nil
	}
	return version, err
}

func (c *Client) getLayer(ctx context.Context, puller *remote.Puller, repo name.Repository, raw []byte) ([]byte, error) {
	manifest, err := v1.ParseManifest(bytes.NewReader(raw))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMediaType, err)
	}
	i := slices.IndexFunc(manifest.Layers, func(layer v1.Descriptor) bool {
		return layer.MediaType == layerMediaType || layer.MediaType == legacyLayerMediaType
	})
	if manifest.Config.MediaType != registry.ChartMediaType || i < 0 {
		return nil, fmt.Errorf("%w, %q", ErrMediaType, cmp.Or(manifest.Config.MediaType, manifest.MediaType))
	}
	// The layer is found by its digest in this manifest, so no tag is read again.
	if c.Verify != nil {
		if err := c.Verify(ctx, OCIScheme+repo.Name(), blobs.Digest(raw)); err != nil {
			return nil, err
		}
	}
	digest := manifest.Layers[i].Digest.String()
	if data, cached := c.cache().Read(digest); cached {
		return data, nil
	}
	layer, err := puller.Layer(ctx, repo.Digest(digest))
	if err != nil {
		return nil, err
	}
	// The reader fails at the end unless the content has the digest.
	body, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := ReadAtMost(body, MaxArchive)
	if err == nil {
		c.cache().Write(data)
	}
	return data, err
}
