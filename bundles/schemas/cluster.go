package schemas

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/kube-openapi/pkg/handler3"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

const parallelRequests = 8

// FromCluster returns the packages under k8s.io for the built-in kinds that a
// cluster serves, from its OpenAPI. Unless minor is empty or "latest", the cluster
// must have that version, such as 1.34.
func FromCluster(ctx context.Context, config *rest.Config, minor string) ([]Package, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	// The discovery client's own methods take no context.
	get := func(ctx context.Context, path string, into any) error {
		body, err := client.RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").Do(ctx).Raw()
		if err != nil {
			return err
		}
		return json.Unmarshal(body, into)
	}
	var server struct{ GitVersion string }
	if err := get(ctx, "/version", &server); err != nil {
		return nil, err
	}
	if err := checkVersion(server.GitVersion, minor); err != nil {
		return nil, err
	}
	var index handler3.OpenAPIV3Discovery
	if err := get(ctx, "/openapi/v3", &index); err != nil {
		return nil, err
	}
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(index.Paths)), func(path string) bool { return !isBuiltIn(path) })
	documents := make([]struct {
		Components struct{ Schemas spec.Definitions }
	}, len(paths))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, path := range paths {
		group.Go(func() error { return get(ctx, "/openapi/v3/"+path, &documents[i]) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	all := spec.Definitions{}
	for _, document := range documents {
		maps.Copy(all, document.Components.Schemas)
	}
	return fromOpenAPI(all)
}

func checkVersion(served, minor string) error {
	if minor == "" || minor == "latest" {
		return nil
	}
	want, err := version.ParseGeneric(minor)
	if err != nil {
		return fmt.Errorf("version %q must be like 1.34", minor)
	}
	if got, err := version.ParseGeneric(served); err != nil || got.Major() != want.Major() || got.Minor() != want.Minor() {
		return fmt.Errorf("the cluster has version %s, not %s; schemas come from the cluster, so choose one of that version", served, minor)
	}
	return nil
}

// isBuiltIn reports whether path, such as apis/apps/v1, is a version of one of
// Kubernetes' own groups. An aggregated API that is down is thus never asked.
func isBuiltIn(path string) bool {
	steps := strings.Split(path, "/")
	return path == "api/v1" || len(steps) == 3 && steps[0] == "apis" &&
		(scheme.Scheme.IsGroupRegistered(steps[1]) || steps[1] == "apiextensions.k8s.io" || steps[1] == "apiregistration.k8s.io")
}
