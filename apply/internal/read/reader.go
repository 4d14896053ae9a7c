// Package read fills a snapshot with what decisions ask for. It never writes.
package read

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/parallel"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/object"
)

// Config is what a reader works with.
type Config struct {
	Client *cluster.Client
	Poller *poller.Poller
	APIs   *discovery.APIs
	// Selector picks the objects of the instance, and perhaps of others that share the poller.
	Selector string
	// NeedsStatus says for which kinds metadata is too little for the gate.
	NeedsStatus func(schema.GroupKind) bool
}

// Reader is safe for concurrent use.
type Reader struct {
	config   Config
	snapshot *snapshot.Snapshot
	asking   singleflight.Group

	mu      sync.Mutex
	streams map[object.Ref]*poller.Stream
	// unlisted are the objects that exist without the label that their stream selects.
	unlisted map[object.Ref]bool
}

// New returns a reader that has read nothing yet.
func New(config Config) *Reader {
	return &Reader{config: config, snapshot: snapshot.New(config.APIs), streams: map[object.Ref]*poller.Stream{}, unlisted: map[object.Ref]bool{}}
}

// For runs a decision, reads what it has asked for, and repeats until it asks for nothing new.
func For[T any](ctx context.Context, r *Reader, decide func(*snapshot.View) (T, error)) (T, error) {
	for v := r.snapshot.View(); ; {
		decision, err := decide(v)
		needs := v.TakeNeeds()
		if needs == nil {
			return decision, err
		}
		if err := r.fetch(ctx, needs); err != nil {
			return decision, err
		}
	}
}

// Snapshot returns what has been read.
func (r *Reader) Snapshot() *snapshot.Snapshot { return r.snapshot }

func (r *Reader) fetch(ctx context.Context, needs *snapshot.Needs) error {
	if len(needs.DryRuns) == 1 && len(needs.Listed)+len(needs.Proven)+len(needs.Whole)+len(needs.Queries) == 0 {
		return r.try(ctx, needs.DryRuns[0])
	}
	return parallel.Do(
		func() error { return r.list(ctx, needs.Listed) },
		func() error { return r.prove(ctx, slices.Collect(maps.Keys(needs.Proven))) },
		func() error { return r.complete(ctx, needs.Whole) },
		func() error {
			return parallel.Each(slices.Collect(maps.Keys(needs.Queries)), func(query snapshot.Query) error { return r.ask(ctx, query) })
		},
		func() error {
			return parallel.Each(needs.DryRuns, func(trial *snapshot.DryRun) error { return r.try(ctx, trial) })
		},
	)
}

// ask shares one request among all decisions that have the same question.
func (r *Reader) ask(ctx context.Context, query snapshot.Query) error {
	_, err, _ := r.asking.Do(fmt.Sprintf("%#v", query), func() (any, error) {
		if _, known := r.snapshot.Answer(query); known {
			return nil, nil //nolint:nilnil // the answer is in the snapshot
		}
		objs, err := r.query(ctx, query)
		if err != nil && (ctx.Err() != nil || apierr.IsOutage(err) && !cluster.IsStorageUnavailable(err)) {
			return nil, err
		}
		r.snapshot.SetAnswer(query, snapshot.Answer{Objects: objs, Err: err})
		return nil, nil //nolint:nilnil // see above
	})
	return err
}

func (r *Reader) query(ctx context.Context, query snapshot.Query) (objs []*unstructured.Unstructured, err error) {
	resource, served := r.config.APIs.Any(query.Kind, query.Version)
	switch {
	case !served:
	case query.Name == "":
		objs, _, err = r.config.Client.List(ctx, cluster.Query{
			Resource: resource, Namespace: query.Namespace, Labels: query.Labels, Fields: query.Fields, MetadataOnly: query.MetadataOnly,
		})
	default:
		var obj *unstructured.Unstructured
		if obj, err = r.config.Client.Get(ctx, resource, query.Namespace, query.Name); obj != nil {
			objs = append(objs, obj)
		}
	}
	if err == nil || apierrors.IsMethodNotSupported(err) || apierrors.IsNotFound(err) {
		return objs, nil
	}
	return nil, Error(ctx, resource.Plural, err)
}

func (r *Reader) try(ctx context.Context, trial *snapshot.DryRun) error {
	opts := cluster.WriteOptions{Manager: ownership.FieldManager, DryRun: true, Force: trial.Verb == snapshot.ForceApply}
	var written cluster.Written
	switch client := r.config.Client; trial.Verb {
	case snapshot.Apply, snapshot.ForceApply:
		written, trial.Err = client.Apply(ctx, trial.Resource, trial.Body, opts)
	case snapshot.Create:
		written, trial.Err = client.Create(ctx, trial.Resource, trial.Body, opts)
	case snapshot.Replace:
		body, err := trial.Body.MarshalJSON()
		if err != nil {
			return err
		}
		patch := fmt.Appendf(nil, `[{"op": "replace", "path": "", "value": %s}]`, body)
		written, trial.Err = client.Patch(ctx, trial.Resource, trial.Body, types.JSONPatchType, patch, opts)
	}
	if trial.Object, trial.Created, trial.Warnings = written.Object, written.Created, written.Warnings; ctx.Err() != nil {
		return trial.Err
	}
	return nil
}

// Error names what was being read, unless the failure is not about that.
func Error(ctx context.Context, what string, err error) error {
	if err == nil || ctx.Err() != nil || apierr.IsOutage(err) {
		return err
	}
	return fmt.Errorf("reading %s: %w", what, err)
}
