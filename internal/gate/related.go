package gate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/object"
)

var eventKind = schema.GroupKind{Kind: "Event"}

// relatedObjects implements [health.Cluster] on the poller for one verdict. It records which
// streams were read, and whether any read is still in flight.
type relatedObjects struct {
	gate     *Gate
	observer *poller.Observer
	// asker, if set, is the entry to judge again when an object that it asked for changes state.
	asker *entry
	// streams are all that were read, and answered are those that had data.
	streams, answered []*poller.Stream
	loading           bool
	// awaitsIndex means that the verdict saw an empty index. What it then asks for may not be needed.
	awaitsIndex bool
}

type selection struct {
	fields       string
	metadataOnly bool
}

func (s *relatedObjects) Get(ref object.Ref) (*unstructured.Unstructured, bool) {
	if s.gate.config.Known != nil {
		if obj := s.gate.config.Known(ref); obj != nil {
			return obj, true
		}
	}
	var only selection
	switch ref.Kind {
	case "Secret", "ConfigMap", "CustomResourceDefinition", "PersistentVolume", "Node":
		// These are too private, too large or too many to fetch wholesale.
		only.fields = cluster.NameIs(ref.Name)
	}
	objs, known := s.lookup(ref.GroupKind(), ref.Namespace, only, poller.Named(ref.Namespace, ref.Name))
	return poller.View{Objects: objs}.Object(), known
}

func (s *relatedObjects) Names(kind schema.GroupKind, namespace string) ([]string, bool) {
	objs, known := s.lookup(kind, namespace, selection{metadataOnly: true}, poller.All())
	names := make([]string, len(objs))
	for i, obj := range objs {
		names[i] = obj.GetName()
	}
	return names, known
}

func (s *relatedObjects) List(kind schema.GroupKind, namespace string) ([]*unstructured.Unstructured, bool) {
	return s.lookup(kind, namespace, selection{}, poller.All())
}

func (s *relatedObjects) Owned(kind schema.GroupKind, namespace string, owner types.UID) ([]*unstructured.Unstructured, bool) {
	return s.lookup(kind, namespace, selection{}, poller.OwnedBy(owner))
}

func (s *relatedObjects) Events(namespace string, about types.UID) ([]*unstructured.Unstructured, bool) {
	// Events about objects with no namespace are filed under "default".
	events, known := s.lookup(eventKind, cmp.Or(namespace, "default"), selection{fields: "type=Warning"}, poller.About(about))
	slices.SortStableFunc(events, func(a, b *unstructured.Unstructured) int {
		first, second := a.GetResourceVersion(), b.GetResourceVersion()
		return cmp.Or(cmp.Compare(len(first), len(second)), cmp.Compare(first, second))
	})
	return events, known
}

// fullObject returns an entry's whole object, since its stream may carry only metadata.
func (s *relatedObjects) fullObject(e *entry, live *unstructured.Unstructured) *unstructured.Unstructured {
	query := e.Stream.Query()
	switch {
	case !query.MetadataOnly:
		return live
	case e.Desired != nil:
		return e.Desired
	}
	query.MetadataOnly = false
	objs, _ := s.read(query, poller.Named(e.Ref.Namespace, e.Ref.Name))
	return cmp.Or(poller.View{Objects: objs}.Object(), live)
}

func (s *relatedObjects) lookup(kind schema.GroupKind, namespace string, only selection, key poller.Key) ([]*unstructured.Unstructured, bool) {
	config := s.gate.config
	resource, served := config.APIs.Any(kind, "v1")
	if !served {
		resource, served = config.Defined[kind]
	}
	// A kind that discovery lacks may have been installed since.
	if !served || resource.Namespaced && namespace == "" {
		return nil, false
	}
	if !resource.Namespaced {
		namespace = ""
	} else if config.AllNamespaces {
		if key == poller.All() {
			key = poller.InNamespace(namespace)
		}
		namespace = ""
	}
	return s.read(cluster.Query{Resource: resource, Namespace: namespace, Fields: only.fields, MetadataOnly: only.metadataOnly}, key)
}

func (s *relatedObjects) read(query cluster.Query, key poller.Key) ([]*unstructured.Unstructured, bool) {
	if s.awaitsIndex {
		return nil, false
	}
	resource, stream := query.Resource, s.gate.config.Poller.Stream(query)
	view := stream.Lookup(key, s.observer)
	s.streams = append(s.streams, stream)
	switch {
	case view.Known:
		s.answered = append(s.answered, stream)
	case apierrors.IsForbidden(view.Err):
		s.gate.noteOnce(fmt.Sprintf("you may not read %s, so some detail is missing", resource.Plural))
	case view.Overdue:
		s.gate.noteOnce(resource.Plural + " cannot be read just now, so some detail is missing")
		stream.Follow()
	default:
		// A read that failed is tried again, and is no ground for a verdict.
		s.loading = true
		if view.Err != nil {
			stream.Follow()
		}
	}
	return view.Objects, view.Known
}

// follow keeps the answers that were given up to date.
func (s *relatedObjects) follow() {
	for _, stream := range s.streams {
		stream.Follow()
	}
}

func (g *Gate) noteOnce(note string) {
	if !g.noted[note] && g.config.OnNote != nil {
		g.noted[note] = true
		g.config.OnNote(note)
	}
}

// WebhookCauses says what is wrong behind the webhook that an API error names. It waits for its
// reads, and returns nothing if ctx ends first.
func WebhookCauses(ctx context.Context, config Config, apiError string) []health.Cause {
	g := New(ctx, config)
	observer := &poller.Observer{Changed: g.signalWake}
	for {
		related := &relatedObjects{gate: g, observer: observer}
		causes := health.WebhookCauses(apiError, health.Situation{Now: config.Client.Now(), Cluster: related})
		if !related.loading {
			// The caller will ask again at its next attempt.
			related.follow()
			return causes
		}
		select {
		case <-g.wake:
		case <-ctx.Done():
			return nil
		}
	}
}
