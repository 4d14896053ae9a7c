package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
	"berth.dev/berth/bundles/bundle"
	"berth.dev/berth/object"
)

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
	loading, cancel := a.within(cmd.Context())
	defer cancel()
	loaded, err := source.load(loading, cmd)
	if err != nil {
		return err
	}
	rules, err := flags.rules.load()
	if err != nil {
		return err
	}
	// Every cluster's instances are built before the first is written to.
	sites, err := a.sitesOf(loaded)
	if err != nil {
		return err
	}
	built := make([][]object.Instance, len(sites))
	for i, site := range sites {
		if built[i], err = buildFor(loading, loaded, site, rules); err != nil {
			_, err = site.label(nil, err)
			return err
		}
	}
	opts := a.options(flags.opts)
	if !opts.DryRun {
		// The first cluster's run validates itself before it writes.
		rehearsal := opts
		rehearsal.DryRun, rehearsal.OnEvent = true, nil
		if _, err := applyToSites(cmd.Context(), sites[1:], built[1:], rehearsal); err != nil {
			return err
		}
	}
	results, err := applyToSites(cmd.Context(), sites, built, opts)
	return flags.withChanges(a.finishAll(cmd.Context(), results, err), results...)
}

// applyToSites goes through the clusters in order, up to one that does not pass.
func applyToSites(ctx context.Context, sites []site, built [][]object.Instance, opts apply.Options) ([]*apply.Result, error) {
	var all []*apply.Result
	for i, site := range sites {
		connected, err := site.connect()
		if err != nil {
			return all, err
		}
		results, err := site.label(connected.cluster.ApplyBundle(ctx, built[i], site.options(opts)))
		if all = append(all, results...); exitCode(ctx, err, results...) != exitDone {
			return all, err
		}
	}
	return all, nil
}

func buildFor(ctx context.Context, loaded *bundle.Bundle, site site, rules []object.HealthRules) ([]object.Instance, error) {
	connected, err := site.connect()
	if err != nil {
		return nil, err
	}
	go connected.cluster.Discover(ctx) //nolint:errcheck // the job meets any error again
	kubeVersion, err := connected.cluster.Version(ctx)
	if err != nil {
		return nil, err
	}
	instances, err := loaded.Build(ctx, site.Cluster, site.read, kubeVersion)
	for i := range instances {
		instances[i].HealthRules = slices.Concat(rules, instances[i].HealthRules)
	}
	return instances, err
}
