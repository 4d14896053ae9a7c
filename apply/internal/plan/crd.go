package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/crdschema"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/object"
)

// checkDroppedFields refuses a CRD whose new schema hides data that objects hold.
func (p *Plan) checkDroppedFields(s Step, after *unstructured.Unstructured, v *snapshot.View) (Step, error) {
	if s.Object.Kind() != kinds.CRD || s.Live == nil {
		return s, nil
	}
	users := map[string][]string{}
	for _, narrowing := range crdschema.Narrowings(s.Live, after) {
		objs, err := v.List(snapshot.Query{Kind: kinds.DefinedBy(after), Version: narrowing.Version})
		if err != nil {
			s = s.warn("it drops fields from %s, and berth cannot tell whether objects use them: %v", narrowing.Version, err)
		}
		for _, obj := range objs {
			for _, field := range slices.Concat(lists.Map(p.lastingForms(obj), narrowing.Lost)...) {
				users[field] = append(users[field], object.RefOf(obj).String())
			}
		}
	}
	if v.Pending() {
		return s, snapshot.ErrPending
	} else if len(users) == 0 {
		return s, nil
	}
	losses := firstFew(lists.Map(slices.Sorted(maps.Keys(users)), func(field string) string {
		return fmt.Sprintf("%s (set in %s)", field, firstFew(slices.Compact(slices.Sorted(slices.Values(users[field])))))
	}))
	if s.Object.Policy.Recreate {
		return s.warn("it drops %s, whose data is lost", losses), nil
	}
	return s, s.Refuse("it drops %s, whose data would be lost; keep the field, take it out of those objects first, or annotate the CRD with berth.dev/force: enabled", losses)
}

// lastingForms returns what is to remain of a live object, since the input may give up its own fields.
func (p *Plan) lastingForms(live *unstructured.Unstructured) []*unstructured.Unstructured {
	node := p.Graph.ByRef[object.RefOf(live)]
	if node == nil || node.Object.Policy.CreateOnly || len(node.Object.Policy.Ignored) > 0 || !p.Desired.Owner.Owns(live) {
		return []*unstructured.Unstructured{live}
	}
	forms := []*unstructured.Unstructured{fieldset.Extract(live, func(w fieldset.Write) bool { return w.Manager != ownership.FieldManager })}
	if node.Object.GetAPIVersion() == live.GetAPIVersion() {
		forms = append(forms, node.Object.Unstructured)
	}
	return forms
}

// explainStoredVersions gives the steps for dropping a version that objects may still be stored in.
func (s Step) explainStoredVersions(err error) error {
	if s.Object.Kind() != kinds.CRD || s.Live == nil || !apierrors.IsInvalid(err) || !apierr.Contains(err, "status.storedVersions[") {
		return err
	}
	dropped, _, _ := unstructured.NestedStringSlice(s.Live.Object, "status", "storedVersions")
	versions, _ := fieldset.Path{"spec", "versions"}.Get(s.Body.Object)
	list, _ := versions.([]any)
	var storage any
	for _, item := range list {
		version, _ := item.(map[string]any)
		if dropped = slices.DeleteFunc(dropped, func(name string) bool { return name == version["name"] }); version["storage"] == true {
			storage = version["name"]
		}
	}
	if len(dropped) == 0 || storage == nil {
		return err
	}
	return s.Refuse(`it drops %[1]s, in which objects may still be stored (status.storedVersions). To migrate them:
1. apply the CRD with %[1]s still in it, and %[2]s as the storage version
2. rewrite every object: kubectl get %[3]s -A -o json | kubectl replace -f -
3. kubectl patch crd %[3]s --subresource=status --type=merge -p '{"status":{"storedVersions":[%[2]q]}}'
4. apply this input again`, strings.Join(dropped, ", "), storage, s.Ref().Name)
}
