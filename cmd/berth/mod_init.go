package main

import (
	"errors"

	"github.com/spf13/cobra"

	"berth.dev/berth/bundles/scaffold"
)

func newModInitCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init NAME [PATH]",
		Short: "Write a small working module in PATH/NAME",
		Example: `  # Start a module in ./shop, and see what it builds
  berth mod init shop
  berth build shop ./shop`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			parent := "."
			if len(args) == 2 {
				parent = args[1]
			}
			dir, err := scaffold.Write(parent, args[0])
			if err != nil {
				return err
			}
			return a.printer.Text("created " + dir + "; its README.md says what to do next")
		},
	}
	cmd.Flags().Func("blueprint", "", func(string) error {
		return errors.New("to start from a published module, use 'berth mod pull URL -o DIR'")
	})
	cmd.Flags().Lookup("blueprint").Hidden = true
	return cmd
}
