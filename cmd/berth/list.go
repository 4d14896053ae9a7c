package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
)

func newListCommand(a *app) *cobra.Command {
	var (
		everywhere bool
		bundle     string
	)
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List instances with their live state",
		Example: `  berth list -n prod
  berth list -A -o json`,
		Args: cobra.NoArgs,
		RunE: a.connected(func(cmd *cobra.Command, cluster *apply.Cluster, namespace string, _ []string) error {
			if everywhere {
				namespace = ""
			}
			summaries, err := cluster.List(cmd.Context(), namespace, bundle, a.options(statusOptions()))
			if err != nil {
				return err
			}
			if len(summaries) == 0 && bundle != "" && !a.printer.Structured() {
				a.printer.Info(fmt.Sprintf(`no instances of bundle %q here; "berth list -A" shows every instance with its bundle`, bundle))
				return nil
			}
			return a.printer.Summaries(summaries, everywhere)
		}),
	}
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list the instances of every namespace")
	cmd.Flags().StringVar(&bundle, "bundle", "", "list only the instances of this bundle")
	a.bindOutput(cmd)
	return cmd
}
