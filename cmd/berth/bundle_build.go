package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

func newBundleBuildCommand(a *app) *cobra.Command {
	var (
		source bundleFlags
		output manifestFlags
		dir    string
	)
	cmd := &cobra.Command{
		Use:     "build -f FILE ...",
		Aliases: []string{"template"},
		Short:   "Check a bundle's objects and print them",
		Example: `  berth bundle build -f shop.cue --mask-secrets
  berth bundle build -f shop.cue -r fleet.cue --runtime-cluster eu --output-dir rendered`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := a.within(cmd.Context())
			defer cancel()
			instances, err := a.buildBundle(ctx, cmd, &source)
			if err != nil {
				return err
			}
			built := make([]builtInstance, len(instances))
			var all []*unstructured.Unstructured
			for i, instance := range instances {
				objects, err := output.prepare(a, instance)
				if err != nil {
					return fmt.Errorf("instance %s: %w", instance.Name, err)
				}
				sortByKind(objects)
				built[i], all = builtInstance{instance.Name, objects}, append(all, objects...)
			}
			switch {
			case dir != "":
				return writeInstances(dir, built)
			case output.format == "json":
				return output.write(a.stdout, all)
			}
			return printInstances(a.stdout, built)
		},
	}
	source.bindSources(cmd)
	output.bind(cmd)
	cmd.Flags().StringVar(&dir, "output-dir", "", "write one YAML file for each object under `DIR`/INSTANCE")
	// timoni's pipelines pass it; berth always uses every core.
	cmd.Flags().Int("concurrency", 0, "")
	cmd.Flags().Lookup("concurrency").Hidden = true
	return cmd
}

func (a *app) buildBundle(ctx context.Context, cmd *cobra.Command, source *bundleFlags) ([]object.Instance, error) {
	clusters, err := a.loadFleet(cmd, source)
	if err != nil {
		return nil, err
	}
	if clusters.Len() > 1 {
		return nil, usagef("the runtime has %d clusters; choose one with --runtime-cluster", clusters.Len())
	}
	return clusters.Build(ctx)
}
