package main

import (
	"github.com/spf13/cobra"

	"berth.dev/berth/bundles/render"
)

func newBuildCommand(a *app) *cobra.Command {
	var (
		source sourceFlags
		output manifestFlags
	)
	cmd := &cobra.Command{
		Use:     "build " + sourceUsage,
		Aliases: []string{"template"},
		Short:   "Check an instance's objects and print them, with no cluster",
		Example: `  berth build shop -k overlays/prod
  berth build shop ./module --set replicas=3 --mask-secrets -o json
  berth build shop ./chart -f values.yaml --kube-version 1.34.0`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := source.check(cmd, args); err != nil {
				return err
			}
			ctx, cancel := a.within(cmd.Context())
			defer cancel()
			instance, err := source.load(ctx, cmd, args, a.kube.offlineNamespace(), nil)
			if err != nil {
				return err
			}
			objects, err := output.prepare(a, instance)
			if err != nil {
				return err
			}
			if output.format == "json" {
				return render.JSON(a.stdout, objects)
			}
			return render.YAML(a.stdout, objects)
		},
	}
	source.bind(cmd)
	source.bindOffline(cmd)
	output.bind(cmd)
	return cmd
}
