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
	group.AddCommand(newModInitCommand(a), newModVetCommand(a), newModPushCommand(a), newModPullCommand(a), newModListCommand(a))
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

// refuseFlags makes each flag an error that gives the reason. A pipeline that
// asks for a signature must never pass without one.
func refuseFlags(cmd *cobra.Command, reason string, names ...string) {
	for _, name := range names {
		cmd.Flags().Func(name, reason, func(string) error { return errors.New(reason) })
		cmd.Flags().Lookup(name).Hidden = true
	}
}
