package main

import (
	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
	"berth.dev/berth/bundles/manifest"
)

func newHealthCommand(a *app) *cobra.Command {
	var (
		files []string
		rules ruleFlags
		opts  = apply.DefaultOptions()
	)
	cmd := &cobra.Command{
		Use:   "health -f FILE|-",
		Short: "Assess the health of objects in a file, with no cluster, and name the rule that decided",
		Example: `  kubectl get certificates -o yaml | berth health -f -

  # Try out rules of your own
  berth health -f widget.yaml --health-rules rules.cue`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := a.within(cmd.Context())
			defer cancel()
			objects, err := manifest.Load(ctx, files, cmd.InOrStdin())
			if err != nil {
				return err
			}
			sets, err := rules.load()
			if err != nil {
				return err
			}
			result, err := apply.Judge(objects, sets, a.options(opts))
			return a.finish(cmd.Context(), result, err)
		},
	}
	cmd.Flags().VarP((*pathList)(&files), "file", "f", "objects with their status: a file, directory, URL or - for stdin")
	cmd.Flags().BoolVar(&opts.Strict, "strict", false, "fail on an object that cannot be verified")
	cobra.CheckErr(cmd.MarkFlagRequired("file"))
	rules.bind(cmd)
	a.bindReport(cmd)
	return cmd
}
