package cluster

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	discoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"
)

// The two versions of aggregated discovery have the same shape.
const acceptDiscovery = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList," +
	"application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json"

// Resource is a kind at one version, with what is needed to address it.
type Resource struct {
	schema.GroupVersionKind

	Plural     string
	Namespaced bool
	// NoStatus says that the resource is known to have no status subresource.
	NoStatus bool
}

// Secrets is the one resource that is needed before discovery, and that every server has.
var Secrets = Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Secret"}, Plural: "secrets", Namespaced: true}

// APIVersion returns the value of an object's apiVersion field.
func (r Resource) APIVersion() string { return r.GroupVersion().String() }

// Catalog is what the server serves, as of one discovery.
type Catalog struct {
	exact     map[schema.GroupVersionKind]Resource
	preferred map[schema.GroupKind]Resource
	broken    map[string]bool
	made      time.Time
}

// Exact returns the resource that serves a kind at the given version.
func (c *Catalog) Exact(kind schema.GroupVersionKind) (Resource, bool) {
	resource, ok := c.exact[kind]
	return resource, ok
}

// Any returns a resource that serves the kind: at the given version if that is
// still served, else at the one the server prefers.
func (c *Catalog) Any(kind schema.GroupKind, version string) (Resource, bool) {
	if resource, ok := c.exact[kind.WithVersion(version)]; ok {
		return resource, true
	}
	resource, ok := c.preferred[kind]
	return resource, ok
}

// Broken reports whether the server failed to discover a group. A kind that is
// missing from such a group may well exist.
func (c *Catalog) Broken(group string) bool { return c.broken[group] }

// Kinds returns every kind and version that is served.
func (c *Catalog) Kinds() []schema.GroupVersionKind { return slices.Collect(maps.Keys(c.exact)) }

// Catalog returns the last discovery, making one if there is none.
func (c *Client) Catalog(ctx context.Context) (*Catalog, error) {
	return c.Rediscover(ctx, nil)
}

// CatalogFor returns the last discovery, or a new one if that is older than since
// and lacks one of the kinds.
func (c *Client) CatalogFor(ctx context.Context, since time.Time, kinds ...schema.GroupVersionKind) (*Catalog, error) {
	catalog, err := c.Catalog(ctx)
	if err == nil && catalog.made.Before(since) && slices.ContainsFunc(kinds, func(kind schema.GroupVersionKind) bool { return catalog.exact[kind].Plural == "" }) {
		return c.Rediscover(ctx, catalog)
	}
	return catalog, err
}

// ExpireCatalog makes the next caller discover anew.
func (c *Client) ExpireCatalog() { c.discovery.expired.Store(true) }

// discovery lets one caller at a time discover, and the others share its outcome.
type discovery struct {
	turn     chan struct{}
	expired  atomic.Bool
	catalog  *Catalog
	failure  error
	failedAt time.Time
}

// Rediscover returns a catalog newer than outdated. Callers that hold the same
// outdated catalog share one discovery.
func (c *Client) Rediscover(ctx context.Context, outdated *Catalog) (*Catalog, error) {
	d, asked := &c.discovery, time.Now()
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return nil, c.transport.markUnreachable(context.Cause(ctx))
	}
	if d.expired.Swap(false) {
		d.catalog = nil
	}
	switch {
	case d.catalog != nil && d.catalog != outdated:
		return d.catalog, nil
	case d.failedAt.After(asked):
		return nil, d.failure
	}
	catalog, err := c.discover(ctx)
	if err == nil {
		d.catalog = catalog
	} else if ctx.Err() == nil {
		d.failure, d.failedAt = err, time.Now()
	}
	return catalog, err
}

func (c *Client) discover(ctx context.Context) (*Catalog, error) {
	// client-go asks for the two documents in turn, which costs a round trip.
	var (
		documents [2]discoveryv2.APIGroupDiscoveryList
		group     errgroup.Group
	)
	for i, path := range []string{"/api", "/apis"} {
		group.Go(func() error {
			return decode(do(ctx, c.rest.Get().AbsPath(path).SetHeader("Accept", acceptDiscovery)), &documents[i])
		})
	}
	if err := group.Wait(); err != nil {
		return nil, explainNotKubernetes(err)
	}
	if len(documents[0].Items) == 0 {
		return nil, &UnreachableError{Err: errors.New("it offers no aggregated discovery, which berth needs and Kubernetes has had since 1.27")}
	}
	return newCatalog(append(documents[0].Items, documents[1].Items...)), nil
}

// explainNotKubernetes recognises, in the failure of a request that every API server
// serves, something else at that address, such as a login page.
func explainNotKubernetes(err error) error {
	var status apierrors.APIStatus
	unparsable, _ := kjson.SyntaxErrorOffset(err)
	if unparsable || errors.As(err, &status) && status.Status().Code < http.StatusInternalServerError &&
		!apierrors.IsUnauthorized(err) && !apierrors.IsForbidden(err) && !apierrors.IsTooManyRequests(err) {
		return notKubernetesError(err)
	}
	return err
}

func newCatalog(groups []discoveryv2.APIGroupDiscovery) *Catalog {
	catalog := &Catalog{
		exact:     map[schema.GroupVersionKind]Resource{},
		preferred: map[schema.GroupKind]Resource{},
		broken:    map[string]bool{},
		made:      time.Now(),
	}
	for _, group := range groups {
		// Versions come in the server's order of preference.
		for _, version := range group.Versions {
			if version.Freshness == discoveryv2.DiscoveryFreshnessStale {
				catalog.broken[group.Name] = true
				continue
			}
			for _, served := range version.Resources {
				if served.ResponseKind != nil && served.ResponseKind.Kind != "" {
					catalog.add(Resource{
						GroupVersionKind: schema.GroupVersionKind{Group: group.Name, Version: version.Version, Kind: served.ResponseKind.Kind},
						Plural:           served.Resource,
						Namespaced:       served.Scope == discoveryv2.ScopeNamespace,
						NoStatus:         !slices.ContainsFunc(served.Subresources, func(sub discoveryv2.APISubresourceDiscovery) bool { return sub.Subresource == "status" }),
					})
				}
			}
		}
	}
	return catalog
}

func (c *Catalog) add(resource Resource) {
	if _, ok := c.exact[resource.GroupVersionKind]; !ok {
		c.exact[resource.GroupVersionKind] = resource
	}
	if _, ok := c.preferred[resource.GroupKind()]; !ok {
		c.preferred[resource.GroupKind()] = resource
	}
}
