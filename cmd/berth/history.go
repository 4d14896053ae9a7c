package main

import (
	"context"

	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
)

func newHistoryCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "history NAME",
		Short:             "List the revisions that an instance can be rolled back to",
		Example:           "  berth history shop -n prod",
		Args:              oneInstance,
		ValidArgsFunction: a.completeInstances,
		RunE: a.looking(func(ctx context.Context, cluster *apply.Cluster, namespace string, args []string) error {
			history, err := cluster.History(ctx, namespace, args[0])
			if err != nil {
				return err
			}
			return a.printer.History(history)
		}),
	}
	a.bindOutput(cmd)
	return cmd
}
