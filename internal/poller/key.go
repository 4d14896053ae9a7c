package poller

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

type keyKind int

const (
	byName keyKind = iota
	byOwner
	byInvolvedObject
	byNamespace
	everything
)

// Key picks objects out of a stream.
type Key struct {
	kind             keyKind
	namespace, value string
}

// Named picks one object.
func Named(namespace, name string) Key { return Key{kind: byName, namespace: namespace, value: name} }

// OwnedBy picks the objects that name uid among their owners.
func OwnedBy(uid types.UID) Key { return Key{kind: byOwner, value: string(uid)} }

// About picks the Events whose involved object is uid.
func About(uid types.UID) Key { return Key{kind: byInvolvedObject, value: string(uid)} }

// InNamespace picks the objects of one namespace.
func InNamespace(namespace string) Key { return Key{kind: byNamespace, namespace: namespace} }

// All picks every object.
func All() Key { return Key{kind: everything} }

func nameOf(obj *unstructured.Unstructured) Key { return Named(obj.GetNamespace(), obj.GetName()) }

// groupsOf returns the keys that pick obj, other than its name.
func groupsOf(obj *unstructured.Unstructured) []Key {
	keys := []Key{All(), InNamespace(obj.GetNamespace())}
	for _, owner := range obj.GetOwnerReferences() {
		keys = append(keys, OwnedBy(owner.UID))
	}
	if uid, _, _ := unstructured.NestedString(obj.Object, "involvedObject", "uid"); uid != "" {
		keys = append(keys, About(types.UID(uid)))
	}
	return keys
}
