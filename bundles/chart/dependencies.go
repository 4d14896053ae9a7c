package chart

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"berth.dev/berth/bundles/chart/internal/fetch"
)

const (
	maxDependencyDepth = 10
	parallelRequests   = 8
)

// addDependencies adds in memory those that c lists but does not contain. dir is
// c's directory, if it has one.
func (l *Loader) addDependencies(ctx context.Context, c *helm.Chart, dir string, depth int) error {
	if depth > maxDependencyDepth {
		return errors.New("the dependencies form a cycle; remove one from Chart.yaml")
	}
	missing := slices.DeleteFunc(slices.Clone(c.Metadata.Dependencies), func(wanted *helm.Dependency) bool {
		return slices.ContainsFunc(c.Dependencies(), func(have *helm.Chart) bool { return have.Name() == wanted.Name })
	})
	loaded := make([]*helm.Chart, len(missing))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, wanted := range missing {
		group.Go(func() (err error) {
			if loaded[i], err = l.loadDependency(ctx, wanted, c.Lock, dir, depth); err != nil {
				return fmt.Errorf("dependency %q: %w", wanted.Name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, dependency := range loaded {
		// Several aliases may name one chart.
		if !slices.ContainsFunc(loaded[:i], func(other *helm.Chart) bool {
			return other.Name() == dependency.Name() && other.Metadata.Version == dependency.Metadata.Version
		}) {
			c.AddDependency(dependency)
		}
	}
	return nil
}

func (l *Loader) loadDependency(ctx context.Context, wanted *helm.Dependency, lock *helm.Lock, dir string, depth int) (*helm.Chart, error) {
	path, local := strings.CutPrefix(wanted.Repository, "file://")
	if wanted.Repository == "" || local && dir == "" {
		return nil, errors.New("it is not in the chart's charts directory, and names no repository to fetch it from; add it there")
	}
	if local {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		return l.loadLocalDependency(ctx, wanted, path, depth)
	}
	request := fetch.Request{Repository: wanted.Repository, Name: wanted.Name, Version: wanted.Version}
	if name, ok := strings.CutPrefix(wanted.Repository, "alias:"); ok {
		request.Repository = "@" + name
	} else if strings.HasPrefix(wanted.Repository, fetch.OCIScheme) {
		request.Repository = strings.TrimSuffix(wanted.Repository, "/") + "/" + wanted.Name
	}
	if lock == nil {
		archive, err := l.client.Get(ctx, request)
		if err != nil {
			return nil, err
		}
		return loadArchive(archive.Data)
	}
	i := slices.IndexFunc(lock.Dependencies, func(locked *helm.Dependency) bool {
		// The lock has the URL of a repository that Chart.yaml gives by name.
		return locked != nil && locked.Name == wanted.Name && satisfies(locked.Version, wanted.Version) &&
			(locked.Repository == wanted.Repository || strings.HasPrefix(request.Repository, "@"))
	})
	if i < 0 {
		return nil, errors.New("its entry in Chart.lock does not match Chart.yaml; run helm dependency update")
	}
	request.Version = lock.Dependencies[i].Version
	data, err := l.client.GetLocked(ctx, request)
	if err != nil {
		return nil, err
	}
	return loadArchive(data)
}

func (l *Loader) loadLocalDependency(ctx context.Context, wanted *helm.Dependency, path string, depth int) (*helm.Chart, error) {
	c, err := openPath(path)
	if err != nil {
		return nil, err
	}
	if have := c.helm.Metadata; have.Name != wanted.Name || !satisfies(have.Version, wanted.Version) {
		return nil, fmt.Errorf("%s holds %q in version %q; correct the name or version in Chart.yaml", path, have.Name, have.Version)
	}
	return c.helm, l.addDependencies(ctx, c.helm, c.dir, depth+1)
}

func satisfies(version, constraint string) bool {
	return constraint == "" || chartutil.IsCompatibleRange(constraint, version)
}
