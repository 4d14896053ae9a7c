package chart

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/bundles/chart/internal/draw"
	"berth.dev/berth/bundles/internal/secrets"
	"berth.dev/berth/internal/lint/errlist"
	"berth.dev/berth/object"
)

// renderer holds what all executions of the templates in one render share.
type renderer struct {
	chart   *Chart
	request Request
	known   secrets.Known
	answers *answers
	parser  parser

	// enabled is the chart with the dependencies that the values enable.
	enabled      *helm.Chart
	crds         []object.Object
	capabilities *common.Capabilities
	valuesText   string
	input        string
	// helmMembers holds the objects of the release that is taken over.
	helmMembers []member
}

// prepare does what Helm does before it executes templates.
func (r *renderer) prepare(ctx context.Context) (err error) {
	values := r.request.Values
	if r.valuesText, err = values.text(); err != nil {
		return err
	}
	r.input = draw.Digest([]string{r.chart.content, r.valuesText, r.request.Name, r.request.Namespace})

	processed := clone(r.chart.helm)
	if err := chartutil.ProcessDependencies(processed, loader.MergeMaps(nil, values.merged)); err != nil {
		return fmt.Errorf("merging the values of the chart's dependencies: %w", err)
	}
	// Aliases of one chart share its files until now.
	r.enabled = clone(processed)
	walk(r.enabled, markTemplates)
	all, err := util.CoalesceValues(r.enabled, values.merged)
	if err != nil {
		return fmt.Errorf("merging the values with the chart's: %w", err)
	}
	if err := errlist.Join(r.chart.checkSchemas(r.enabled, all, nil, values.layers)); err != nil {
		return err
	}

	r.parser = parser{fileName: r.chart.fileName, parsed: map[document][]object.Object{}}
	var documents []document
	for _, crd := range r.enabled.CRDObjects() {
		documents = append(documents, splitDocuments(crd.Filename, string(crd.File.Data))...)
	}
	if r.crds, err = r.parser.objects(documents); err != nil {
		return err
	}
	return r.readCapabilities(ctx)
}

func markTemplates(c *helm.Chart) {
	c.Templates = slices.Clone(c.Templates)
	for i, file := range c.Templates {
		if !strings.HasPrefix(path.Base(file.Name), "_") {
			c.Templates[i] = &common.File{Name: file.Name, Data: draw.Mark(path.Join(c.ChartFullPath(), file.Name), file.Data)}
		}
	}
}

func (r *renderer) readCapabilities(ctx context.Context) (err error) {
	found, more := r.request.Offline, []string(common.DefaultVersionSet)
	if r.request.Cluster != nil {
		if found, err = r.request.Cluster.Capabilities(ctx); err != nil {
			return err
		}
		// Helm installs the files of crds/ before it renders.
		more = DefinedAPIs(r.crds)
	}
	found.APIVersions = slices.Concat(found.APIVersions, more)
	if r.capabilities, err = found.forHelm(); err != nil {
		return err
	}
	if wanted, have := r.enabled.Metadata.KubeVersion, r.capabilities.KubeVersion.String(); !satisfies(have, wanted) {
		return &object.InputError{Origin: object.Origin{File: r.chart.fileName(r.enabled.Name() + "/Chart.yaml")},
			Err: fmt.Errorf("the chart needs Kubernetes %q, not %s; use another version of the chart, or for build pass --kube-version", wanted, have)}
	}
	return nil
}

// release is what .Release says besides the names.
type release struct {
	revision  int
	isInstall bool
}

// execution is the templates with all that they read, except for random values.
type execution struct {
	release   release
	apis      []string
	view      *view
	templates *draw.Chart
}

// execution shows templates the cluster as it is, or as it was for the state to repeat.
func (r *renderer) execution(ctx context.Context, as release, repeat *state) *execution {
	e := &execution{release: as, view: &view{answers: r.answers, repeat: repeat, shown: map[Query][]unstructured.Unstructured{}}}
	capabilities := r.capabilities.Copy()
	if repeat != nil {
		capabilities.APIVersions = without(capabilities.APIVersions, repeat.AbsentAPIs)
	}
	e.apis = capabilities.APIVersions
	options := common.ReleaseOptions{
		Name: r.request.Name, Namespace: r.request.Namespace, Revision: as.revision, IsInstall: as.isInstall, IsUpgrade: !as.isInstall,
	}
	e.templates = &draw.Chart{Drawn: r.known.Add, Render: func(funcs template.FuncMap) (draw.Output, error) {
		if r.request.Cluster != nil {
			funcs["lookup"] = func(apiVersion, kind, namespace, name string) (map[string]any, error) {
				return e.view.lookup(ctx, Query{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name})
			}
		}
		output, err := r.execute(ctx, funcs, options, capabilities)
		if err != nil {
			r.known.Add(e.view.secretValues()...)
		}
		return output, err
	}}
	return e
}

func (r *renderer) execute(ctx context.Context, funcs template.FuncMap, options common.ReleaseOptions, capabilities *common.Capabilities) (draw.Output, error) {
	if err := ctx.Err(); err != nil {
		return draw.Output{}, err
	}
	// Templates can change their values, so each execution gets its own.
	values, err := util.ToRenderValuesWithSchemaValidation(r.enabled, r.request.Values.merged, options, capabilities, true)
	if err != nil {
		return draw.Output{}, err
	}
	files, err := engine.Engine{CustomTemplateFuncs: funcs}.RenderWithContext(ctx, r.enabled, values)
	if err != nil {
		return draw.Output{}, r.chart.explainTemplateError(err)
	}
	return r.parser.output(files, path.Join(r.enabled.Name(), "templates", "NOTES.txt"))
}
