package main

import (
	"github.com/spf13/cobra"
)

func newApplyCommand(a *app) *cobra.Command {
	var (
		source sourceFlags
		flags  applyFlags
	)
	cmd := &cobra.Command{
		Use:     "apply " + sourceUsage,
		Aliases: []string{"install", "upgrade"},
		Short:   "Deploy an instance and wait until it is ready",
		Example: `  # Deploy a directory of manifests
  berth apply shop -f deploy/ -n prod

  # Deploy a kustomization, and go back if it does not become ready
  berth apply shop -k overlays/prod --rollback-on-failure

  # Deploy a Helm chart
  helm template shop ./chart | berth apply shop -f -

  # Deploy a timoni module with your values
  berth apply shop oci://registry.example.com/modules/shop -v 1.4.0 -f values.cue`,
		ValidArgsFunction: a.completeInstances,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.apply(cmd, args, &source, &flags) },
	}
	source.bind(cmd)
	flags.bindApply(cmd)
	a.bindReport(cmd)
	return cmd
}

func (a *app) apply(cmd *cobra.Command, args []string, source *sourceFlags, flags *applyFlags) error {
	if err := source.check(cmd, args); err != nil {
		return err
	}
	cluster, namespace, err := a.connect()
	if err != nil {
		return err
	}
	loading, cancel := a.within(cmd.Context())
	defer cancel()
	// The connection is made while the input is read. The job meets any error again.
	go cluster.Discover(loading) //nolint:errcheck // see above
	instance, err := source.load(loading, cmd, args, namespace, cluster.Version)
	if err != nil {
		a.learnSecrets(instance)
		return cluster.WithFurtherMistakes(loading, instance, err)
	}
	rules, err := flags.rules.load()
	if err != nil {
		return err
	}
	instance.HealthRules = append(rules, instance.HealthRules...)
	result, err := cluster.Apply(cmd.Context(), instance, a.options(flags.opts))
	return flags.withChanges(a.finish(cmd.Context(), result, err), result)
}
