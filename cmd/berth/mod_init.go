package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"berth.dev/berth/bundles/scaffold"
)

func newModInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init NAME [PATH]",
		Short: "Write a small working module in PATH/NAME",
		Example: `  # Start a module in ./shop, and see what it builds
  berth mod init shop
  berth build shop ./shop`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			parent := "."
			if len(args) == 2 {
				parent = args[1]
			}
			dir, err := scaffold.Write(parent, args[0])
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "created %s; its README.md says what to do next\n", dir)
			return err
		},
	}
	refuseFlags(cmd, "to start from a published module, use 'berth mod pull URL -o DIR'", "blueprint")
	return cmd
}
