package poller

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
)

func state(name, uid, version, owner string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetName(name)
	obj.SetUID(types.UID(uid))
	obj.SetResourceVersion(version)
	obj.SetOwnerReferences([]metav1.OwnerReference{{UID: types.UID(owner)}})
	return obj
}

func versions(objs []*unstructured.Unstructured) []string {
	var all []string
	for _, obj := range objs {
		all = append(all, obj.GetName()+"@"+obj.GetResourceVersion())
	}
	slices.Sort(all)
	return all
}

// history draws what happens on a server, and returns how it ends and the news
// of it. A change that a later list covers may go unreported, as when a watch breaks.
func history(t *rapid.T) (live map[string]*unstructured.Unstructured, news []func(*store)) {
	live = map[string]*unstructured.Unstructured{}
	var sinceList []func(*store)
	// The versions pass from one digit to two, which text would put in the wrong order.
	for n := range rapid.IntRange(1, 25).Draw(t, "steps") {
		version, name := strconv.Itoa(n+5), rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name")
		uid := version
		if live[name] != nil {
			uid = string(live[name].GetUID())
		}
		obj := state(name, uid, version, rapid.SampledFrom([]string{"x", "y"}).Draw(t, "owner"))
		if live[name] != nil && rapid.Bool().Draw(t, "delete") {
			delete(live, name)
			sinceList = append(sinceList, func(s *store) { s.remove(obj) })
		} else {
			live[name] = obj
			sinceList = append(sinceList, func(s *store) { s.put(obj) })
		}
		if rapid.IntRange(0, 3).Draw(t, "list") == 0 {
			listed := slices.Collect(maps.Values(live))
			news = append(news, func(s *store) { s.replace(listed, version) })
			for _, change := range sinceList {
				if rapid.Bool().Draw(t, "reported") {
					news = append(news, change)
				}
			}
			sinceList = nil
		}
	}
	return live, append(news, sinceList...)
}

func TestStoreEndsLikeTheServerWhateverTheOrderOfNews(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		live, news := history(t)
		keys := []Key{All(), OwnedBy("x"), OwnedBy("y"), Named("", "a")}
		told := map[Key]bool{}
		s := newStore(func(key Key) { told[key] = true })
		for _, deliver := range rapid.Permutation(news).Draw(t, "order") {
			before := map[Key][]string{}
			for _, key := range keys {
				before[key] = versions(s.pick(key))
			}
			clear(told)
			deliver(&s)
			for _, key := range keys {
				if !told[key] && !slices.Equal(before[key], versions(s.pick(key))) {
					t.Fatalf("%v changed unannounced", key)
				}
			}
		}
		for _, key := range keys {
			want := slices.DeleteFunc(slices.Collect(maps.Values(live)), func(obj *unstructured.Unstructured) bool {
				return nameOf(obj) != key && !slices.Contains(groupsOf(obj), key)
			})
			if got := versions(s.pick(key)); !slices.Equal(got, versions(want)) {
				t.Fatalf("%v has %v, want %v", key, got, versions(want))
			}
		}
	})
}

func TestStoreGoesByArrivalWhereVersionsAreNoNumbers(t *testing.T) {
	s := newStore(func(Key) {})
	s.replace([]*unstructured.Unstructured{state("a", "1", "zz", ""), state("b", "2", "zz", ""), state("c", "3", "zz", "")}, "zz")
	s.put(state("a", "1", "aa", ""))
	s.remove(state("b", "2", "bb", ""))
	if got := versions(s.pick(All())); !slices.Equal(got, []string{"a@aa", "c@zz"}) {
		t.Errorf("after a watch: %v", got)
	}
	s.replace([]*unstructured.Unstructured{state("c", "3", "cc", "")}, "cc")
	if got := versions(s.pick(All())); !slices.Equal(got, []string{"c@cc"}) {
		t.Errorf("after a list: %v", got)
	}
}
