// Package live answers what sources ask about a cluster while they build an instance.
package live

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply/internal/journal"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/parallel"
	"berth.dev/berth/inventory"
	"berth.dev/berth/inventory/foreign"
	"berth.dev/berth/object"
)

// Cluster implements [object.Cluster].
type Cluster struct {
	Client *cluster.Client
	Store  *inventory.Store
}

// Capabilities implements [object.Cluster].
func (c Cluster) Capabilities(ctx context.Context) (version string, apis []string, err error) {
	err = parallel.Do(func() (err error) {
		version, err = c.Client.Version(ctx)
		return err
	}, func() error {
		served, err := c.Client.Discover(ctx)
		if err != nil {
			return err
		}
		for _, kind := range served.Kinds() {
			apis = append(apis, kind.GroupVersion().String(), kind.GroupVersion().String()+"/"+kind.Kind)
		}
		return nil
	})
	return version, apis, err
}

// Lookup implements [object.Cluster].
func (c Cluster) Lookup(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
	apis, err := c.Client.Discover(ctx)
	if err != nil {
		return nil, err
	}
	wanted := schema.FromAPIVersionAndKind(apiVersion, kind)
	resource, served := apis.Exact(wanted)
	switch {
	case !served && apis.Unavailable(wanted.Group):
		return nil, apis.NotServed(wanted)
	case !served, resource.Namespaced && namespace == "" && name != "":
		return nil, nil
	case !resource.Namespaced:
		namespace = ""
	}
	if name != "" {
		found, err := c.Client.Get(ctx, resource, namespace, name)
		if found == nil {
			return nil, err
		}
		return found.Object, nil
	}
	query := cluster.Query{Resource: resource, Namespace: namespace}
	if resource.GroupVersionKind == discovery.Secrets.GroupVersionKind {
		// Every run changes them, so a chart that saw them would never be unchanged.
		query.Labels = inventory.OtherSecrets
	}
	found, _, err := c.Client.List(ctx, query)
	items := make([]any, len(found))
	for i, obj := range found {
		items[i] = obj.Object
	}
	return map[string]any{"items": items}, err
}

// token tells one state of an inventory from another, as far as a source can see.
func token(record *inventory.Record) string {
	latest := record.Latest()
	if latest == nil {
		return "none"
	}
	return fmt.Sprintf("%d %s %s", latest.Number, latest.Manifests.ID, latest.Outcome)
}

// IsOutdated reports whether an instance was built on another state of its inventory.
func IsOutdated(instance object.Instance, record *inventory.Record) bool {
	return instance.Follows != "" && instance.Follows != token(record)
}

// Rebuild builds an instance again, and keeps what its source has no say in.
func Rebuild(ctx context.Context, old object.Instance) (object.Instance, error) {
	if old.Rebuild == nil {
		return old, fmt.Errorf("another run has changed instance %s since its values were read; apply again", old.Name)
	}
	instance, err := old.Rebuild(ctx)
	instance.Bundle, instance.DependsOn, instance.HealthRules = old.Bundle, old.DependsOn, old.HealthRules
	return instance, err
}

// Previous implements [object.Cluster].
func (c Cluster) Previous(ctx context.Context, namespace, name string, kind object.SourceKind) (object.Previous, error) {
	record, err := c.Store.Get(ctx, namespace, name)
	if err != nil {
		return object.Previous{}, journal.ExplainError(ctx, namespace, err)
	}
	previous := object.Previous{Token: token(record), Installed: record.Contents.Installed}
	if latest := record.Latest(); latest != nil {
		previous.Revision = latest.Number
	}
	if previous.Input, err = c.Store.LastInput(ctx, record); err != nil {
		return previous, err
	}
	if len(previous.Input.ChartState) > 0 {
		previous.Undone, err = c.undoneStates(ctx, record)
		return previous, err
	}
	if kind == object.Chart {
		if previous.Helm, err = c.helmRelease(ctx, namespace, name); previous.Helm != nil {
			previous.Installed, previous.Input = true, object.Instance{Source: object.Source{Kind: object.Chart}, Values: previous.Helm.Values}
		}
	} else if previous.Input.Source.Kind == "" {
		previous.Input, err = c.timoniInput(ctx, namespace, name)
	}
	return previous, err
}

// undoneStates returns [object.Previous.Undone].
func (c Cluster) undoneStates(ctx context.Context, record *inventory.Record) ([][]byte, error) {
	var states [][]byte
	for i := len(record.Revisions) - 1; i > 0; i-- {
		revision, before := record.Revisions[i], record.Revisions[i-1]
		if revision.Manifests.ID == before.Manifests.ID {
			continue
		}
		if revision.RollbackTo == 0 {
			break
		}
		undone, err := c.Store.Instance(ctx, record, before)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		states = append(states, undone.ChartState)
	}
	return states, nil
}

func (c Cluster) helmRelease(ctx context.Context, namespace, name string) (*object.HelmRelease, error) {
	selector, err := foreign.HelmSelector(name)
	if err != nil {
		return nil, err
	}
	found, err := parallel.Map([]discovery.Resource{discovery.Secrets, discovery.ConfigMaps}, func(resource discovery.Resource) ([]*unstructured.Unstructured, error) {
		revisions, _, err := c.Client.List(ctx, cluster.Query{Resource: resource, Namespace: namespace, Labels: selector.String()})
		if apierrors.IsForbidden(err) {
			// A takeover needs to list them too, and is refused for it.
			return nil, nil
		}
		return revisions, err
	})
	revisions := slices.Concat(found...)
	if err != nil || len(revisions) == 0 {
		return nil, err
	}
	release, err := foreign.ReadHelm(revisions)
	if err != nil {
		return nil, err
	}
	return release.Deployed, nil
}

func (c Cluster) timoniInput(ctx context.Context, namespace, name string) (object.Instance, error) {
	secret, err := c.Client.Get(ctx, discovery.Secrets, namespace, foreign.TimoniSecretName(name))
	if secret == nil {
		return object.Instance{}, err
	}
	instance, err := foreign.ReadTimoni(secret)
	if err != nil {
		return object.Instance{}, err
	}
	return object.Instance{Source: instance.Source, Values: instance.Values}, nil
}
