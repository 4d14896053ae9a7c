package bundle

import (
	"context"
	"errors"
	"sync"

	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/bundles/internal/secrets"
	"berth.dev/berth/bundles/kustomize"
	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/bundles/module"
	"berth.dev/berth/internal/cuelimit"
	"berth.dev/berth/internal/lint/mistakes"
	"berth.dev/berth/object"
)

// Build returns every instance for a cluster in CUE's field order, or the
// mistakes of all of them. DependsOn is as declared if any instance declares it;
// otherwise each instance depends on the one before it. An empty kubeVersion is
// as in [module.Request].
func (b *Bundle) Build(ctx context.Context, cluster Cluster, read Reader, kubeVersion string) ([]object.Instance, error) {
	resolved, err := b.resolve(ctx, cluster, read)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	builder := module.NewBuilder()
	defer builder.Close()
	shared := module.Request{Package: b.options.Package, KubeVersion: kubeVersion, Secrets: resolved.secrets, Registry: b.options.Registry}
	instances, errs := make([]object.Instance, len(resolved.members)), make([]error, len(resolved.members))
	var building sync.WaitGroup
	for i, declared := range resolved.members {
		building.Go(func() {
			instances[i], errs[i] = declared.build(ctx, builder, shared)
			if errors.Is(errs[i], cuelimit.ErrLimit) {
				stop(declared.blame(errs[i]))
			}
		})
	}
	building.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if err := report(resolved.members, errs); err != nil {
		return nil, secrets.Of(resolved.secrets...).Redact(err)
	}
	return instances, nil
}

func (m member) build(ctx context.Context, builder *module.Builder, request module.Request) (object.Instance, error) {
	instance := m.Instance
	instance.Secrets = request.Secrets
	var err error
	switch m.Source.Kind {
	case object.Manifests:
		instance.Objects, err = manifest.Load(ctx, m.manifests, nil)
	case object.Kustomization:
		instance.Objects, err = kustomize.Build(ctx, m.Source.Location)
	case object.Module:
		request.Name, request.Namespace = m.Name, m.Namespace
		request.URL, request.Version, request.Digest = m.Source.Location, m.Source.Version, m.Source.Digest
		request.Values = []module.ValuesFile{m.values}
		instance, err = builder.Build(ctx, request)
		instance.Bundle, instance.DependsOn = m.Bundle, m.DependsOn
	}
	return instance, err
}

// report joins the members' errors. What is wrong with a module is told once,
// however many instances it has.
func report(members []member, errs []error) error {
	var distinct []error
	seen := map[string]bool{}
	for i, err := range errs {
		if err != nil && !seen[err.Error()] {
			seen[err.Error()] = true
			distinct = append(distinct, members[i].blame(err))
		}
	}
	return errors.Join(distinct...)
}

// blame names the instance in each of the errors joined in err.
func (m member) blame(err error) error {
	var errs []error
	for _, one := range mistakes.Split(err) {
		origin := m.origin
		if placed, ok := one.(*object.InputError); ok { //nolint:errorlint // one that is wrapped keeps its sentence
			origin, one = placed.Origin, placed.Err
		}
		errs = append(errs, cueval.Errorf(origin, "instance %s: %w", m.Name, one))
	}
	return errors.Join(errs...)
}
