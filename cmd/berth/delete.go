package main

import (
	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
)

func newDeleteCommand(a *app) *cobra.Command {
	opts := apply.DefaultOptions()
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Aliases: []string{"uninstall"},
		Short:   "Delete an instance's objects and its inventory",
		Example: `  # Namespaces, CRDs, PVCs and PVs are kept
  berth delete shop -n prod

  # List what would be deleted, those included
  berth delete shop --include-protected --dry-run`,
		Args:              oneInstance,
		ValidArgsFunction: a.completeInstances,
		RunE: a.connected(func(cmd *cobra.Command, cluster *apply.Cluster, namespace string, args []string) error {
			result, err := cluster.Delete(cmd.Context(), namespace, args[0], a.options(opts))
			return a.finish(cmd.Context(), result, err)
		}),
	}
	bindDelete(cmd, &opts)
	a.bindReport(cmd)
	return cmd
}

func bindDelete(cmd *cobra.Command, opts *apply.Options) {
	cmd.Flags().BoolVar(&opts.Wait, "wait", opts.Wait, "wait until the objects are gone")
	cmd.Flags().BoolVar(&opts.NoHooks, "no-hooks", false, "do not run a chart's delete hooks")
	bindHooks(cmd, opts)
	bindProtected(cmd, opts)
	bindWrite(cmd, opts)
}
