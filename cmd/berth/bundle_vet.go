package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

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
			clusters, err := a.loadFleet(cmd, &source)
			if err != nil {
				return err
			}
			summaries, err := clusters.Vet(ctx)
			if err != nil {
				return err
			}
			var (
				vetted []vettedBundle
				lines  []string
			)
			for _, summary := range summaries {
				entry := vettedBundle{Bundle: summary.Name, Cluster: summary.Cluster, Instances: []vettedInstance{}}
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
