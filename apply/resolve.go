package apply

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lint"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// maxNamePrefix leaves room for five more characters in a name that must fit a label.
const maxNamePrefix = 58

// ErrEmpty is an input with no object to deploy.
var ErrEmpty = errors.New(`the input holds no objects; to remove everything, use "berth delete"`)

// definedResources returns what the CRDs among objs will serve.
func definedResources(objs []object.Object) map[schema.GroupVersionKind]cluster.Resource {
	defined := map[schema.GroupVersionKind]cluster.Resource{}
	for _, obj := range objs {
		if obj.GroupVersionKind().GroupKind() != crdKind {
			continue
		}
		versions, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "versions")
		list, _ := versions.([]any)
		for _, element := range list {
			version, _ := element.(map[string]any)
			if name, _ := version["name"].(string); version["served"] == true {
				kind := kindDefinedBy(obj.Unstructured).WithVersion(name)
				defined[kind] = cluster.Resource{
					GroupVersionKind: kind,
					Plural:           text(obj.Unstructured, "spec", "names", "plural"),
					Namespaced:       text(obj.Unstructured, "spec", "scope") == "Namespaced",
				}
			}
		}
	}
	return defined
}

func kindDefinedBy(crd *unstructured.Unstructured) schema.GroupKind {
	return schema.GroupKind{Group: text(crd, "spec", "group"), Kind: text(crd, "spec", "names", "kind")}
}

// resolve turns the input into items. Scope comes from the cluster, or from a
// CRD in the input, and is settled before any reference is made.
func (d *deploy) resolve() error {
	defined := definedResources(d.instance.Objects)
	before := preHooks(d.instance.Objects)
	var errs []error
	for _, obj := range d.instance.Objects {
		policy, err := policyOf(obj)
		errs = append(errs, err)
		resource, known := d.catalog.Exact(obj.GroupVersionKind())
		if !known {
			resource, known = defined[obj.GroupVersionKind()]
		}
		switch {
		case policy.skip:
			d.skip(obj, resource, known, "its annotations say not to apply it")
		case policy.hook.is && !policy.hook.runs():
			d.skip(obj, resource, known, "a test, delete or failure hook, which berth does not run")
		case !known && d.mayBeServedLater(obj):
			d.postponed = append(d.postponed, obj)
		case !known:
			errs = append(errs, d.unknownKind(obj))
		default:
			objs, policies := splitHook(obj, policy, before[object.RefOf(obj.Unstructured)])
			for i := range objs {
				it, err := d.newItem(objs[i], resource, policies[i])
				errs, d.items = append(errs, err), append(d.items, it)
			}
		}
	}
	d.digest = d.digestInput()
	d.resumeGeneratedHooks()
	d.items = mergeVariants(d.items)
	if err := errors.Join(append(errs, duplicatesIn(d.items))...); err != nil {
		return err
	}
	if len(d.items)+len(d.postponed) == 0 {
		return ErrEmpty
	}
	d.byRef = indexByRef(d.items)
	d.matchRecord()
	return nil
}

func duplicatesIn(items []*item) error {
	desired := make([]object.Object, len(items))
	for i, it := range items {
		desired[i] = it.desired
	}
	return lint.Duplicates(desired)
}

// resumeGeneratedHooks gives a hook with a generateName the name under which it
// has completed, or is running, for this input.
func (d *deploy) resumeGeneratedHooks() {
	if !d.isRetry() || d.record.Latest().Outcome.Passed() {
		return
	}
	entries := filter(d.record.Contents.Entries, func(e inventory.Entry) bool { return e.Generated && e.Hook && !e.Stale })
	for _, it := range filter(d.items, func(it *item) bool { return it.entry.Generated && it.isHook() }) {
		if i := slices.IndexFunc(entries, func(e inventory.Entry) bool { return e.Desired == it.hash && (e.Completed || d.wasCutShort()) }); i >= 0 {
			it.ref = entries[i].Ref
			it.desired.SetName(it.ref.Name)
			entries = slices.Delete(entries, i, i+1)
		}
	}
}

// mayBeServedLater reports whether an instance that comes first in the bundle
// could install the object's kind.
func (d *deploy) mayBeServedLater(obj object.Object) bool {
	group := obj.GroupVersionKind().Group
	return d.awaitsOthers && strings.Contains(group, ".") && isCustom(obj.GroupVersionKind().GroupKind())
}

func (d *deploy) unknownKind(obj object.Object) error {
	if kind := obj.GroupVersionKind(); d.catalog.Broken(kind.Group) {
		return refuse(obj, "%w", notServed(d.catalog, kind))
	}
	return lint.UnknownKind(obj, slices.AppendSeq(d.catalog.Kinds(), maps.Keys(definedResources(d.instance.Objects))))
}

