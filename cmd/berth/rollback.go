package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
)

func newRollbackCommand(a *app) *cobra.Command {
	opts, revision := apply.DefaultOptions(), 0
	cmd := &cobra.Command{
		Use:   "rollback NAME [REVISION]",
		Short: "Apply an earlier revision again and wait until it is ready",
		Example: `  # Return to the latest earlier revision that passed
  berth rollback shop -n prod

  # See what going back to revision 7 would change
  berth rollback shop 7 --diff`,
		Args: cobra.MatchAll(cobra.RangeArgs(1, 2), func(_ *cobra.Command, args []string) (err error) {
			if len(args) == 2 {
				if revision, err = strconv.Atoi(args[1]); err != nil || revision < 1 {
					return usagef("%q is not a revision number", args[1])
				}
			}
			return nil
		}),
		ValidArgsFunction: a.completeRevisions,
		RunE: a.connected(func(cmd *cobra.Command, cluster *apply.Cluster, namespace string, args []string) error {
			result, err := cluster.Rollback(cmd.Context(), namespace, args[0], revision, a.options(opts))
			return a.finish(cmd.Context(), result, err)
		}),
	}
	bindDeploy(cmd, &opts)
	a.bindReport(cmd)
	return cmd
}
