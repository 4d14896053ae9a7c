package main

import "github.com/spf13/cobra"

func newDiffCommand(a *app) *cobra.Command {
	var (
		source sourceFlags
		flags  applyFlags
	)
	cmd := &cobra.Command{
		Use:   "diff " + sourceUsage,
		Short: "Show what an apply would change",
		Example: `  berth diff shop -f deploy/ -n prod

  # Fail a pipeline step on any change, and write a comment for the pull request
  berth diff shop -k overlays/prod --exit-code --report diff.md`,
		ValidArgsFunction: a.completeInstances,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.apply(cmd, args, &source, &flags) },
	}
	source.bind(cmd)
	flags.bindDiff(cmd)
	a.bindReport(cmd)
	return cmd
}
