package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"berth.dev/berth/bundles/oci"
)

func newModListCommand() *cobra.Command {
	var (
		registry   registryFlags
		format     dataFormat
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
	runWithin(cmd, func(ctx context.Context, args []string) error {
		versions, omitted, err := registry.client().List(ctx, args[0], oci.ListOptions{Limit: int(min(limit, math.MaxInt32)), WithDigest: withDigest})
		if err != nil {
			return err
		}
		if omitted > 0 {
			cmd.PrintErrf("%d more not shown; --limit 0 lists all\n", omitted)
		}
		if format != "" {
			return format.write(cmd.OutOrStdout(), versions)
		}
		return writeVersions(cmd.OutOrStdout(), versions, withDigest)
	})
	flags := cmd.Flags()
	flags.UintVar(&limit, "limit", 100, "how many versions to list; 0 lists all")
	flags.BoolVar(&withDigest, "with-digest", true, "look up each version's digest")
	flags.VarP(&format, "output", "o", "print the versions as json or yaml")
	registry.bind(flags)
	return cmd
}

func writeVersions(out io.Writer, versions []oci.Version, withDigest bool) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, row := range append([]oci.Version{{Version: "VERSION", Digest: "DIGEST"}}, versions...) {
		line := row.Version
		if withDigest {
			line += "\t" + row.Digest
		}
		if _, err := fmt.Fprintln(table, line); err != nil {
			return err
		}
	}
	return table.Flush()
}
