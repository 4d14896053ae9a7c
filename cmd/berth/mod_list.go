package main

import (
	"context"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"berth.dev/berth/bundles/oci"
	"berth.dev/berth/internal/report"
)

func newModListCommand(a *app) *cobra.Command {
	var (
		registry   registryFlags
		limit      uint
		withDigest bool
	)
	cmd := &cobra.Command{
		Use:     "list URL",
		Aliases: []string{"ls"},
		Short:   "List a module's versions, the highest first",
		Example: `  # List the highest versions with their digests
  berth mod list oci://registry.example.com/modules/shop

  # List every version, for a script
  berth mod list oci://registry.example.com/modules/shop --limit 0 --with-digest=false -o json`,
		Args: cobra.ExactArgs(1),
	}
	cmd.RunE = a.atRegistry(func(ctx context.Context, args []string) error {
		versions, omitted, err := registry.client().List(ctx, args[0], oci.ListOptions{Limit: int(min(limit, math.MaxInt32)), WithDigest: withDigest})
		if err != nil {
			return err
		}
		if omitted > 0 {
			a.printer.Info(fmt.Sprintf("%d more not shown; --limit 0 lists all", omitted))
		}
		return a.printer.Value(append([]oci.Version{}, versions...), versionTable(versions, withDigest))
	})
	flags := cmd.Flags()
	flags.UintVar(&limit, "limit", 100, "how many versions to list; 0 lists all")
	flags.BoolVar(&withDigest, "with-digest", true, "look up each version's digest")
	a.bindOutput(cmd)
	registry.bind(flags)
	return cmd
}

func versionTable(versions []oci.Version, withDigest bool) report.Table {
	table := report.Table{Header: []string{"VERSION"}}
	if withDigest {
		table.Header = append(table.Header, "DIGEST")
	}
	for _, version := range versions {
		table.Rows = append(table.Rows, []string{version.Version, version.Digest}[:len(table.Header)])
	}
	return table
}
