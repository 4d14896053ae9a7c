package main

import "github.com/spf13/cobra"

func newBundleApplyCommand(a *app) *cobra.Command {
	return a.deployingBundle((*applyFlags).bindApply, &cobra.Command{
		Use:   "apply -f FILE ...",
		Short: "Deploy every instance of a bundle and wait until all are ready",
		Example: `  SOMEAPP_CLAIM=claim-123 berth bundle apply -f someapp.cue --runtime-from-env

  # Deploy to the clusters of one group, one after another
  berth bundle apply -f shop.cue -r fleet.cue --runtime-group staging`,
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
	source.registry.verify.bind(cmd.Flags())
	bind(flags, cmd)
	a.bindReport(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		clusters, err := a.loadFleet(cmd, source)
		if err != nil {
			return err
		}
		rules, err := flags.rules.load()
		if err != nil {
			return err
		}
		results, err := clusters.Apply(cmd.Context(), rules, a.options(flags.opts))
		return flags.withChanges(a.finishAll(cmd.Context(), results, err), results...)
	}
	return cmd
}
