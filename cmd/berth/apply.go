package main

import (
	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
)

func newApplyCommand(a *app) *cobra.Command {
	return a.deploying((*applyFlags).bindApply, &cobra.Command{
		Use:     "apply " + sourceUsage,
		Aliases: []string{"install", "upgrade"},
		Short:   "Deploy an instance and wait until it is ready",
		Example: `  # Deploy a directory of manifests
  berth apply shop -f deploy/ -n prod

  # Deploy a kustomization, and go back if it does not become ready
  berth apply shop -k overlays/prod --rollback-on-failure

  # Deploy a Helm chart with your values
  berth apply shop oci://registry.example.com/charts/shop -v ^1.4 -f values.yaml

  # Take over a release of Helm's, with its values and passwords
  berth apply shop ./chart --overwrite-ownership --reuse-values

  # Deploy a timoni module with your values
  berth apply shop oci://registry.example.com/modules/shop -v 1.4.0 -f values.cue`,
	})
}

// deploying completes apply or diff, which differ in the flags that bind adds.
func (a *app) deploying(bind func(*applyFlags, *cobra.Command), cmd *cobra.Command) *cobra.Command {
	source, flags := &sourceFlags{}, &applyFlags{}
	source.bind(cmd)
	source.bindDeployed(cmd)
	bind(flags, cmd)
	a.bindReport(cmd)
	cmd.ValidArgsFunction, cmd.PreRunE = a.completeInstances, source.check
	cmd.RunE = a.connected(func(cmd *cobra.Command, cluster *apply.Cluster, namespace string, args []string) error {
		return a.apply(cmd, cluster, namespace, args, source, flags)
	})
	return cmd
}

func (a *app) apply(cmd *cobra.Command, cluster *apply.Cluster, namespace string, args []string, source *sourceFlags, flags *applyFlags) error {
	loading, cancel := a.within(cmd.Context())
	defer cancel()
	go cluster.Discover(loading) //nolint:errcheck // it only overlaps with loading; the apply reports any error
	instance, err := source.load(loading, cmd, args, namespace, cluster)
	if err != nil {
		a.learnSecrets(instance)
		return cluster.WithValidationErrors(loading, instance, err)
	}
	rules, err := flags.rules.load()
	if err != nil {
		return err
	}
	instance.HealthRules = append(rules, instance.HealthRules...)
	result, err := cluster.Apply(cmd.Context(), instance, a.options(flags.opts))
	return flags.withChanges(a.finish(cmd.Context(), result, err), result)
}
