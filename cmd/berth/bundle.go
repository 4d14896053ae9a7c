package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"berth.dev/berth/apply/fleet"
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

// bindInstances adds --instance.
func (b *bundleFlags) bindInstances(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&b.options.Instances, "instance", nil, "work only on the instance of this `NAME`; may be repeated")
}

// bindSources is bind for a command that builds the bundle.
func (b *bundleFlags) bindSources(cmd *cobra.Command) {
	b.bind(cmd)
	cmd.Args = cobra.NoArgs
	cmd.Flags().StringVarP(&b.options.Package, "package", "p", "main", "CUE package of each module")
	b.registry.bind(cmd.Flags())
	cobra.CheckErr(cmd.MarkFlagRequired("file"))
}

// loadFleet reads the bundle and selects its clusters.
func (a *app) loadFleet(cmd *cobra.Command, b *bundleFlags) (*fleet.Fleet, error) {
	registry, err := b.registry.puller()
	if err != nil {
		return nil, err
	}
	options := b.options
	options.Stdin, options.Registry = cmd.InOrStdin(), registry
	if b.fromEnv {
		options.Env = map[string]string{}
		for _, variable := range os.Environ() {
			name, value, _ := strings.Cut(variable, "=")
			options.Env[name] = value
		}
	}
	ctx, cancel := a.within(cmd.Context())
	defer cancel()
	loaded, err := bundle.Load(ctx, options)
	if err != nil {
		return nil, err
	}
	flags := a.kube.overrides
	clusters, err := fleet.New(loaded, flags.CurrentContext, a.connect)
	if err != nil {
		return nil, usageError{err}
	}
	if clusters.Len() > 1 && (flags.ClusterInfo.Server != "" || flags.Context.Cluster != "") {
		return nil, usagef("--server and --cluster would send all %d clusters of the runtime to one server; choose one with --runtime-cluster", clusters.Len())
	}
	return clusters, nil
}
