package cluster

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	discoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/discovery"
)

// The two versions of aggregated discovery have the same shape.
const acceptDiscovery = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList," +
	"application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json"

// discoveryCache lets one caller at a time discover, and the others share its outcome.
type discoveryCache struct {
	turn    chan struct{}
	expired atomic.Bool
	apis    *discovery.APIs
	failure error
	// endedAt is when the last discovery ended.
	endedAt time.Time
}

// Discover returns the last discovery, making one if there is none.
func (c *Client) Discover(ctx context.Context) (*discovery.APIs, error) {
	return c.Rediscover(ctx, nil)
}

// DiscoverKinds is Discover, but does not take a discovery from before since that lacks one of the kinds.
func (c *Client) DiscoverKinds(ctx context.Context, since time.Time, kinds ...schema.GroupVersionKind) (*discovery.APIs, error) {
	return c.discoverUnless(ctx, func(d *discoveryCache) bool { return d.endedAt.After(since) || d.apis.Serves(kinds...) })
}

// Rediscover returns a discovery newer than outdated. Callers that hold the same outdated one share it.
func (c *Client) Rediscover(ctx context.Context, outdated *discovery.APIs) (*discovery.APIs, error) {
	return c.discoverUnless(ctx, func(d *discoveryCache) bool { return d.apis != outdated })
}

// ExpireDiscovery makes the next caller discover anew.
func (c *Client) ExpireDiscovery() { c.discovery.expired.Store(true) }

func (c *Client) discoverUnless(ctx context.Context, current func(*discoveryCache) bool) (*discovery.APIs, error) {
	d, asked := &c.discovery, time.Now()
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return nil, c.transport.markUnreachable(context.Cause(ctx))
	}
	if d.expired.Swap(false) {
		d.apis = nil
	}
	switch {
	case d.apis != nil && current(d):
		return d.apis, nil
	case d.failure != nil && d.endedAt.After(asked):
		return nil, d.failure
	}
	apis, err := c.discover(ctx)
	if ctx.Err() == nil {
		d.apis, d.failure, d.endedAt = apis, err, time.Now()
	}
	return apis, err
}

func (c *Client) discover(ctx context.Context) (*discovery.APIs, error) {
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
		return nil, &apierr.UnreachableError{Err: errors.New("it offers no aggregated discovery, which berth needs and Kubernetes has had since 1.27")}
	}
	return newAPIs(append(documents[0].Items, documents[1].Items...)), nil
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

func newAPIs(groups []discoveryv2.APIGroupDiscovery) *discovery.APIs {
	var (
		resources   []discovery.Resource
		unavailable []string
		listings    []discovery.Listing
	)
	for _, group := range groups {
		// Versions come in the server's order of preference.
		for _, version := range group.Versions {
			if version.Freshness == discoveryv2.DiscoveryFreshnessStale {
				unavailable = append(unavailable, group.Name)
				continue
			}
			for _, served := range version.Resources {
				if served.ResponseKind != nil && served.ResponseKind.Kind != "" {
					resources = append(resources, discovery.Resource{
						GroupVersionKind: schema.GroupVersionKind{Group: group.Name, Version: version.Version, Kind: served.ResponseKind.Kind},
						Plural:           served.Resource,
						Namespaced:       served.Scope == discoveryv2.ScopeNamespace,
						NoStatus:         !slices.ContainsFunc(served.Subresources, func(sub discoveryv2.APISubresourceDiscovery) bool { return sub.Subresource == "status" }),
					})
					if slices.Contains(served.Verbs, "list") {
						listings = append(listings, discovery.Listing{Kind: resources[len(resources)-1].GroupKind(), Aliases: append(served.ShortNames, served.SingularResource)})
					}
				}
			}
		}
	}
	return discovery.New(resources, unavailable...).WithListings(listings)
}
