package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"berth.dev/berth/bundles/render"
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
			built := make([]render.Instance, len(instances))
			for i, instance := range instances {
				built[i].Name = instance.Name
				if built[i].Objects, err = output.prepare(a, instance); err != nil {
					return fmt.Errorf("instance %s: %w", instance.Name, err)
				}
			}
			switch {
			case dir != "":
				return render.BundleFiles(dir, built)
			case output.format == "json":
				return render.BundleJSON(a.stdout, built)
			}
			return render.BundleYAML(a.stdout, built)
		},
	}
	source.bindSources(cmd)
	source.bindInstances(cmd)
	source.registry.verify.bind(cmd.Flags())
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
