package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

// app is what the commands of one run share.
type app struct{}

func run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand(&app{})
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(context.Background()); err != nil {
		_, _ = fmt.Fprintln(stderr, "error:", err)
		return 1
	}
	return 0
}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:           "berth",
		Short:         "Deploy to Kubernetes, and learn whether it is ready and why not",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(newModCommand(a), newRegistryCommand(a))
	return root
}
