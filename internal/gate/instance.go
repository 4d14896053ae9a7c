package gate

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/object"
)

// Index implements [health.Instance].
func (s *relatedObjects) Index() *health.Index {
	g := s.gate
	if g.index != nil {
		return g.index
	}
	// One pending list is enough to put the verdict off, and spares a pass over all targets.
	if g.unlisted != nil && s.awaitsList(g.unlisted) {
		return &health.Index{}
	}
	var objs []*unstructured.Unstructured
	for _, ref := range slices.SortedFunc(maps.Keys(g.entries), object.Ref.Compare) {
		e := g.entries[ref]
		if e.Unwritten || e.Stream.Query().MetadataOnly {
			continue
		}
		if s.awaitsList(e) {
			g.unlisted = e
			return &health.Index{}
		}
		if obj := e.Stream.Lookup(poller.Named(ref.Namespace, ref.Name), nil).Object(); obj != nil {
			objs = append(objs, obj)
		}
	}
	g.index = health.NewIndex(objs)
	return g.index
}

// awaitsList reports whether a target has not been read yet, and if so waits for that.
func (s *relatedObjects) awaitsList(e *entry) bool {
	key := poller.Named(e.Ref.Namespace, e.Ref.Name)
	inFlight := func(view poller.View) bool { return !view.Known && view.Err == nil && !view.Overdue }
	// The second lookup subscribes. Doing that for every target would have any change judge the asker again.
	awaits := inFlight(e.Stream.Lookup(key, nil)) && inFlight(e.Stream.Lookup(key, s.observer))
	if awaits {
		s.loading, s.awaitsIndex = true, true
	}
	return awaits
}

// Applied implements [health.Instance].
func (s *relatedObjects) Applied(ref object.Ref) (*unstructured.Unstructured, health.State) {
	g := s.gate
	if s.asker != nil {
		if g.dependents[ref] == nil {
			g.dependents[ref] = map[*entry]struct{}{}
		}
		g.dependents[ref][s.asker] = struct{}{}
	}
	e := g.entries[ref]
	if e == nil || e.Unwritten {
		return nil, ""
	}
	return e.status.Live, cmp.Or(e.status.Verdict.State, health.Pending)
}
