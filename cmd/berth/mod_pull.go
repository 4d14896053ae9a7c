package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"berth.dev/berth/bundles/oci"
)

func newModPullCommand(a *app) *cobra.Command {
	var (
		registry             registryFlags
		version, digest, dir string
	)
	cmd := &cobra.Command{
		Use:   "pull URL",
		Short: "Unpack a module from a registry into a directory",
		Long:  "Unpack a module from a registry into a directory. Files of the same name are replaced; others stay.",
		Example: `  # Unpack the version tagged latest
  berth mod pull oci://registry.example.com/modules/shop -o ./shop

  # Unpack one version
  berth mod pull oci://registry.example.com/modules/shop -v 1.2.0 -o ./shop

  # Unpack a module only if it is signed with this key
  berth mod pull oci://registry.example.com/modules/blog -o ./blog --verify cosign --cosign-key cosign.pub`,
		// Checked before variables are read: BERTH_OUTPUT names a format, not a directory.
		Args: cobra.MatchAll(cobra.ExactArgs(1), func(cmd *cobra.Command, _ []string) error { return cmd.ValidateRequiredFlags() }),
	}
	cmd.RunE = a.atRegistry(func(ctx context.Context, args []string) error {
		client, err := registry.puller()
		if err != nil {
			return err
		}
		module, err := client.PullTo(ctx, args[0], version, digest, dir)
		if err != nil {
			return err
		}
		return a.printer.Text(fmt.Sprintf("pulled version %q into %s\ndigest %s", module.Version, module.Dir, module.Digest))
	})
	flags := cmd.Flags()
	flags.StringVarP(&version, "version", "v", oci.Latest, "the version to pull")
	flags.StringVarP(&digest, "digest", "d", "", "the digest to pull, or that --version must have")
	flags.StringVarP(&dir, "output", "o", "", "the directory to unpack into (required)")
	registry.bind(flags)
	registry.verify.bind(flags)
	_ = cmd.MarkFlagRequired("output")
	return cmd
}
