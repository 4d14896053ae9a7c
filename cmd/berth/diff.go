package main

import "github.com/spf13/cobra"

func newDiffCommand(a *app) *cobra.Command {
	return a.deploying((*applyFlags).bindDiff, &cobra.Command{
		Use:   "diff " + sourceUsage,
		Short: "Show what an apply would change",
		Example: `  berth diff shop -f deploy/ -n prod

  # Fail a pipeline step on any change, and write a comment for the pull request
  berth diff shop -k overlays/prod --exit-code --report diff.md`,
	})
}
