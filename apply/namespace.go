package apply

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/object"
)

const createdByLabel = "app.kubernetes.io/created-by"

var namespaceResource = cluster.Resource{GroupVersionKind: namespaceKind.WithVersion("v1"), Plural: "namespaces"}

// readOwnNamespace finds out whether the instance's namespace must be created.
// It is only when it is known to be missing: a user may be unable to look.
func (d *deploy) readOwnNamespace(ctx context.Context) error {
	d.newNamespaces = map[string]bool{}
	if d.record.Exists() {
		return nil
	}
	live, err := d.client.Get(ctx, namespaceResource, "", d.namespace)
	if apierrors.IsForbidden(err) {
		return nil
	}
	d.newNamespaces[d.namespace] = err == nil && live == nil
	return err
}

// readNamespaces finds out which Namespaces of the input are new, since the
// objects in them cannot be tried out where they belong.
func (d *deploy) readNamespaces(ctx context.Context) error {
	namespaces := filter(d.items, func(it *item) bool { return it.ref.GroupKind() == namespaceKind })
	err := d.readUnlisted(ctx, namespaces)
	for _, it := range namespaces {
		d.newNamespaces[it.ref.Name] = it.live == nil
	}
	return err
}

// createOwnNamespace makes room for the record. The namespace is no member of
// the instance unless the input has it too.
func (d *deploy) createOwnNamespace(ctx context.Context, dryRun bool) error {
	if !d.newNamespaces[d.namespace] {
		return nil
	}
	namespace := &unstructured.Unstructured{}
	namespace.SetGroupVersionKind(namespaceResource.GroupVersionKind)
	namespace.SetName(d.namespace)
	namespace.SetLabels(map[string]string{createdByLabel: fieldManager})
	opts := cluster.WriteOptions{Manager: fieldManager, DryRun: dryRun}
	var err error
	if it := d.byRef[object.RefOf(namespace)]; it != nil {
		// A policy may demand the labels that the input gives it.
		_, err = d.client.Apply(ctx, namespaceResource, it.desired.Unstructured, opts)
	} else {
		_, err = d.client.Create(ctx, namespaceResource, namespace, opts)
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating the namespace %s: %w", d.namespace, err)
	}
	return nil
}

// madeByBerth reports whether live is a namespace that berth created for a
// record, which an instance may take in without being told to.
func madeByBerth(live *unstructured.Unstructured) bool {
	return live.GetKind() == namespaceKind.Kind && label(live, createdByLabel) == fieldManager && label(live, instanceLabel) == ""
}

// Namespaces returns the names of the cluster's namespaces.
func (c *Cluster) Namespaces(ctx context.Context) ([]string, error) {
	namespaces, _, err := c.client.List(ctx, cluster.Query{Resource: namespaceResource, MetadataOnly: true})
	names := make([]string, len(namespaces))
	for i, namespace := range namespaces {
		names[i] = namespace.GetName()
	}
	return names, err
}
