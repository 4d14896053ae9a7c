package inquiry

import (
	"errors"
	"strings"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/target"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/gate"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/object"
)

// readNames turns the set's names and selector into members and searches, whose lists begin at once.
func (q *inquiry) readNames() error {
	namespace := q.set.Scope()
	if q.set.IsEverything() || q.set.Selector != "" {
		q.search(&search{namespace: namespace, selector: strings.TrimSpace(q.set.Selector)})
	}
	var errs []error
	for _, word := range q.set.Names {
		kind, name, _ := strings.Cut(word, "/")
		if kind == target.Helm {
			q.search(&search{namespace: namespace, selector: helmSelector, release: name})
			continue
		}
		resource, err := q.config.Gate.APIs.Named(kind)
		if errs = append(errs, err); err != nil {
			continue
		}
		// Who asks about a namespace means what is in it.
		if resource.GroupKind() == kinds.Namespace {
			q.search(&search{namespace: name})
		}
		m := newMember(resource, namespace, name, q.stream(resource, namespace, ""))
		m.target.Awaited = true
		q.named = append(q.named, m)
	}
	return errors.Join(errs...)
}

func newMember(resource discovery.Resource, namespace, name string, stream *poller.Stream) *member {
	ref := object.Ref{Group: resource.Group, Kind: resource.Kind, Name: name}
	if resource.Namespaced {
		ref.Namespace = namespace
	}
	return &member{row: &outcome.Row{Ref: ref, APIVersion: resource.APIVersion()}, target: gate.Target{Ref: ref, Stream: stream}}
}

// stream lists as much of a kind as it takes to judge it.
func (q *inquiry) stream(resource discovery.Resource, namespace, selector string) *poller.Stream {
	if !resource.Namespaced {
		namespace = ""
	}
	return q.config.Gate.Poller.Stream(cluster.Query{
		Resource: resource, Namespace: namespace, Labels: selector, MetadataOnly: !q.config.Gate.Judge.NeedsStatus(resource.GroupKind()),
	})
}
