package discovery

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/internal/nearest"
)

// Listing is a kind whose objects can be listed, with the further names that kubectl takes for it.
type Listing struct {
	Kind    schema.GroupKind
	Aliases []string
}

// WithListings returns the discovery with its listings, which come in the server's order of preference.
func (a *APIs) WithListings(listings []Listing) *APIs {
	with, seen := *a, map[schema.GroupKind]bool{}
	for _, listing := range listings {
		if !seen[listing.Kind] {
			seen[listing.Kind], with.listings = true, append(with.listings, listing)
		}
	}
	return &with
}

// Listable returns a resource for each kind whose objects can be listed.
func (a *APIs) Listable() []Resource {
	resources := make([]Resource, len(a.listings))
	for i, listing := range a.listings {
		resources[i], _ = a.Any(listing.Kind, "v1")
	}
	return resources
}

// Named returns the resource that a word means to kubectl: a kind, a plural or a
// short name, alone or followed by a group, or by a version and a group.
func (a *APIs) Named(word string) (Resource, error) {
	name, qualifier, _ := strings.Cut(strings.ToLower(word), ".")
	var known []string
	for i, resource := range a.Listable() {
		names := append([]string{strings.ToLower(resource.Kind), resource.Plural}, a.listings[i].Aliases...)
		version, group, _ := strings.Cut(qualifier, ".")
		_, versioned := a.exact[resource.GroupKind().WithVersion(version)]
		if slices.Contains(names, name) && (strings.HasPrefix(resource.Group, qualifier) || versioned && group == resource.Group) {
			return resource, nil
		}
		for _, candidate := range names {
			if qualifier != "" && resource.Group != "" {
				candidate += "." + resource.Group
			}
			known = append(known, candidate)
		}
	}
	return Resource{}, fmt.Errorf(`the cluster has no kind %q%s ("kubectl api-resources" lists them)`, word, nearest.Hint(word, known))
}
