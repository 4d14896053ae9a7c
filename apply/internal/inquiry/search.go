package inquiry

import (
	"cmp"
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/gate"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/inventory/foreign"
	"berth.dev/berth/object"
)

// kindOfSelection is the kind of the row that stands for a selector while it matches nothing.
const kindOfSelection = "Selector"

// search finds objects with one list for each kind.
type search struct {
	// namespace is empty for all of them.
	namespace, selector string
	// release, if set, keeps only the members of that Helm release.
	release string

	streams []*poller.Stream
	// records lists the Secrets in which Helm keeps the release.
	records *poller.Stream
	// observer has the streams polled, if they cannot be watched, while nothing is found.
	observer poller.Observer
	unread   []string
}

func (q *inquiry) search(s *search) {
	s.observer.Changed = func() {}
	for _, resource := range q.config.Gate.APIs.Listable() {
		if s.covers(resource) {
			s.streams = append(s.streams, q.stream(resource, s.namespace, s.selector))
		}
	}
	if selector, err := foreign.HelmSelector(s.release); err == nil && s.release != "" && s.namespace != "" {
		s.records = q.config.Gate.Poller.Stream(cluster.Query{Resource: discovery.Secrets, Namespace: s.namespace, Labels: selector.String() + ",status!=superseded"})
	}
	q.searches = append(q.searches, s)
}

// covers leaves out the kinds that only record or measure other objects, and those that belong to the cluster itself.
func (s *search) covers(resource discovery.Resource) bool {
	switch kind := resource.GroupKind(); {
	case slices.Contains([]string{"Event", "Endpoints", "EndpointSlice", "ControllerRevision", "Lease", "CSIStorageCapacity"}, kind.Kind) && !kinds.IsCustom(kind),
		kind == kinds.CRD, strings.HasSuffix(kind.Group, "metrics.k8s.io"), kind.Group == "wgpolicyk8s.io", kind.Group == "reports.kyverno.io":
		return false
	case kinds.IsCustom(kind) && resource.NoStatus && s.selector == "":
		return false
	case resource.Namespaced:
		return true
	case s.release != "":
		return kind.Kind != "ComponentStatus"
	default:
		return s.namespace == "" && (kinds.IsCustom(kind) || kind == kinds.Namespace || kind == kinds.APIService || kind == schema.GroupKind{Kind: "Node"})
	}
}

// awaitLists fails if no workload can be listed, since there would be nothing to judge.
func (s *search) awaitLists(ctx context.Context) error {
	var refusal error
	listed := false
	for _, stream := range s.streams {
		err := stream.Listed(ctx)
		if ctx.Err() != nil || apierrors.IsUnauthorized(err) {
			return cmp.Or(err, context.Cause(ctx))
		}
		if kinds.IsWorkload(stream.Query().Resource.GroupKind()) {
			refusal, listed = cmp.Or(refusal, err), listed || err == nil
		}
	}
	if s.records != nil {
		// The marks are enough for a user who may not read Secrets.
		_ = s.records.Listed(ctx)
	}
	if listed {
		return nil
	}
	return refusal
}

func (s *search) follow() {
	for _, stream := range s.streams {
		stream.Follow()
	}
	if s.records != nil {
		s.records.Follow()
	}
}

// find returns the members that a search has now.
func (q *inquiry) find(s *search) []*member {
	var (
		objs    []*unstructured.Unstructured
		members []*member
	)
	streams := map[schema.GroupKind]*poller.Stream{}
	s.unread = nil
	for _, stream := range s.streams {
		resource, view := stream.Query().Resource, stream.Lookup(poller.All(), &s.observer)
		streams[resource.GroupKind()], objs = stream, append(objs, view.Objects...)
		all := object.Ref{Group: resource.Group, Kind: resource.Kind, Namespace: stream.Query().Namespace, Name: "*"}
		switch {
		case view.Known || view.Err == nil || stream.Query().MetadataOnly:
		case !apierrors.IsForbidden(view.Err) && !kinds.IsCustom(resource.GroupKind()):
			members = append(members, decided(all, resource.APIVersion(), health.Pending, "NotRead", outcome.FirstLine(view.Err)))
		case !apierrors.IsForbidden(view.Err) || kinds.IsWorkload(resource.GroupKind()):
			members = append(members, decided(all, resource.APIVersion(), health.Unverified, "NotRead", outcome.FirstLine(view.Err)))
		case !resource.NoStatus && (resource.Namespaced || s.release == ""):
			s.unread = append(s.unread, strings.TrimSuffix(resource.CRDName(), "."))
		}
	}
	if s.release != "" {
		members = append(members, q.recordedMembers(s, objs)...)
		objs = lists.Filter(objs, func(obj *unstructured.Unstructured) bool { return s.releaseOf(obj) == s.release })
	} else if len(objs) == 0 {
		members = append(members, q.nothingFound(s))
	}
	s.observer.Waiting.Store(len(objs) == 0)
	for _, found := range subjects(objs, scope{whole: s.selector == "", waits: q.config.Gate.Waits, now: q.config.Gate.Client.Now()}) {
		stream := streams[found.ref.GroupKind()]
		if stream == nil {
			continue
		}
		if found.unlisted {
			stream = q.stream(stream.Query().Resource, s.namespace, "")
		}
		m := newMember(stream.Query().Resource, found.ref.Namespace, found.ref.Name, stream)
		m.routine, members = found.routine, append(members, m)
	}
	if len(members) == 0 {
		return []*member{decided(object.Ref{Kind: kindOfSelection, Namespace: s.namespace, Name: s.selector}, "", health.Pending, gate.ReasonNotThere,
			"it matches only pods and Jobs that have ended, or that a CronJob made")}
	}
	return members
}

func (q *inquiry) nothingFound(s *search) *member {
	if s.selector != "" {
		return decided(object.Ref{Kind: kindOfSelection, Namespace: s.namespace, Name: s.selector}, "", health.Pending, gate.ReasonNotThere, "no object matches it")
	}
	// Every namespace has a ServiceAccount, so this one does not exist, unless the user may see too little.
	resource, _ := q.config.Gate.APIs.Any(kinds.Namespace, "v1")
	m := newMember(resource, "", s.namespace, q.stream(resource, "", ""))
	m.target.Awaited = true
	return m
}
