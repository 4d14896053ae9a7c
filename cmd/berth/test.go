package main

import (
	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
)

func newTestCommand(a *app) *cobra.Command {
	opts := apply.DefaultOptions()
	cmd := &cobra.Command{
		Use:               "test NAME",
		Short:             "Run the test hooks of a deployed chart, and say why one fails",
		Example:           "  berth test shop -n prod --report tests.xml",
		Args:              oneInstance,
		ValidArgsFunction: a.completeInstances,
		RunE: a.connected(func(cmd *cobra.Command, cluster *apply.Cluster, namespace string, args []string) error {
			result, err := cluster.Test(cmd.Context(), namespace, args[0], a.options(opts))
			return a.finish(cmd.Context(), result, err)
		}),
	}
	bindHooks(cmd, &opts)
	bindWrite(cmd, &opts)
	a.bindReport(cmd)
	return cmd
}

// bindHooks adds the flags of a command that runs hooks outside an apply.
func bindHooks(cmd *cobra.Command, opts *apply.Options) {
	cmd.Flags().BoolVar(&opts.OverwriteOwnership, "overwrite-ownership", false, "replace a hook's object that exists and is not the instance's, such as one that Helm left")
	cmd.Flags().DurationVar(&opts.Grace, "grace", opts.Grace, "how long to wait for a hook's lasting problem, such as a crash loop, before failing")
}
