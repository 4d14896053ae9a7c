package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply"
	"berth.dev/berth/bundles/bundle"
)

func newBundleCommand(a *app) *cobra.Command {
	group := &cobra.Command{
		Use:     "bundle",
		Short:   "Work with a bundle: several instances in one file, on one cluster or more",
		Example: "  berth bundle apply -f shop.cue --runtime-from-env",
	}
	group.AddCommand(
		newBundleApplyCommand(a), newBundleDiffCommand(a), newBundleBuildCommand(a),
		newBundleVetCommand(a), newBundleStatusCommand(a), newBundleDeleteCommand(a),
	)
	return group
}

// bundleFlags say what a bundle is made of.
type bundleFlags struct {
	options  bundle.Options
	fromEnv  bool
	registry registryFlags
}

func (b *bundleFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.VarP((*pathList)(&b.options.Files), "file", "f", "bundle `FILE` in CUE, YAML or JSON, or - for CUE on stdin; several are unified")
	flags.VarP((*pathList)(&b.options.RuntimeFiles), "runtime", "r", "runtime `FILE` with clusters and queries")
	flags.BoolVar(&b.fromEnv, "runtime-from-env", false, "take runtime values from the environment")
	flags.StringVar(&b.options.Cluster, "runtime-cluster", "*", "work on this cluster of the runtime only")
	flags.StringVar(&b.options.Group, "runtime-group", "*", "work on this group of clusters only")
	flags.StringVar(&b.options.Workdir, "workdir", "", "`DIR` whose cue.mod resolves the bundle's imports (default: the current one)")
}

// bindSources is bind for a command that builds the bundle.
func (b *bundleFlags) bindSources(cmd *cobra.Command) {
	b.bind(cmd)
	cmd.Args = cobra.NoArgs
	cmd.Flags().StringVarP(&b.options.Package, "package", "p", "main", "CUE package of each module")
	b.registry.bind(cmd.Flags())
	cobra.CheckErr(cmd.MarkFlagRequired("file"))
}

func (b *bundleFlags) load(ctx context.Context, cmd *cobra.Command) (*bundle.Bundle, error) {
	options := b.options
	options.Stdin, options.Registry = cmd.InOrStdin(), b.registry.client()
	if b.fromEnv {
		options.Env = map[string]string{}
		for _, variable := range os.Environ() {
			name, value, _ := strings.Cut(variable, "=")
			options.Env[name] = value
		}
	}
	return bundle.Load(ctx, options)
}

// site is one cluster of a bundle. It is connected to when first needed.
type site struct {
	bundle.Cluster

	connect func() (connection, error)
}

// sitesOf returns the bundle's clusters, and of those that a runtime declares only the ones that --context names.
func (a *app) sitesOf(b *bundle.Bundle) ([]site, error) {
	var (
		sites    []site
		contexts []string
	)
	flags := a.kube.overrides
	for _, cluster := range b.Clusters() {
		contexts = append(contexts, cluster.KubeContext)
		if flags.CurrentContext == "" || cluster.KubeContext == "" || cluster.KubeContext == flags.CurrentContext {
			sites = append(sites, site{Cluster: cluster, connect: sync.OnceValues(func() (connection, error) { return a.connectTo(cluster.KubeContext) })})
		}
	}
	switch {
	case len(sites) == 0:
		return nil, usagef("no selected cluster of the runtime has the context %q; they have %s", flags.CurrentContext, strings.Join(contexts, ", "))
	case len(sites) > 1 && (flags.ClusterInfo.Server != "" || flags.Context.Cluster != ""):
		return nil, usagef("--server and --cluster would send all %d clusters of the runtime to one server; choose one with --runtime-cluster", len(sites))
	}
	return sites, nil
}

// read answers a runtime query.
func (s site) read(ctx context.Context, query bundle.Query) (*unstructured.Unstructured, error) {
	connected, err := s.connect()
	if err != nil {
		return nil, err
	}
	kind := schema.FromAPIVersionAndKind(query.APIVersion, query.Kind)
	obj, err := connected.cluster.Get(ctx, kind, query.Namespace, query.Name)
	if obj == nil && err == nil {
		err = apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Kind}, query.Name)
	}
	return obj, err
}

func (s site) explain(err error) error {
	if err == nil {
		return nil
	}
	connected, _ := s.connect()
	return connected.server.explain(err)
}

// options has events name the cluster, if the runtime does.
func (s site) options(opts apply.Options) apply.Options {
	if onEvent := opts.OnEvent; onEvent != nil && s.Name != bundle.DefaultCluster {
		opts.OnEvent = func(event apply.Event) {
			event.Cluster = s.Name
			onEvent(event)
		}
	}
	return opts
}

// label marks results and an error with the cluster, if the runtime names it.
func (s site) label(results []*apply.Result, err error) ([]*apply.Result, error) {
	if err = s.explain(err); s.Name == bundle.DefaultCluster {
		return results, err
	}
	for _, result := range results {
		for ; result != nil; result = result.Rollback {
			result.Cluster = s.Name
		}
	}
	if err != nil {
		err = fmt.Errorf("cluster %s: %w", s.Name, err)
	}
	return results, err
}
