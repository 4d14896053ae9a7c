package poller

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// store holds the newest known state of each object. Updates come from lists, watches and berth's own
// writes in any order, so they are ordered by resourceVersion.
type store struct {
	live map[Key]*unstructured.Unstructured
	// deleted holds the last state of deleted objects, which may be the only evidence of how a short-lived
	// Job ended.
	deleted map[Key]*unstructured.Unstructured
	// deletions orders the entries of deleted, oldest first. After keepDeleted, an entry is dropped unless
	// it is observed.
	deletions []deletion
	observed  func(Key) bool
	groups    map[Key]map[Key]struct{}
	changed   func(Key)
	// listed is the resourceVersion of the newest list.
	listed string
}

// keepDeleted outlasts any request, whose late answer must not revive an object.
const keepDeleted = 10 * time.Minute

type deletion struct {
	last *unstructured.Unstructured
	at   time.Time
}

func newStore(changed func(Key)) store {
	return store{
		live:     map[Key]*unstructured.Unstructured{},
		deleted:  map[Key]*unstructured.Unstructured{},
		groups:   map[Key]map[Key]struct{}{},
		changed:  changed,
		observed: func(Key) bool { return false },
	}
}

// newer reports whether version a is after b. Versions that are not numbers,
// as an aggregated server may give, count as newer whenever they differ.
func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return order > 0 || err != nil && a != b
}

// compareVersions is above 0 if a is after b, and below 0 if it is not. It is 0 for
// versions that cannot be compared.
func compareVersions(a, b string) int {
	order, err := resourceversion.CompareResourceVersion(a, b)
	if err != nil {
		return 0
	}
	return cmp.Or(order, -1)
}

func (s *store) put(obj *unstructured.Unstructured) {
	name := nameOf(obj)
	if known := cmp.Or(s.live[name], s.deleted[name]); known != nil && !newer(obj.GetResourceVersion(), known.GetResourceVersion()) {
		return
	}
	if s.live[name] == nil && compareVersions(obj.GetResourceVersion(), s.listed) < 0 {
		// A newer list lacks the object, so it was deleted and no watch event will say so.
		s.remove(obj)
		return
	}
	s.unlink(name)
	delete(s.deleted, name)
	s.live[name] = obj
	s.changed(name)
	for _, key := range groupsOf(obj) {
		if s.groups[key] == nil {
			s.groups[key] = map[Key]struct{}{}
		}
		s.groups[key][name] = struct{}{}
		s.changed(key)
	}
}

// remove notes the deletion of an object, given its last state.
func (s *store) remove(last *unstructured.Unstructured) {
	name := nameOf(last)
	if known := cmp.Or(s.live[name], s.deleted[name]); known != nil && compareVersions(known.GetResourceVersion(), last.GetResourceVersion()) > 0 {
		return
	}
	s.unlink(name)
	s.deleted[name] = last
	s.changed(name)
	s.deletions = append(s.deletions, deletion{last, time.Now()})
	for ; time.Since(s.deletions[0].at) > keepDeleted; s.deletions = s.deletions[1:] {
		if old := s.deletions[0].last; s.deleted[nameOf(old)] == old && !s.observed(nameOf(old)) {
			delete(s.deleted, nameOf(old))
		}
	}
}

func (s *store) unlink(name Key) {
	old := s.live[name]
	if old == nil {
		return
	}
	delete(s.live, name)
	for _, key := range groupsOf(old) {
		if delete(s.groups[key], name); len(s.groups[key]) == 0 {
			delete(s.groups, key)
		}
		s.changed(key)
	}
}

// replace stores a whole list. An object that the list lacks is deleted, unless it is newer than the
// list.
func (s *store) replace(objs []*unstructured.Unstructured, version string) {
	listed := make(map[Key]bool, len(objs))
	for _, obj := range objs {
		listed[nameOf(obj)] = true
		s.put(obj)
	}
	for name, obj := range s.live {
		if !listed[name] && compareVersions(obj.GetResourceVersion(), version) <= 0 {
			s.remove(obj)
		}
	}
	if compareVersions(version, s.listed) >= 0 {
		s.listed = version
	}
}

// pick returns the objects under a key, in the order of their names.
func (s *store) pick(key Key) []*unstructured.Unstructured {
	if key.kind == byName {
		if obj := s.live[key]; obj != nil {
			return []*unstructured.Unstructured{obj}
		}
		return nil
	}
	names := slices.SortedFunc(maps.Keys(s.groups[key]), func(a, b Key) int {
		return cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(a.namespace, b.namespace))
	})
	objs := make([]*unstructured.Unstructured, len(names))
	for i, name := range names {
		objs[i] = s.live[name]
	}
	return objs
}
