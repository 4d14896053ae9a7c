package apply

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/lint"
	"berth.dev/berth/internal/lint/mistakes"
	"berth.dev/berth/object"
)

// furtherTimeout bounds the search for further mistakes, which is a courtesy.
const furtherTimeout = 5 * time.Second

// WithFurtherMistakes adds to err, if that is about the input, what later checks
// would find in the instance's objects, so that one round of edits fixes all.
// It writes nothing. Only what is wrong with an object in itself counts, since
// the input may be incomplete.
func (c *Cluster) WithFurtherMistakes(ctx context.Context, instance object.Instance, err error) error {
	found := mistakes.Split(err)
	if !errors.As(err, new(*object.InputError)) || len(instance.Objects) == 0 || len(found) >= mistakes.Shown {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, furtherTimeout)
	defer cancel()
	search := mistakeSearch{client: c.client, instance: instance, defined: definedResources(instance.Objects)}
	search.catalog, _ = c.client.Catalog(ctx)
	further := each(instance.Objects, func(obj object.Object) error { return search.in(ctx, obj) })
	for _, mistake := range mistakes.Split(further) {
		if !slices.ContainsFunc(found, func(known error) bool { return known.Error() == mistake.Error() }) {
			found = append(found, mistake)
		}
	}
	return mistakes.Join(found)
}

type mistakeSearch struct {
	client   *cluster.Client
	instance object.Instance
	defined  map[schema.GroupVersionKind]cluster.Resource
	// catalog is nil if the cluster does not answer.
	catalog *cluster.Catalog
}

func (s mistakeSearch) in(ctx context.Context, obj object.Object) error {
	cleaned, err := lint.Clean([]object.Object{obj})
	if err != nil || s.catalog == nil {
		return err
	}
	obj = cleaned[0]
	policy, err := policyOf(obj)
	kind := obj.GroupVersionKind()
	if _, defined := s.defined[kind]; err != nil || defined || policy.skip || policy.hook.is || s.catalog.Broken(kind.Group) {
		return err
	}
	resource, served := s.catalog.Exact(kind)
	switch {
	case !served && isCustom(kind.GroupKind()) && (s.instance.Bundle != "" || !s.knowsGroup(kind.Group)):
		// Its CRD may be in another instance, or in a part of the input that could not be read.
		return nil
	case !served:
		return lint.UnknownKind(obj, slices.AppendSeq(s.catalog.Kinds(), maps.Keys(s.defined)))
	case obj.GetName() == "":
		return nil
	}
	obj.SetNamespace(namespaceFor(obj, resource.Namespaced, s.instance.Namespace))
	if err := s.refusalOf(ctx, resource, obj); err != nil {
		return lint.ExplainRefusal(obj, err, nil)
	}
	return nil
}

func (s mistakeSearch) knowsGroup(group string) bool {
	return slices.ContainsFunc(s.catalog.Kinds(), func(kind schema.GroupVersionKind) bool { return kind.Group == group })
}

// refusalOf returns the server's refusal of obj, unless that may be about a
// live object or about something else that the run would have seen to.
func (s mistakeSearch) refusalOf(ctx context.Context, resource cluster.Resource, obj object.Object) error {
	trial, dry := withOwnMetadata(obj), cluster.WriteOptions{Manager: fieldManager, DryRun: true, Force: true}
	_, err := s.client.Apply(ctx, resource, trial.Unstructured, dry)
	if isMissingNamespace(err) {
		trial.SetNamespace(metav1.NamespaceDefault)
		_, err = s.client.Apply(ctx, resource, trial.Unstructured, dry)
	}
	if !isMalformed(err) || isTaken(err) {
		return nil
	}
	if says(err, "failed to create typed patch object") {
		return err
	}
	if live, getErr := s.client.Get(ctx, resource, trial.GetNamespace(), trial.GetName()); live != nil || getErr != nil {
		return nil //nolint:nilerr // in doubt, it is no mistake
	}
	return err
}
