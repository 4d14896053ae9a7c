package oci

import (
	"bytes"
	"cmp"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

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
