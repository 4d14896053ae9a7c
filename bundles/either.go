package bundles

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"berth.dev/berth/bundles/chart"
	"berth.dev/berth/bundles/oci"
	"berth.dev/berth/object"
)

// ChartOrModule is whichever of the two its location holds, as the command line
// takes them. A chart is told by its Chart.yaml, its extension, its repository or,
// in a registry, its media type.
type ChartOrModule struct {
	Chart

	// Package is the CUE package to build of a module.
	Package string
}

// Describe implements [Source]. Only a loaded instance is sure to have the right kind.
func (s ChartOrModule) Describe() object.Source {
	if s.namesChart() {
		return s.Chart.Describe()
	}
	return s.module().Describe()
}

func (s ChartOrModule) module() Module {
	return Module{
		URL: s.Reference.Chart, Version: s.Version, Digest: s.Digest, Package: s.Package,
		ValuesPaths: s.ValuesPaths, Set: s.Set, SetString: s.SetString, ReuseValues: s.ReuseValues,
	}
}

// namesChart reports whether the location is a chart's, as far as that needs no network.
func (s ChartOrModule) namesChart() bool {
	path := strings.TrimPrefix(s.Reference.Chart, "file://")
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(path, name))
		return err == nil
	}
	return s.Repository != "" || chart.IsLocal(path) && !exists("timoni.cue") ||
		!exists("") && regexp.MustCompile(`^(https?://.*|[^./][^/:]*/[^/]+)$`).MatchString(s.Reference.Chart)
}

func (s ChartOrModule) load(ctx context.Context, loader *Loader, request Request) (object.Instance, error) {
	if s.namesChart() {
		return s.Chart.load(ctx, loader, request)
	}
	if strings.HasPrefix(s.Reference.Chart, oci.Scheme) && request.Registry != nil {
		// The client keeps the module for the build.
		if _, err := request.Registry.Pull(ctx, s.Reference.Chart, s.Version, s.Digest); err != nil {
			return s.loadInstead(ctx, loader, request, err)
		}
	}
	if len(s.SetJSON)+len(s.SetFile)+len(s.Values) > 0 || s.Regenerate {
		return object.Instance{}, errors.New("--set-json, --set-file and --regenerate are for charts; for a module use --set or a values file")
	}
	return s.module().load(ctx, loader, request)
}

// loadInstead looks for a chart where a registry has no module. Charts have no tag
// latest, take ranges, and may need a login that only Helm has.
func (s ChartOrModule) loadInstead(ctx context.Context, loader *Loader, request Request, notPulled error) (object.Instance, error) {
	likely := errors.Is(notPulled, oci.ErrChart) || errors.Is(notPulled, oci.ErrNotATag)
	answer, answered := errors.AsType[*oci.RegistryError](notPulled)
	if !likely && (!answered || !slices.Contains([]int{http.StatusNotFound, http.StatusUnauthorized, http.StatusForbidden}, answer.StatusCode)) {
		return object.Instance{}, notPulled
	}
	loaded, err := loader.chartsIn(request.Registry).Load(ctx, s.Reference)
	switch {
	case err == nil:
		return s.build(ctx, loaded, request)
	case likely && !errors.Is(err, chart.ErrNotChart), errors.Is(err, oci.ErrNotVerified), errors.As(err, new(*object.InputError)):
		return object.Instance{}, err
	}
	return object.Instance{}, notPulled
}
