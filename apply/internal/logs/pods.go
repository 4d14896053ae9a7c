package logs

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/read"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/podlog"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/object"
)

// maxOwners allows for an operator's object above a CronJob above a Job, and ends a cycle.
const maxOwners = 5

// podFinder finds an instance's pods by their owners. Labels would not do:
// berth puts none into a pod template.
type podFinder struct {
	Config

	members map[object.Ref]bool
	// namespaces are those in which an object of the instance may have pods.
	namespaces map[string]bool
	observer   poller.Observer
	// changed receives when the answer of sources may have changed.
	changed chan struct{}
}

func newPodFinder(config Config) *podFinder {
	f := &podFinder{Config: config, changed: make(chan struct{}, 1), members: map[object.Ref]bool{}, namespaces: map[string]bool{config.Record.Namespace: true}}
	for _, entry := range config.Record.Contents.Entries {
		f.members[entry.Ref] = true
		if layer := kinds.LayerOf(entry.GroupKind()); entry.Namespace != "" && (layer == kinds.Workload || layer == kinds.Custom) {
			f.namespaces[entry.Namespace] = true
		}
	}
	f.observer.Waiting.Store(config.Follow)
	f.observer.Changed = func() {
		select {
		case f.changed <- struct{}{}:
		default:
		}
	}
	return f
}

// sources returns the logs that there are now, by namespace and pod.
func (f *podFinder) sources(ctx context.Context) ([]podlog.Source, error) {
	var sources []podlog.Source
	for _, namespace := range slices.Sorted(maps.Keys(f.namespaces)) {
		pods, err := f.lookUp(ctx, f.stream(kinds.Pod, namespace), poller.All())
		if err != nil {
			return nil, err
		}
		for _, pod := range pods {
			switch ours, err := f.belongs(ctx, pod, maxOwners); {
			case err != nil:
				return nil, err
			case ours:
				all, _ := podlog.Sources(pod)
				sources = append(sources, all...)
			}
		}
	}
	return sources, nil
}

func (f *podFinder) belongs(ctx context.Context, obj *unstructured.Unstructured, depth int) (bool, error) {
	if ours := f.members[object.RefOf(obj)]; ours || depth == 0 {
		return ours, nil
	}
	for _, reference := range obj.GetOwnerReferences() {
		kind := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind()
		ref := object.Ref{Group: kind.Group, Kind: kind.Kind, Name: reference.Name}
		clusterWide := f.members[ref]
		if ref.Namespace = obj.GetNamespace(); clusterWide || f.members[ref] {
			return true, nil
		}
		if kinds.LayerOf(kind) != kinds.Workload {
			continue // a custom kind outside the instance, which the user need not be able to read
		}
		owners, err := f.lookUp(ctx, f.stream(kind, ref.Namespace), poller.Named(ref.Namespace, ref.Name))
		if err != nil {
			return false, err
		}
		for _, owner := range owners {
			if ours, err := f.belongs(ctx, owner, depth-1); ours || err != nil {
				return ours, err
			}
		}
	}
	return false, nil
}

func (f *podFinder) isRunning(source podlog.Source) bool {
	pod := f.stream(kinds.Pod, source.Namespace).Lookup(poller.Named(source.Namespace, source.Pod), nil).Object()
	if pod == nil {
		return false
	}
	_, running := podlog.Sources(pod)
	return slices.Contains(running, source)
}

// stream is nil for a kind that the cluster does not serve.
func (f *podFinder) stream(kind schema.GroupKind, namespace string) *poller.Stream {
	resource, served := f.APIs.Any(kind, "v1")
	if !served {
		return nil
	}
	return f.Poller.Stream(cluster.Query{Resource: resource, Namespace: namespace, MetadataOnly: kind != kinds.Pod})
}

func (f *podFinder) lookUp(ctx context.Context, stream *poller.Stream, key poller.Key) ([]*unstructured.Unstructured, error) {
	if stream == nil {
		return nil, nil
	}
	if err := stream.Listed(ctx); err != nil {
		return nil, read.Error(ctx, stream.Query().Resource.Plural, err)
	}
	if f.Follow {
		stream.Follow()
	}
	return stream.Lookup(key, &f.observer).Objects, nil
}
