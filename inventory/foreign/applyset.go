package foreign

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/object"
)

const (
	applySetPrefix = "applyset.kubernetes.io/"
	applySetID     = applySetPrefix + "id"
	applySetPartOf = applySetPrefix + "part-of"
)

// ApplySetSelector selects the parent of the ApplySet with the given id.
func ApplySetSelector(id string) (labels.Selector, error) {
	return labels.ValidatedSelectorFromSet(labels.Set{applySetID: id})
}

// ApplySetParent is kubectl's record of an ApplySet. It lists no objects: its
// members are those of Kinds that Selector finds, in Namespaces or in none.
// Storage is empty if the parent holds anything else, and so must stay.
type ApplySetParent struct {
	Record

	Selector   labels.Selector
	Kinds      []schema.GroupKind
	Namespaces []string
}

// ReadApplySet reads an ApplySet's parent, which must be whole, not metadata only.
func ReadApplySet(parent *unstructured.Unstructured) (*ApplySetParent, error) {
	ref, notes := object.RefOf(parent), parent.GetAnnotations()
	sum := sha256.Sum256([]byte(strings.Join([]string{ref.Name, ref.Namespace, ref.Kind, ref.Group}, ".")))
	id := "applyset-" + base64.RawURLEncoding.EncodeToString(sum[:]) + "-v1"
	// A copy of a parent must not take the members of the original.
	if parent.GetLabels()[applySetID] != id {
		return nil, unreadable(ApplySet, parent, fmt.Errorf("its label %s is not %s", applySetID, id))
	}
	kinds, recorded := notes[applySetPrefix+"contains-group-kinds"]
	if !recorded {
		return nil, unreadable(ApplySet, parent, errors.New("it does not list its kinds"))
	}
	set := &ApplySetParent{
		Record:     Record{App: App{Tool: ApplySet, Name: id}},
		Selector:   labels.SelectorFromValidatedSet(labels.Set{applySetPartOf: id}),
		Namespaces: namespaceSet(append(commaList(notes[applySetPrefix+"additional-namespaces"]), ref.Namespace)),
	}
	for _, kind := range commaList(kinds) {
		set.Kinds = append(set.Kinds, schema.ParseGroupKind(kind))
	}
	builtIn := ref.Group == "" && (ref.Kind == "Secret" || ref.Kind == "ConfigMap")
	if builtIn && parent.Object["data"] == nil && parent.Object["binaryData"] == nil {
		set.Storage = []object.Ref{ref}
	}
	return set, nil
}

func commaList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}
