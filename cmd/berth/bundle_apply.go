package main

import "github.com/spf13/cobra"

func newBundleApplyCommand(a *app) *cobra.Command {
	var (
		source bundleFlags
		flags  applyFlags
	)
	cmd := &cobra.Command{
		Use:   "apply -f FILE ...",
		Short: "Deploy every instance of a bundle and wait until all are ready",
		Example: `  SOMEAPP_CLAIM=claim-123 berth bundle apply -f someapp.cue --runtime-from-env

  # Deploy to the clusters of one group, one after another
  berth bundle apply -f shop.cue -r fleet.cue --runtime-group staging`,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.applyBundle(cmd, &source, &flags) },
	}
	source.bindSources(cmd)
	flags.bindApply(cmd)
	a.bindReport(cmd)
	return cmd
}

func newBundleDiffCommand(a *app) *cobra.Command {
	var (
		source bundleFlags
		flags  applyFlags
	)
	cmd := &cobra.Command{
		Use:     "diff -f FILE ...",
		Short:   "Show what applying a bundle would change",
		Example: "  berth bundle diff -f shop.cue --exit-code",
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.applyBundle(cmd, &source, &flags) },
	}
	source.bindSources(cmd)
	flags.bindDiff(cmd)
	a.bindReport(cmd)
	return cmd
}

func (a *app) applyBundle(cmd *cobra.Command, source *bundleFlags, flags *applyFlags) error {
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
