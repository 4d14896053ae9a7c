package plan

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/adopt"
	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/object"
)

var clusterIPPath = fieldset.Path{"spec", "clusterIP"}

// staysHeadless reports whether the input stops asking for a headless Service. The
// server accepts that, and keeps the old value.
func (s Step) staysHeadless(after *unstructured.Unstructured) bool {
	_, listsIPs := fieldset.Path{"spec", "clusterIPs", "0"}.Get(s.Body.Object)
	return s.Object.Kind() == kinds.Service && s.Live != nil && !listsIPs && !s.ignores(clusterIPPath) &&
		fieldset.Text(s.Body, clusterIPPath...) == "" && fieldset.Text(after, clusterIPPath...) == corev1.ClusterIPNone &&
		(s.Action == result.Adopted || fieldset.Owns(s.Live, ownership.FieldManager, clusterIPPath))
}

// resetServiceAccount names the default ServiceAccount once the input stops naming one.
// The server would otherwise restore the old name from the deprecated field serviceAccount.
func (s Step) resetServiceAccount() Step {
	spec, runsPods := object.PodSpec(s.Body)
	path := fieldset.Path(strings.Split(object.PodSpecPath(s.Object.Kind())+".serviceAccountName", "."))
	if !runsPods || kinds.RunsToEnd(s.Object.Kind()) || spec["serviceAccountName"] != nil || spec["serviceAccount"] != nil ||
		s.ignores(path) || fieldset.Text(s.Live, path...) == "" || !fieldset.Owns(s.Live, ownership.FieldManager, path) {
		return s
	}
	return s.edit(path, "default")
}

func (s Step) ignores(path fieldset.Path) bool {
	return slices.ContainsFunc(s.Object.Policy.Ignored, path.Within)
}

// isContent reports whether a field is one that the input must get its way in.
func (s Step) isContent(path fieldset.Path) bool {
	return path[0] != "metadata" && path[0] != "status" && !s.ignores(path)
}

// checkEffect refuses a change that the server accepts and does not make. Ordinary
// mutation would do the same to a new object, so where a field keeps its old value,
// the server is asked what it makes of the body under another name.
func (s Step) checkEffect(after *unstructured.Unstructured, v *snapshot.View) error {
	if s.Live == nil {
		return nil
	}
	if err := s.checkImages(after); err != nil {
		return err
	}
	owned := fieldset.Extract(s.Live, func(w fieldset.Write) bool { return w.Manager == ownership.FieldManager })
	unset, unremoved := s.unmet(after), s.unremoved(owned, after)
	if len(unset) > 0 {
		live := cmp.Or(v.Whole(s.Ref(), s.Entry.Version).Live, s.Live)
		frozen := reflect.DeepEqual(withoutMetadata(after), withoutMetadata(live))
		unset = lists.Filter(unset, func(path fieldset.Path) bool {
			// Rounded requests are too common to spend a request on, if the rest of the change is made.
			return (frozen || !isQuantity(path)) && reflect.DeepEqual(path.Find(s.Body.Object, after.Object), path.Find(s.Body.Object, live.Object))
		})
	}
	if v.Pending() {
		return snapshot.ErrPending
	} else if len(unset)+len(unremoved) == 0 {
		return nil
	}
	body := desired.Editable(s.Body)
	body.SetName(s.Ref().Name + "-0")
	fresh := v.Try(snapshot.Create, s.Object.Resource, body).Object
	if v.Pending() {
		return snapshot.ErrPending
	} else if fresh == nil {
		return nil
	}
	return s.refuseUndone(slices.Concat(
		lists.Filter(unset, func(path fieldset.Path) bool { return holds(path, s.Body.Object, fresh.Object) }),
		lists.Filter(unremoved, func(path fieldset.Path) bool { return path.Find(owned.Object, fresh.Object) == nil }),
	))
}

// checkImages refuses a write after which a container has its old image, and not the tag that was asked for.
func (s Step) checkImages(after *unstructured.Unstructured) error {
	if _, runsPods := object.PodSpec(s.Body); !runsPods || s.Live == nil || s.Action == result.Recreated {
		return nil
	}
	return s.refuseUndone(lists.Filter(s.unmet(after), func(path fieldset.Path) bool {
		wanted, _ := path.Get(s.Body.Object)
		got, isText := path.Find(s.Body.Object, after.Object).(string)
		if path[len(path)-1] != "image" || !isText || path.Find(s.Body.Object, s.Live.Object) != got {
			return false
		}
		want, have := tagOf(fmt.Sprint(wanted)), tagOf(got)
		return want != "" && want != "latest" && have != "" && have != want && !strings.HasPrefix(have, want+"-")
	}))
}

