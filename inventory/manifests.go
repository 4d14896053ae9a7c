package inventory

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

// manifests is the stored form of a revision's input.
type manifests struct {
	Objects     []storedObject       `json:"objects"`
	Values      string               `json:"values,omitempty"`
	Secrets     []string             `json:"secrets,omitempty"`
	HealthRules []object.HealthRules `json:"healthRules,omitempty"`
	ChartState  []byte               `json:"chartState,omitempty"`
	ChartCRDs   []string             `json:"chartCRDs,omitempty"`
}

type storedObject struct {
	Set    int            `json:"set,omitempty"`
	Object map[string]any `json:"object"`
}

// Packed is a revision's input, ready to be stored under Blob.
type Packed struct {
	Blob Blob
	data []byte
}

// Pack compresses an instance for [Lease.StoreManifests].
func Pack(instance object.Instance) (Packed, error) {
	stored := manifests{Values: instance.Values, Secrets: instance.Secrets, HealthRules: instance.HealthRules, ChartState: instance.ChartState, ChartCRDs: instance.ChartCRDs}
	for _, obj := range instance.Objects {
		stored.Objects = append(stored.Objects, storedObject{Set: obj.Set, Object: obj.Object})
	}
	data, err := pack(stored)
	return Packed{Blob: newBlob(data), data: data}, err
}

// Instance returns the input of one of a record's revisions.
func (s *Store) Instance(ctx context.Context, record *Record, revision Revision) (object.Instance, error) {
	data, err := s.readBlob(ctx, record, revision.Manifests)
	if apierrors.IsNotFound(err) {
		return object.Instance{}, fmt.Errorf("the manifests of revision %d are not stored, as after a run or a delete that was cut short; choose another revision, or apply its source: %w", revision.Number, err)
	}
	var stored manifests
	if err == nil {
		err = unpack(data, &stored)
	}
	if err != nil {
		return object.Instance{}, fmt.Errorf("reading the manifests of revision %d: %w", revision.Number, err)
	}
	instance := object.Instance{
		Name: record.Name, Namespace: record.Namespace, Bundle: record.Bundle, Source: revision.Source,
		Values: stored.Values, Secrets: stored.Secrets, HealthRules: stored.HealthRules, ChartState: stored.ChartState, ChartCRDs: stored.ChartCRDs,
	}
	origin := object.Origin{File: fmt.Sprintf("revision %d", revision.Number)}
	for _, obj := range stored.Objects {
		instance.Objects = append(instance.Objects, object.Object{Unstructured: &unstructured.Unstructured{Object: obj.Object}, Set: obj.Set, Origin: origin})
	}
	return instance, nil
}

// LastInput returns the input of the latest revision that got to store it, or the
// zero instance if none did.
func (s *Store) LastInput(ctx context.Context, record *Record) (object.Instance, error) {
	for _, revision := range slices.Backward(record.Revisions) {
		if instance, err := s.Instance(ctx, record, revision); !apierrors.IsNotFound(err) {
			return instance, err
		}
	}
	return object.Instance{}, nil
}
