package main

import (
	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
)

func newLogsCommand(a *app) *cobra.Command {
	var logs apply.LogOptions
	cmd := &cobra.Command{
		Use:   "logs NAME",
		Short: "Print the logs of all the pods of an instance",
		Example: `  berth logs shop -n prod --tail 20

  # Keep printing, new pods and restarts too, until Ctrl-C
  berth logs shop --follow`,
		Args:              oneInstance,
		ValidArgsFunction: a.completeInstances,
		RunE: a.connected(func(cmd *cobra.Command, cluster *apply.Cluster, namespace string, args []string) error {
			opts := a.options(apply.DefaultOptions())
			// A live view would draw over the lines.
			opts.OnEvent = func(event apply.Event) { a.printer.Info(event.Note) }
			logs.OnLine = a.printer.LogLine
			return cluster.Logs(cmd.Context(), namespace, args[0], logs, opts)
		}),
	}
	cmd.Flags().BoolVarP(&logs.Follow, "follow", "f", false, "keep printing, also for pods that start later")
	cmd.Flags().Int64Var(&logs.Tail, "tail", -1, "show only the last `N` lines of each container")
	a.bindOutput(cmd)
	return cmd
}
