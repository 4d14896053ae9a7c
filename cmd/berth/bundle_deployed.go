package main

import (
	"context"

	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
	"berth.dev/berth/apply/fleet"
)

func newBundleStatusCommand(a *app) *cobra.Command {
	opts := statusOptions()
	cmd := &cobra.Command{
		Use:   "status (NAME | -f FILE ...)",
		Short: "Say whether the instances of a bundle are ready now, and why not",
		Example: `  berth bundle status shop
  berth bundle status -f shop.cue --wait`,
	}
	a.onDeployedBundle(cmd, &opts, (*fleet.Fleet).Status)
	bindGate(cmd, &opts)
	return cmd
}

func newBundleDeleteCommand(a *app) *cobra.Command {
	opts := apply.DefaultOptions()
	cmd := &cobra.Command{
		Use:     "delete (NAME | -f FILE ...)",
		Aliases: []string{"rm", "uninstall"},
		Short:   "Delete the instances of a bundle",
		Example: "  berth bundle delete -f shop.cue --dry-run",
	}
	a.onDeployedBundle(cmd, &opts, (*fleet.Fleet).Delete)
	bindDelete(cmd, &opts)
	// timoni's older way to name the bundle.
	name, run := cmd.Flags().String("name", "", ""), cmd.RunE
	cmd.Flags().Lookup("name").Hidden = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *name != "" {
			args = append(args, *name)
		}
		return run(cmd, args)
	}
	return cmd
}

type fleetOperation func(*fleet.Fleet, context.Context, fleet.Selector, apply.Options) ([]*apply.Result, error)

// onDeployedBundle makes cmd run an operation on the instances that a name or -f, and -n, select.
func (a *app) onDeployedBundle(cmd *cobra.Command, opts *apply.Options, operation fleetOperation) {
	var source bundleFlags
	source.bind(cmd)
	source.bindInstances(cmd)
	a.bindReport(cmd)
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args)+min(len(source.options.Files), 1) != 1 || len(args) == 1 && args[0] == "" {
			return usagef("name the bundle once, or else pass -f")
		}
		clusters, err := a.loadFleet(cmd, &source)
		if err != nil {
			return err
		}
		selector := fleet.Selector{Namespace: a.kube.overrides.Context.Namespace}
		if len(args) == 1 {
			selector.Name = args[0]
		}
		results, err := operation(clusters, cmd.Context(), selector, a.options(*opts))
		return a.finishAll(cmd.Context(), results, err)
	}
}
