package main

import (
	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
)

func statusOptions() apply.Options {
	opts := apply.DefaultOptions()
	opts.Wait = false
	return opts
}

func newStatusCommand(a *app) *cobra.Command {
	opts := statusOptions()
	cmd := &cobra.Command{
		Use:   "status NAME",
		Short: "Say whether an instance is ready now, and why not",
		Example: `  berth status shop -n prod

  # Gate a later pipeline step on an apply that did not wait
  berth status shop --wait --timeout 10m`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeInstances,
		RunE: func(cmd *cobra.Command, args []string) error {
			cluster, namespace, err := a.connect()
			if err != nil {
				return err
			}
			result, err := cluster.Status(cmd.Context(), namespace, args[0], a.options(opts))
			return a.finish(cmd.Context(), result, err)
		},
	}
	bindGate(cmd, &opts)
	a.bindReport(cmd)
	return cmd
}
