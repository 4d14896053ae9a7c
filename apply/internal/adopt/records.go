package adopt

import (
	"cmp"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory/foreign"
	"berth.dev/berth/object"
)

// previousApp is an app as another tool has recorded it.
type previousApp struct {
	foreign.Record

	// name is the one its users know it by.
	name    string
	members []foreign.Member
	helm    *object.HelmRelease
}

// errNoRecord is an app whose tool keeps no record, or has lost it.
var errNoRecord = errors.New("the app has no record")

// recordReader finds other tools' records.
type recordReader struct {
	v *snapshot.View
	// nearby are the namespaces to look in for a user who may not look everywhere.
	nearby []string
}

func (r recordReader) read(app foreign.App) (*previousApp, error) {
	switch app.Tool { //nolint:exhaustive // the other tools keep no record that berth takes over
	case foreign.Timoni:
		instance, err := Timoni(ownership.Instance{Name: app.Name, Namespace: app.Namespace}, r.v)
		if instance == nil {
			return nil, cmp.Or(err, errNoRecord)
		}
		return &previousApp{Record: instance.Record, name: app.Name, members: instance.Members}, nil
	case foreign.Helm:
		return r.helm(app)
	case foreign.Kapp:
		return r.kapp(app)
	case foreign.ApplySet:
		return r.applySet(app)
	}
	return nil, errNoRecord
}

// Timoni returns timoni's record of an instance, or nil.
func Timoni(instance ownership.Instance, v *snapshot.View) (*foreign.TimoniInstance, error) {
	secret, err := v.Get(object.Ref{Kind: kinds.Secret.Kind, Namespace: instance.Namespace, Name: foreign.TimoniSecretName(instance.Name)}, "v1")
	if apierrors.IsForbidden(err) {
		err = nil
	}
	if secret == nil {
		return nil, err
	}
	return foreign.ReadTimoni(secret)
}

func (r recordReader) helm(app foreign.App) (*previousApp, error) {
	selector, err := foreign.HelmSelector(app.Name)
	if err != nil {
		return nil, err
	}
	revisions, err := r.find([]schema.GroupKind{kinds.Secret, kinds.ConfigMap}, []string{app.Namespace}, selector.String())
	if len(revisions) == 0 || err != nil {
		return nil, cmp.Or(err, errNoRecord)
	}
	release, err := foreign.ReadHelm(revisions)
	if err != nil {
		return nil, err
	}
	return &previousApp{Record: release.Record, name: app.Name, members: release.Members, helm: release.Deployed}, nil
}

func (r recordReader) kapp(app foreign.App) (*previousApp, error) {
	configMaps := []schema.GroupKind{kinds.ConfigMap}
	records, err := r.findAnywhere(configMaps, foreign.KappSelector)
	for _, record := range records {
		kapp, err := foreign.ReadKapp(record)
		if err != nil || kapp.App.Name != app.Name {
			continue
		}
		previous := &previousApp{Record: kapp.Record, name: kapp.Name}
		for _, changes := range kapp.ChangeSelectors {
			history, listErr := r.find(configMaps, []string{record.GetNamespace()}, changes.String())
			// The history goes first, since only the record leads to it.
			previous.Storage, err = append(lists.Map(history, object.RefOf), previous.Storage...), cmp.Or(err, listErr)
		}
		used := kapp.Kinds
		if used == nil {
			used = lists.Map(r.v.APIs.Kinds(), schema.GroupVersionKind.GroupKind)
		}
		return previous, cmp.Or(err, r.findMembers(previous, used, kapp.Namespaces, kapp.Selector))
	}
	// An app that is named by its label has no record.
	return nil, cmp.Or(err, errNoRecord)
}

func (r recordReader) applySet(app foreign.App) (*previousApp, error) {
	selector, err := foreign.ApplySetSelector(app.Name)
	if err != nil {
		return nil, err
	}
	parents, err := r.findAnywhere([]schema.GroupKind{kinds.Secret, kinds.ConfigMap}, selector.String())
	if len(parents) == 0 || err != nil {
		return nil, cmp.Or(err, errNoRecord)
	}
	parent, err := foreign.ReadApplySet(parents[0])
	if err != nil {
		return nil, err
	}
	previous := &previousApp{Record: parent.Record, name: parents[0].GetName()}
	return previous, r.findMembers(previous, parent.Kinds, parent.Namespaces, parent.Selector)
}

// findAnywhere looks for records whose namespace the marks do not tell.
func (r recordReader) findAnywhere(of []schema.GroupKind, selector string) ([]*unstructured.Unstructured, error) {
	records, err := r.find(of, []string{""}, selector)
	if apierrors.IsForbidden(err) {
		return r.find(of, r.nearby, selector)
	}
	return records, err
}

// findMembers serves the tools whose records list no objects.
func (r recordReader) findMembers(previous *previousApp, of []schema.GroupKind, namespaces []string, selector labels.Selector) error {
	found, err := r.find(of, namespaces, selector.String())
	for _, obj := range lists.Filter(found, previous.App.Owns) {
		previous.members = append(previous.members, foreign.Member{Ref: object.RefOf(obj), Version: obj.GroupVersionKind().Version})
	}
	return err
}

func (r recordReader) find(of []schema.GroupKind, namespaces []string, selector string) ([]*unstructured.Unstructured, error) {
	var queries []snapshot.Query
	for _, kind := range of {
		resource, _ := r.v.APIs.Any(kind, "v1")
		for _, namespace := range namespaces {
			query := snapshot.Query{Kind: kind, Version: "v1", Labels: selector}
			if resource.Namespaced {
				query.Namespace = namespace
			}
			if !slices.Contains(queries, query) {
				queries = append(queries, query)
			}
		}
	}
	return r.v.ListAll(queries...)
}

// RecordResource returns the resource of an object that holds another tool's record.
func RecordResource(ref object.Ref) discovery.Resource {
	if ref.GroupKind() == kinds.ConfigMap {
		return discovery.ConfigMaps
	}
	return discovery.Secrets
}
