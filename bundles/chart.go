package bundles

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"berth.dev/berth/bundles/chart"
	"berth.dev/berth/bundles/internal/secrets"
	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/bundles/module"
	"berth.dev/berth/bundles/oci"
	"berth.dev/berth/object"
)

// Chart is a Helm chart with its values, which are as in [chart.ValueSources].
type Chart struct {
	chart.Reference

	// ValuesPaths are files to read, or "-". Values are laid over them.
	ValuesPaths                      []string
	Values                           []chart.File
	SetJSON, Set, SetString, SetFile []string
	// ReuseValues starts from the values of the last revision, or of Helm's release.
	ReuseValues bool
	// Regenerate draws the chart's random values anew.
	Regenerate bool
}

// Describe implements [Source]. A loaded instance has the version and digest
// that were pulled instead.
func (c Chart) Describe() object.Source {
	location := manifest.Location(c.Chart)
	if c.Repository != "" {
		location = strings.TrimSuffix(manifest.Location(c.Repository), "/") + "/" + c.Chart
	}
	return object.Source{Kind: object.Chart, Location: location, Version: c.Version, Digest: c.Digest}
}

func (c Chart) load(ctx context.Context, loader *Loader, request Request) (object.Instance, error) {
	loaded, err := loader.chartsIn(request.Registry).Load(ctx, c.Reference)
	if err != nil {
		return object.Instance{}, err
	}
	return c.build(ctx, loaded, request)
}

// chartsIn returns the loader that reaches registries as client does.
func (l *Loader) chartsIn(client *oci.Client) *chart.Loader {
	var options chart.Options
	if client != nil {
		given := client.Options()
		options = chart.Options{CacheDir: given.CacheDir, Creds: given.Creds, Insecure: given.Insecure}
		if given.Verify != nil {
			options.Verify = client.Verify
		}
	}
	charts, _ := l.charts.LoadOrStore(client, chart.NewLoader(options))
	return charts.(*chart.Loader)
}

// build reads the user's files once, since they may be pipes, for any number of renders.
func (c Chart) build(ctx context.Context, loaded *chart.Chart, request Request) (object.Instance, error) {
	files, err := request.readValues(ctx, c.ValuesPaths)
	if err != nil {
		return object.Instance{}, err
	}
	sources := chart.ValueSources{SetJSON: c.SetJSON, Set: c.Set, SetString: c.SetString, SetFile: c.SetFile, FileTexts: map[string][]byte{}}
	for _, file := range files {
		sources.Files = append(sources.Files, chart.File{Name: file.Name, Data: file.Data})
	}
	sources.Files = append(sources.Files, c.Values...)
	var render func(context.Context) (object.Instance, error)
	render = func(ctx context.Context) (object.Instance, error) {
		instance, err := c.render(ctx, loaded, request, sources)
		if request.Cluster != nil {
			instance.Rebuild = render
		}
		return instance, secrets.Of(request.Secrets...).Redact(err)
	}
	return render(ctx)
}

func (c Chart) render(ctx context.Context, loaded *chart.Chart, request Request, sources chart.ValueSources) (object.Instance, error) {
	asked := chart.Request{Name: request.Name, Namespace: request.Namespace, Regenerate: c.Regenerate, Offline: chart.Capabilities{APIVersions: request.APIVersions}}
	var (
		previous object.Previous
		err      error
	)
	if request.Cluster != nil {
		if previous, err = request.Cluster.Previous(ctx, request.Namespace, request.Name, object.Chart); err == nil {
			asked.Previous, err = chartPrevious(previous)
		}
		asked.Cluster, asked.Revision, asked.IsUpgrade = chartCluster{request.Cluster, request.APIVersions}, previous.Revision+1, previous.Installed
	} else if request.KubeVersion != nil {
		asked.Offline.KubeVersion, err = request.KubeVersion(ctx)
	}
	if err == nil && c.ReuseValues {
		sources.Reuse, err = asked.Previous, request.reuse(previous.Input, object.Chart)
	}
	if err == nil {
		asked.Values, err = chart.ReadValues(sources)
	}
	if err != nil {
		return object.Instance{}, err
	}
	result, err := loaded.Render(ctx, asked)
	instance := result.Instance
	instance.Follows, instance.Warnings = previous.Token, result.Warnings
	instance.Credentials = module.SecretValues(instance.Values)
	instance.Secrets = secrets.Except(slices.Concat(instance.Secrets, request.Secrets))
	return instance, err
}

// chartPrevious returns what a render keeps the drawn values of. Objects that came
// from another source are read like a release, since Helm may have printed them.
func chartPrevious(previous object.Previous) (*chart.Previous, error) {
	input := previous.Input
	if len(input.ChartState) > 0 || previous.Helm != nil {
		return &chart.Previous{Values: input.Values, State: input.ChartState, Undone: previous.Undone, Helm: previous.Helm}, nil
	}
	if len(input.Objects) == 0 {
		return nil, nil
	}
	var (
		text strings.Builder
		errs []error
	)
	for _, obj := range input.Objects {
		text.WriteString("---\n")
		errs = append(errs, json.NewEncoder(&text).Encode(obj.Object))
	}
	return &chart.Previous{Helm: &chart.HelmRelease{Revision: 1, Manifest: text.String()}}, errors.Join(errs...)
}

// reuse checks that a source of the given kind can start from the last input's
// values, and takes on the secrets among them.
func (r *Request) reuse(last object.Instance, kind object.SourceKind) error {
	had := last.Source.Kind
	if len(last.ChartState) > 0 {
		// What ran before a takeover is stored as manifests, with the release's values.
		had = object.Chart
	}
	switch {
	case r.Cluster == nil:
		return errors.New("reusing values takes a cluster")
	case had != "" && had != kind:
		return fmt.Errorf("the last revision of instance %s is not from a %s, so it has no values to reuse; give all values, without --reuse-values", r.Name, kind)
	}
	r.Secrets = secrets.Except(slices.Concat(r.Secrets, last.Secrets))
	return nil
}

// chartCluster is a cluster as a chart sees it, with APIs that it is about to serve.
type chartCluster struct {
	cluster object.Cluster
	coming  []string
}

func (c chartCluster) Capabilities(ctx context.Context) (chart.Capabilities, error) {
	version, apis, err := c.cluster.Capabilities(ctx)
	return chart.Capabilities{KubeVersion: version, APIVersions: slices.Concat(apis, c.coming)}, err
}

func (c chartCluster) Lookup(ctx context.Context, query chart.Query) (map[string]any, error) {
	return c.cluster.Lookup(ctx, query.APIVersion, query.Kind, query.Namespace, query.Name)
}