func (d *deploy) skip(obj object.Object, resource cluster.Resource, known bool, why string) {
	it := &item{ref: object.RefOf(obj.Unstructured), action: Skipped, note: why}
	it.resource.GroupVersionKind, it.desired = obj.GroupVersionKind(), obj
	if known {
		it.ref.Namespace = namespaceFor(obj, resource.Namespaced, d.namespace)
	}
	d.skipped = append(d.skipped, it)
}

func namespaceFor(obj object.Object, namespaced bool, fallback string) string {
	if !namespaced {
		return ""
	}
	return cmp.Or(obj.GetNamespace(), fallback)
}

// withOwnMetadata returns a copy whose top level and metadata may be changed.
func withOwnMetadata(obj object.Object) object.Object {
	content := maps.Clone(obj.Object)
	if metadata, ok := content["metadata"].(map[string]any); ok {
		content["metadata"] = maps.Clone(metadata)
	}
	obj.Unstructured = &unstructured.Unstructured{Object: content}
	return obj
}

func (d *deploy) newItem(obj object.Object, resource cluster.Resource, policy policy) (*item, error) {
	obj = withOwnMetadata(obj)
	obj.SetNamespace(namespaceFor(obj, resource.Namespaced, d.namespace))
	obj.SetLabels(d.withOwnLabels(obj.GetLabels()))
	stampNonce(obj)
	if resource.GroupKind() == clusterRoleKind && obj.Object["aggregationRule"] != nil {
		// A controller fills them in, and sending any would empty them for a moment.
		delete(obj.Object, "rules")
	}

	it := &item{resource: resource}
	it.desired, it.body, it.policy, it.place = obj, obj.Unstructured, policy, stage{set: obj.Set, wave: policy.wave}
	var err error
	if it.hash, err = hashOf(obj); err != nil {
		return it, refuse(obj, "%w", err)
	}
	if it.entry.Generated = obj.GetName() == ""; it.entry.Generated {
		// berth makes up the name itself, to record it before the object exists.
		prefix := obj.GetGenerateName()
		obj.SetName(prefix[:min(len(prefix), maxNamePrefix)] + rand.String(5))
	}
	it.ref = object.RefOf(obj.Unstructured)
	if it.ref.GroupKind() == secretKind && it.ref.Namespace == d.namespace && it.ref.Name == inventory.SecretName(d.name) {
		return it, refuse(obj, "that name is taken by the record of the instance; rename the Secret")
	}
	return it, nil
}

func hashOf(obj object.Object) (string, error) {
	sum := sha256.New()
	err := json.NewEncoder(sum).Encode(obj.Object)
	return fieldset.Short(sum), err
}

func (j *job) withOwnLabels(labels map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, labels)
	all[instanceLabel], all[namespaceLabel] = j.name, j.namespace
	return all
}

// matchRecord gives each item its entry. The entries left over are stale.
func (d *deploy) matchRecord() {
	var left []inventory.Entry
	for _, entry := range d.record.Contents.Entries {
		if it := d.byRef[entry.Ref]; it != nil {
			it.entry = entry
		} else {
			entry.Stale = true
			left = append(left, entry)
		}
	}
	d.stale = d.recordedItems(left)
	for _, it := range d.items {
		it.entry.Ref, it.entry.Version, it.entry.Stale, it.entry.NoWait = it.ref, it.resource.Version, false, it.policy.noWait
		it.entry.Hook = it.isHook()
	}
}

// Check finds the mistakes in an instance that can be found with no cluster,
// and returns its objects without the fields that the server sets.
func Check(instance object.Instance) ([]object.Object, error) {
	cleaned, err := lint.Clean(instance.Objects)
	if err != nil {
		return nil, err
	}
	if len(cleaned) == 0 {
		return nil, ErrEmpty
	}
	defined := definedResources(cleaned)
	before := preHooks(cleaned)
	var (
		errs  []error
		items []*item
	)
	for _, obj := range cleaned {
		p, err := policyOf(obj)
		errs = append(errs, err)
		clusterScoped, _ := lint.ClusterScoped(obj.GroupVersionKind().GroupKind())
		if resource, ok := defined[obj.GroupVersionKind()]; ok {
			clusterScoped = !resource.Namespaced
		}
		if obj.GetName() == "" || p.hook.is && !p.hook.runs() {
			continue
		}
		objs, policies := splitHook(obj, p, before[object.RefOf(obj.Unstructured)])
		for i, obj := range objs {
			obj = withOwnMetadata(obj)
			obj.SetNamespace(namespaceFor(obj, !clusterScoped, instance.Namespace))
			items = append(items, &item{ref: object.RefOf(obj.Unstructured), change: change{desired: obj, policy: policies[i]}})
		}
	}
	return cleaned, errors.Join(append(errs, duplicatesIn(mergeVariants(items)))...)
}
