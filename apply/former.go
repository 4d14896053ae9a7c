package apply

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/inventory/foreign"
	"berth.dev/berth/object"
)

var configMapKind = schema.GroupKind{Kind: "ConfigMap"}

// formerApp is an app as another tool has recorded it.
type formerApp struct {
	foreign.Record

	// name is the one its users know it by.
	name    string
	members []foreign.Member
}

// readFormer fetches the record of the app that marked an object in namespace.
// It returns nil if there is none to be found.
func (j *job) readFormer(ctx context.Context, app foreign.App, namespace string) (*formerApp, error) {
	switch app.Tool { //nolint:exhaustive // the other tools keep no record that berth takes over
	case foreign.Timoni:
		instance, err := j.readTimoni(ctx, app.Namespace, app.Name)
		if instance == nil {
			return nil, err
		}
		return &formerApp{Record: instance.Record, name: app.Name, members: instance.Members}, nil
	case foreign.Helm:
		return j.readHelm(ctx, app)
	case foreign.Kapp:
		return j.readKapp(ctx, app, namespace)
	case foreign.ApplySet:
		return j.readApplySet(ctx, app, namespace)
	}
	return nil, nil //nolint:nilnil // see above
}

func (j *job) readHelm(ctx context.Context, app foreign.App) (*formerApp, error) {
	selector, err := foreign.HelmSelector(app.Name)
	if err != nil {
		return nil, err
	}
	revisions, err := j.find(ctx, []schema.GroupKind{secretKind, configMapKind}, []string{app.Namespace}, selector)
	if len(revisions) == 0 || err != nil {
		return nil, err
	}
	release, err := foreign.ReadHelm(revisions)
	if err != nil {
		return nil, err
	}
	return &formerApp{Record: release.Record, name: app.Name, members: release.Members}, nil
}

func (j *job) readKapp(ctx context.Context, app foreign.App, namespace string) (*formerApp, error) {
	selector, err := labels.Parse(foreign.KappSelector)
	if err != nil {
		return nil, err
	}
	records, err := j.findRecords(ctx, []schema.GroupKind{configMapKind}, namespace, selector)
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		kapp, err := foreign.ReadKapp(record)
		if err != nil || kapp.App.Name != app.Name {
			continue
		}
		former := &formerApp{Record: kapp.Record, name: kapp.Name}
		for _, changes := range kapp.ChangeSelectors {
			history, err := j.find(ctx, []schema.GroupKind{configMapKind}, []string{record.GetNamespace()}, changes)
			if err != nil {
				return nil, err
			}
			for _, change := range history {
				// The history goes first, since only the record leads to it.
				former.Storage = slices.Insert(former.Storage, 0, object.RefOf(change))
			}
		}
		kinds := kapp.Kinds
		if kinds == nil {
			kinds = j.everyKind()
		}
		return former, j.findMembers(ctx, former, kinds, kapp.Namespaces, kapp.Selector)
	}
	return nil, nil //nolint:nilnil // an app that is named by its label has no record
}

func (j *job) readApplySet(ctx context.Context, app foreign.App, namespace string) (*formerApp, error) {
	selector, err := foreign.ApplySetSelector(app.Name)
	if err != nil {
		return nil, err
	}
	parents, err := j.findRecords(ctx, []schema.GroupKind{secretKind, configMapKind}, namespace, selector)
	if len(parents) == 0 || err != nil {
		return nil, err
	}
	parent, err := foreign.ReadApplySet(parents[0])
	if err != nil {
		return nil, err
	}
	former := &formerApp{Record: parent.Record, name: parents[0].GetName()}
	return former, j.findMembers(ctx, former, parent.Kinds, parent.Namespaces, parent.Selector)
}

// findRecords looks for records whose namespace the marks do not tell: everywhere,
// or for a user who may not, beside the object and the instance.
func (j *job) findRecords(ctx context.Context, kinds []schema.GroupKind, namespace string, selector labels.Selector) ([]*unstructured.Unstructured, error) {
	records, err := j.find(ctx, kinds, []string{""}, selector)
	if apierrors.IsForbidden(err) {
		return j.find(ctx, kinds, filter([]string{j.namespace, namespace}, func(n string) bool { return n != "" }), selector)
	}
	return records, err
}

// findMembers serves the tools whose records list no objects.
func (j *job) findMembers(ctx context.Context, former *formerApp, kinds []schema.GroupKind, namespaces []string, selector labels.Selector) error {
	found, err := j.find(ctx, kinds, namespaces, selector)
	for _, obj := range found {
		if former.App.Owns(obj) {
			former.members = append(former.members, foreign.Member{Ref: object.RefOf(obj), Version: obj.GroupVersionKind().Version})
		}
	}
	return err
}

func (j *job) everyKind() []schema.GroupKind {
	var kinds []schema.GroupKind
	for _, kind := range j.catalog.Kinds() {
		if !slices.Contains(kinds, kind.GroupKind()) {
			kinds = append(kinds, kind.GroupKind())
		}
	}
	return kinds
}

func (j *job) find(ctx context.Context, kinds []schema.GroupKind, namespaces []string, selector labels.Selector) ([]*unstructured.Unstructured, error) {
	var queries []cluster.Query
	for _, kind := range kinds {
		resource, served := j.catalog.Any(kind, "v1")
		for _, namespace := range namespaces {
			query := cluster.Query{Resource: resource, Labels: selector.String()}
			if resource.Namespaced {
				query.Namespace = namespace
			}
			if served && !slices.Contains(queries, query) {
				queries = append(queries, query)
			}
		}
	}
	found := make([][]*unstructured.Unstructured, len(queries))
	err := each(queries, func(query cluster.Query) error {
		objs, _, err := j.client.List(ctx, query)
		if found[slices.Index(queries, query)] = objs; err != nil && !apierrors.IsMethodNotSupported(err) && !apierrors.IsNotFound(err) {
			return fmt.Errorf("listing %s: %w", query.Resource.Plural, err)
		}
		return nil
	})
	return slices.Concat(found...), err
}
