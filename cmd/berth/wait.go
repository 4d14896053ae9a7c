package main

import (
	"strings"

	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
	"berth.dev/berth/bundles"
)

func newWaitCommand(a *app) *cobra.Command {
	var (
		flags         targetFlags
		files         []string
		kustomization string
	)
	cmd := &cobra.Command{
		Use:   "wait (KIND/NAME | helm/RELEASE)... | -l SELECTOR | -f FILE... | -k DIR",
		Short: "Wait until objects are live and ready, whoever deploys them",
		Long: `Wait until objects are ready or one has failed, and name the cause. With -f or -k
the live objects must also hold what the files say. It only reads, and the view
role is enough.`,
		Example: `  berth wait deployment/web helm/redis
  berth wait -f deploy/

  # Until Flux has applied this commit, and all that it deploys is ready
  berth wait kustomization/apps -n flux-system --revision 4f2a9c1`,
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if len(args)+len(files) == 0 && kustomization == "" && strings.TrimSpace(flags.set.Selector) == "" {
				return usagef("nothing to wait for: name a target, as in deployment/web or namespace/prod, or pass -l, -f or -k")
			}
			// An unset variable in a pipeline must not let the previous commit pass.
			if cmd.Flags().Changed("revision") && flags.set.Revision == "" {
				return usagef("--revision is empty")
			}
			return nil
		},
		RunE: a.connected(func(cmd *cobra.Command, cluster *apply.Cluster, namespace string, args []string) error {
			if len(files) > 0 || kustomization != "" {
				request := bundles.Request{Namespace: namespace, Source: bundles.Manifests{Paths: files}, Stdin: cmd.InOrStdin()}
				if kustomization != "" {
					request.Source = bundles.Kustomization{Dir: kustomization}
				}
				ctx, cancel := a.within(cmd.Context())
				defer cancel()
				instance, err := bundles.Load(ctx, request)
				if a.learnSecrets(instance); err != nil {
					return err
				}
				flags.set.Files = &instance
			}
			flags.set.GitDir = "."
			return flags.run(cmd.Context(), a, namespace, args, cluster.Wait)
		}),
	}
	flags.bind(cmd, a)
	cmd.Flags().VarP((*pathList)(&files), "file", "f", "manifests that the live objects must hold: a file, directory, URL or - for stdin")
	cmd.Flags().StringVarP(&kustomization, "kustomize", "k", "", "`DIR` of a kustomization that the live objects must hold")
	cmd.Flags().StringVar(&flags.set.Revision, "revision", "", "the commit or chart version, `REV`, that Flux or Argo CD must have applied")
	cmd.MarkFlagsMutuallyExclusive("file", "kustomize")
	return cmd
}
