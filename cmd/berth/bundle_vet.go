package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"berth.dev/berth/bundles/bundle"
	"berth.dev/berth/object"
)

// vettedBundle is a bundle as it is evaluated for one cluster.
type vettedBundle struct {
	Bundle    string           `json:"bundle"`
	Cluster   string           `json:"cluster,omitempty"`
	Instances []vettedInstance `json:"instances"`
	Value     string           `json:"value,omitempty"`
}

type vettedInstance struct {
	Instance  string        `json:"instance"`
	Namespace string        `json:"namespace"`
	Source    object.Source `json:"source"`
}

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
			sites, err := a.sitesOf(loaded)
			if err != nil {
				return err
			}
			var (
				vetted = []vettedBundle{}
				lines  []string
			)
			for _, site := range sites {
				summary, err := loaded.Vet(ctx, site.Cluster, site.read)
				if _, err = site.label(nil, err); err != nil {
					return err
				}
				entry := vettedBundle{Bundle: summary.Name, Instances: []vettedInstance{}}
				if site.Name != bundle.DefaultCluster {
					entry.Cluster = site.Name
				}
				for _, instance := range summary.Instances {
					entry.Instances = append(entry.Instances, vettedInstance{instance.Name, instance.Namespace, instance.Source})
				}
				line := fmt.Sprintf("bundle %s is valid; instances: %d", summary.Name, len(summary.Instances))
				if printValue {
					entry.Value, line = summary.Value, strings.TrimSuffix(summary.Value, "\n")
				}
				vetted, lines = append(vetted, entry), append(lines, line)
			}
			return a.printer.ValueOrText(vetted, strings.Join(lines, "\n"))
		},
	}
	a.bindOutput(cmd)
	source.bindSources(cmd)
	cmd.Flags().BoolVar(&printValue, "print-value", false, "print the bundle as evaluated, secrets masked")
	return cmd
}
