package main

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"berth.dev/berth/bundles/module"
	"berth.dev/berth/bundles/render"
)

func newModShowCommand(a *app) *cobra.Command {
	group := &cobra.Command{
		Use:     "show",
		Short:   "Print what a module says about itself",
		Example: "  berth mod show config ./shop",
		RunE:    requireSubcommand,
	}
	group.AddCommand(newModShowConfigCommand(a), newModShowReadmeCommand(a))
	return group
}

func newModShowConfigCommand(a *app) *cobra.Command {
	var pkg, given, markdown string
	cmd := &cobra.Command{
		Use:   "config [MODULE]",
		Short: "Print the values that a module takes, with their types and defaults",
		Example: `  berth mod show config oci://registry.example.com/modules/shop -v 1.2.0

  # Write them as a table under the heading Configuration
  berth mod show config ./shop -o ./shop/README.md`,
		Args: func(cmd *cobra.Command, args []string) error {
			// Taken before variables are read: BERTH_OUTPUT names a format, not a file.
			markdown = given
			return cobra.MaximumNArgs(1)(cmd, args)
		},
	}
	cmd.Flags().StringVarP(&pkg, "package", "p", "main", "the CUE package to describe")
	cmd.Flags().StringVarP(&given, "output", "o", "", "write a table into this Markdown `FILE`, under the heading Configuration")
	return a.showingModule(cmd, func(ctx context.Context, request module.Request) error {
		request.Package = pkg
		settings, err := module.Settings(ctx, request)
		if err != nil {
			return err
		}
		if markdown == "" {
			return a.printer.Text(render.SettingsCUE(settings))
		}
		document, err := os.ReadFile(markdown)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := os.WriteFile(markdown, []byte(render.WithSettingsTable(string(document), settings)), 0o644); err != nil {
			return err
		}
		return a.printer.Text("wrote the table of values into " + markdown)
	})
}

func newModShowReadmeCommand(a *app) *cobra.Command {
	return a.showingModule(&cobra.Command{
		Use:     "readme [MODULE]",
		Short:   "Print a module's README.md",
		Example: "  berth mod show readme oci://registry.example.com/modules/shop -v 1.2.0",
		Args:    cobra.MaximumNArgs(1),
	}, func(ctx context.Context, request module.Request) error {
		text, err := module.Readme(ctx, request)
		if err != nil {
			return err
		}
		return a.printer.Text(text)
	})
}

// showingModule completes a command that reads a module from a directory or a registry.
func (a *app) showingModule(cmd *cobra.Command, show func(context.Context, module.Request) error) *cobra.Command {
	var registry registryFlags
	request := module.Request{Name: "default", Namespace: "default"}
	flags := cmd.Flags()
	flags.StringVarP(&request.Version, "version", "v", "", "version of an oci:// module (default: latest)")
	flags.StringVarP(&request.Digest, "digest", "d", "", "digest of an oci:// module")
	registry.bind(flags)
	registry.verify.bind(flags)
	cmd.RunE = a.atRegistry(func(ctx context.Context, args []string) (err error) {
		request.URL = moduleArgument(args)
		if err := registry.checkVerifiable(request.URL); err != nil {
			return err
		}
		if request.Registry, err = registry.puller(); err != nil {
			return err
		}
		return show(ctx, request)
	})
	return cmd
}
