package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

func newModCommand(a *app) *cobra.Command {
	group := &cobra.Command{
		Use:   "mod",
		Short: "Write, check and publish CUE modules",
		Example: `  berth mod init shop
  berth mod vet ./shop
  berth mod push ./shop oci://registry.example.com/modules/shop -v 1.0.0`,
	}
	group.AddCommand(
		newModInitCommand(a), newModVetCommand(a), newModVendorCommand(a), newModShowCommand(a),
		newModPushCommand(a), newModPullCommand(a), newModListCommand(a),
	)
	return group
}

// atRegistry makes a command of a function that talks to a registry within the timeout.
func (a *app) atRegistry(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ctx, cancel := a.within(cmd.Context())
		defer cancel()
		err := run(ctx, args)
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return fmt.Errorf("%w; check that the registry is reachable, or raise --timeout", err)
		}
		return err
	}
}

// moduleArgument returns the module that a command was given, or the current directory.
func moduleArgument(args []string) string {
	if len(args) == 0 {
		return "."
	}
	return args[0]
}