func (s Step) refuseUndone(paths []fieldset.Path) error {
	if len(paths) == 0 {
		return nil
	}
	return s.Refuse("the change to %s does not take effect: the server accepts it, but a mutating admission webhook or policy keeps the old value; "+
		"have that allow the change, undo it, or list the field in the annotation berth.dev/ignore", firstFew(lists.Map(paths, fieldset.Path.Dotted)))
}

// unmet returns the values of the body that another form of the object does not have.
func (s Step) unmet(other *unstructured.Unstructured) (paths []fieldset.Path) {
	fieldset.Visit(s.Body.Object, func(path fieldset.Path, value any) bool {
		if !s.isContent(path) {
			return false
		}
		if fieldset.IsScalar(value) && !holds(path, s.Body.Object, other.Object) {
			paths = append(paths, path)
		}
		return true
	})
	return paths
}

// unremoved returns the fields that berth owned and has dropped, and that stay though nobody else owns them.
func (s Step) unremoved(owned, after *unstructured.Unstructured) (paths []fieldset.Path) {
	ofOthers := fieldset.Extract(after, func(w fieldset.Write) bool { return w.Manager != ownership.FieldManager })
	fieldset.Visit(owned.Object, func(path fieldset.Path, value any) bool {
		if !s.isContent(path) || path.Within(adopt.ReplicasPath) || s.Entry.Kept != nil {
			return false
		}
		if path.Find(owned.Object, s.Body.Object) != nil {
			return true
		}
		if !isEmpty(value) && reflect.DeepEqual(value, path.Find(owned.Object, after.Object)) &&
			byName(path, owned).Find(owned.Object, ofOthers.Object) == nil && !s.mayBeDefault(path, owned) {
			paths = append(paths, path)
		}
		return false
	})
	return paths
}

// mayBeDefault reports whether the server may have filled in a field that berth owns.
// It adds no item to a list and no label to a selector.
func (s Step) mayBeDefault(path fieldset.Path, owned *unstructured.Unstructured) bool {
	above := path[:len(path)-1]
	parent, _ := above.Get(owned.Object)
	if _, isList := parent.([]any); isList || strings.HasSuffix(strings.ToLower(above.Dotted()), "selector") {
		return false
	}
	livePath, found := path.Counterpart(owned.Object, s.Live.Object)
	return !found || !fieldset.OwnsApart(s.Live, ownership.FieldManager, livePath)
}

// byName cuts a path at the first list item with no name, whose place may differ between forms of an object.
func byName(path fieldset.Path, obj *unstructured.Unstructured) fieldset.Path {
	for depth := range path {
		parent, _ := path[:depth].Get(obj.Object)
		_, isList := parent.([]any)
		if _, named := slices.Concat(path[:depth+1], fieldset.Path{"name"}).Get(obj.Object); isList && !named {
			return path[:depth]
		}
	}
	return path
}

// holds reports whether an object has the value that the body has at a path, however that is spelled.
func holds(path fieldset.Path, body, obj map[string]any) bool {
	wanted, _ := path.Get(body)
	got := path.Find(body, obj)
	switch want, have := fmt.Sprint(wanted), fmt.Sprint(got); {
	case wanted == nil, want == "", want == have:
		return true
	case got == nil:
		return reflect.ValueOf(wanted).IsZero()
	case path[len(path)-1] == "image":
		// A mirror changes the registry, and a signature policy adds the digest.
		return imageName(have) == imageName(want) || strings.HasPrefix(imageName(have), imageName(want)+"@")
	case isQuantity(path):
		a, aErr := apiresource.ParseQuantity(want)
		b, bErr := apiresource.ParseQuantity(have)
		return aErr == nil && bErr == nil && a.AsApproximateFloat64() == b.AsApproximateFloat64()
	}
	return false
}

func isQuantity(path fieldset.Path) bool {
	return slices.ContainsFunc(path, func(step string) bool { return step == "requests" || step == "limits" || step == "sizeLimit" })
}

func isEmpty(value any) bool {
	if fieldset.IsScalar(value) {
		return value == nil || value == ""
	}
	return reflect.ValueOf(value).Len() == 0
}

// imageName returns an image without its registry and the path there.
func imageName(image string) string { return image[strings.LastIndex(image, "/")+1:] }

func tagOf(image string) string {
	name, _, _ := strings.Cut(imageName(image), "@")
	_, tag, _ := strings.Cut(name, ":")
	return tag
}

func firstFew(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// CheckWritten refuses what admission has made of a real write, which it may treat unlike a dry run.
func (p *Plan) CheckWritten(s Step, written *unstructured.Unstructured) error {
	return cmp.Or(p.CheckLabels(s, written), s.checkImages(written))
}
