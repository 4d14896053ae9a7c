package main

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
	"berth.dev/berth/bundles/bundle"
	"berth.dev/berth/object"
)

func newBundleStatusCommand(a *app) *cobra.Command {
	opts := statusOptions()
	cmd := &cobra.Command{
		Use:   "status (NAME | -f FILE ...)",
		Short: "Say whether the instances of a bundle are ready now, and why not",
		Example: `  berth bundle status shop
  berth bundle status -f shop.cue --wait`,
	}
	a.onRecordedBundle(cmd, &opts, (*apply.Cluster).BundleStatus)
	bindGate(cmd, &opts)
	return cmd
}

func newBundleDeleteCommand(a *app) *cobra.Command {
	opts := apply.DefaultOptions()
	cmd := &cobra.Command{
		Use:     "delete (NAME | -f FILE ...)",
		Aliases: []string{"rm", "uninstall"},
		Short:   "Delete every instance of a bundle",
		Example: "  berth bundle delete -f shop.cue --dry-run",
	}
	a.onRecordedBundle(cmd, &opts, (*apply.Cluster).DeleteBundle)
	bindDelete(cmd, &opts)
	// timoni's older way to name the bundle.
	name, run := cmd.Flags().String("name", "", ""), cmd.RunE
	cmd.Flags().Lookup("name").Hidden = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *name != "" {
			args = append(args, *name)
		}
		return run(cmd, args)
	}
	return cmd
}

type bundleJob func(cluster *apply.Cluster, ctx context.Context, bundle string, declared []object.Instance, opts apply.Options) ([]*apply.Result, error)

// onRecordedBundle makes cmd run a job that needs only the bundle's name, on each of its clusters.
func (a *app) onRecordedBundle(cmd *cobra.Command, opts *apply.Options, job bundleJob) {
	var source bundleFlags
	source.bind(cmd)
	a.bindReport(cmd)
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args)+min(len(source.options.Files), 1) != 1 {
			return usagef("name the bundle once, or else pass -f")
		}
		loading, cancel := a.within(cmd.Context())
		defer cancel()
		loaded, err := source.load(loading, cmd)
		var outline bundle.Summary
		if len(args) == 1 {
			outline.Name = args[0]
		} else if err == nil {
			outline, err = loaded.Outline(loading)
		}
		if err != nil {
			return err
		}
		var (
			all  []*apply.Result
			errs []error
		)
		for _, site := range a.sitesOf(loaded) {
			var results []*apply.Result
			cluster, namespace, err := a.connectTo(site.KubeContext)
			if err == nil {
				results, err = job(cluster, cmd.Context(), outline.Name, a.withNamespaces(outline.Instances, namespace), a.options(*opts))
			}
			results, err = site.label(results, a.kube.explain(err))
			all, errs = append(all, results...), append(errs, err)
		}
		return a.finishAll(cmd.Context(), all, errors.Join(errs...))
	}
}

// withNamespaces completes what is known of a bundle's instances, for a user who may
// not look everywhere. The context's namespace is a last resort, as it may be closed to them.
func (a *app) withNamespaces(declared []object.Instance, ofContext string) []object.Instance {
	declared = slices.Clone(declared)
	if len(declared) == 0 || a.kube.overrides.Context.Namespace != "" {
		declared = append(declared, object.Instance{})
	}
	for i := range declared {
		declared[i].Namespace = cmp.Or(declared[i].Namespace, ofContext)
	}
	return declared
}
