package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

func newModCommand(_ *app) *cobra.Command {
	return commandGroup("mod", "Write, check and publish CUE modules",
		newModInitCommand(), newModVetCommand(), newModPushCommand(), newModPullCommand(), newModListCommand())
}

// commandGroup returns a command that only holds others. Cobra would answer a
// misspelt one with the help and exit code 0, unless the group can run.
func commandGroup(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	group.AddCommand(commands...)
	return group
}

// runWithin gives cmd a --timeout flag, and has it run with that deadline.
func runWithin(cmd *cobra.Command, run func(ctx context.Context, args []string) error) {
	timeout := cmd.Flags().Duration("timeout", 5*time.Minute, "how long to wait for the registry")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		err := run(ctx, args)
		if errors.Is(err, context.DeadlineExceeded) {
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

// dataFormat is the value of an -o flag that takes json or yaml.
type dataFormat string

func (f *dataFormat) String() string { return string(*f) }
func (*dataFormat) Type() string     { return "format" }

func (f *dataFormat) Set(value string) error {
	if value != "json" && value != "yaml" {
		return errors.New("use json or yaml")
	}
	*f = dataFormat(value)
	return nil
}

func (f *dataFormat) write(out io.Writer, data any) error {
	if *f == "json" {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(data)
	}
	text, err := yaml.Marshal(data)
	if err != nil {
		return err
	}
	_, err = out.Write(text)
	return err
}
