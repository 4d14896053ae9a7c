package main

import "github.com/spf13/cobra"

func newBundleApplyCommand(a *app) *cobra.Command {
	return a.deployingBundle((*applyFlags).bindApply, &cobra.Command{
		Use:   "apply -f FILE ...",
		Short: "Deploy every instance of a bundle and wait until all are ready",
		Example: `  SOMEAPP_CLAIM=claim-123 berth bundle apply -f someapp.cue --runtime-from-env

  # Deploy to the clusters of one group, five at a time
  berth bundle apply -f shop.cue -r fleet.cue --runtime-group staging --parallel 5`,
	})
}

func newBundleDiffCommand(a *app) *cobra.Command {
	return a.deployingBundle((*applyFlags).bindDiff, &cobra.Command{
		Use:     "diff -f FILE ...",
		Short:   "Show what applying a bundle would change",
		Example: "  berth bundle diff -f shop.cue --exit-code",
	})
}

// deployingBundle completes bundle apply or bundle diff, which differ in the flags that bind adds.
func (a *app) deployingBundle(bind func(*applyFlags, *cobra.Command), cmd *cobra.Command) *cobra.Command {
	source, flags := &bundleFlags{}, &applyFlags{}
	source.bindSources(cmd)
	source.bindInstances(cmd)
	parallel := cmd.Flags().Int("parallel", 1, "work on up to `N` clusters of one group at once")
	source.registry.verify.bind(cmd.Flags())
	bind(flags, cmd)
	a.bindReport(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *parallel < 1 {
			return usagef("--parallel must be at least 1, not %d", *parallel)
		}
		clusters, err := a.loadFleet(cmd, source)
		if err != nil {
			return err
		}
		rules, err := flags.rules.load()
		if err != nil {
			return err
		}
		clusters.Parallel = *parallel
		results, err := clusters.Apply(cmd.Context(), rules, a.options(flags.opts))
		return flags.withChanges(a.finishAll(cmd.Context(), results, err), results...)
	}
	return cmd
}
