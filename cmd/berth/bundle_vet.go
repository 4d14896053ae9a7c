package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newBundleVetCommand(a *app) *cobra.Command {
	var (
		source     bundleFlags
		printValue bool
	)
	cmd := &cobra.Command{
		Use:     "vet -f FILE ...",
		Aliases: []string{"lint"},
		Short:   "Check a bundle's files, without fetching or building its modules",
		Example: "  berth bundle vet -f shop.cue --runtime-from-env --print-value",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := a.within(cmd.Context())
			defer cancel()
			loaded, err := source.load(ctx, cmd)
			if err != nil {
				return err
			}
			for _, site := range a.sitesOf(loaded) {
				summary, err := loaded.Vet(ctx, site.Cluster, site.read)
				if _, err = site.label(nil, err); err != nil {
					return err
				}
				text := fmt.Sprintf("bundle %s is valid, with %d instances", summary.Name, len(summary.Instances))
				if printValue {
					text = summary.Value
				}
				if err := a.printer.Text(text); err != nil {
					return err
				}
			}
			return nil
		},
	}
	source.bindSources(cmd)
	cmd.Flags().BoolVar(&printValue, "print-value", false, "print the bundle as evaluated, secrets masked")
	return cmd
}
