package foreign

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/object"
)

// KappSelector selects the ConfigMaps of kapp's apps.
const KappSelector = "kapp.k14s.io/is-app"

// The labels that kapp puts on objects, and also into pod templates, PVC
// templates and (the first only) selectors, where they have to stay.
const (
	KappAppLabel         = "kapp.k14s.io/app"
	KappAssociationLabel = "kapp.k14s.io/association"
)

const (
	kappIdentity = "kapp.k14s.io/identity"
	kappSuffix   = ".apps.k14s.io"
)

// KappApp is kapp's record of an app. It lists no objects: its members are
// those that Selector finds and that [App.Owns] accepts.
type KappApp struct {
	Record

	// Name is the name that users know; App.Name is the value of its label.
	Name     string
	Selector labels.Selector
	// Kinds is nil if kapp did not record them; members may then be of any kind.
	Kinds []schema.GroupKind
	// Namespaces are those of the last change, and the record's own.
	Namespaces []string
	// ChangeSelectors each select ConfigMaps of the app's history, beside the
	// record. Storage does not list them.
	ChangeSelectors []labels.Selector
}

type kappSpec struct {
	LabelKey   string             `json:"labelKey"`
	LabelValue string             `json:"labelValue"`
	UsedGKs    []schema.GroupKind `json:"usedGKs"`
	LastChange struct {
		StartedAt  time.Time `json:"startedAt"`
		Successful *bool     `json:"successful"`
		Namespaces []string  `json:"namespaces"`
	} `json:"lastChange"`
}

// ReadKapp reads an app's ConfigMap.
func ReadKapp(configMap *unstructured.Unstructured) (*KappApp, error) {
	spec, selector, err := readKappSpec(configMap)
	if err != nil {
		return nil, unreadable(Kapp, configMap, err)
	}
	app := &KappApp{
		Record: Record{
			App:     App{Tool: Kapp, Name: spec.LabelValue},
			Time:    spec.LastChange.StartedAt,
			Storage: []object.Ref{object.RefOf(configMap)},
		},
		Name:       strings.TrimSuffix(configMap.GetName(), kappSuffix),
		Selector:   selector,
		Kinds:      spec.UsedGKs,
		Namespaces: namespaceSet(append(spec.LastChange.Namespaces, configMap.GetNamespace())),
	}
	if !spec.LastChange.StartedAt.IsZero() && spec.LastChange.Successful == nil {
		app.Unfinished = "deploy"
	}
	for _, by := range [][2]string{{"app-change-app-label", spec.LabelValue}, {"app-change-app", app.Name}} {
		// A name too long for a label was never used as one.
		changes, err := labels.ValidatedSelectorFromSet(labels.Set{"kapp.k14s.io/is-app-change": "", "kapp.k14s.io/" + by[0]: by[1]})
		if err == nil {
			app.ChangeSelectors = append(app.ChangeSelectors, changes)
		}
	}
	return app, nil
}

func readKappSpec(configMap *unstructured.Unstructured) (spec kappSpec, selector labels.Selector, err error) {
	data, err := dataOf(configMap, "spec")
	if err != nil {
		return spec, nil, err
	}
	if err := json.Unmarshal(data, &spec); err != nil {
		return spec, nil, err
	}
	if spec.LabelKey != KappAppLabel || spec.LabelValue == "" {
		return spec, nil, errors.New("it gives no value for the label " + KappAppLabel)
	}
	selector, err = labels.ValidatedSelectorFromSet(labels.Set{spec.LabelKey: spec.LabelValue})
	return spec, selector, err
}

// namespaceSet sorts names, without repeats and without what stands for none.
func namespaceSet(names []string) []string {
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || name == "(cluster)" })
	slices.Sort(names)
	return slices.Compact(names)
}

// claimOfKapp wants the identity to name the object itself: pods, ReplicaSets
// and Endpoints inherit the label, and some the annotation, without being members.
func claimOfKapp(m marked) (App, bool) {
	ref := object.RefOf(m.Unstructured)
	identity := "v1;" + strings.Join([]string{ref.Namespace, ref.Group, ref.Kind, ref.Name}, "/") + ";"
	if !strings.HasPrefix(m.annotations[kappIdentity], identity) {
		return App{}, false
	}
	// An app given as label:KEY=VALUE has no record, and a label of the user's.
	_, orphaned := m.labels["kapp.k14s.io/orphaned"]
	value := m.labels[KappAppLabel]
	return App{Tool: Kapp, Name: value}, value != "" || !orphaned
}
