package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
)

func newRollbackCommand(a *app) *cobra.Command {
	opts := apply.DefaultOptions()
	cmd := &cobra.Command{
		Use:   "rollback NAME [REVISION]",
		Short: "Apply an earlier revision again and wait until it is ready",
		Example: `  # Return to the latest earlier revision that passed
  berth rollback shop -n prod

  # See what going back to revision 7 would change
  berth rollback shop 7 --diff`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: a.completeRevisions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			revision := 0
			if len(args) == 2 {
				if revision, err = strconv.Atoi(args[1]); err != nil || revision < 1 {
					return usagef("%q is no revision number", args[1])
				}
			}
			cluster, namespace, err := a.connect()
			if err != nil {
				return err
			}
			result, err := cluster.Rollback(cmd.Context(), namespace, args[0], revision, a.options(opts))
			return a.finish(cmd.Context(), result, err)
		},
	}
	bindDeploy(cmd, &opts)
	a.bindReport(cmd)
	return cmd
}
