package main

import (
	"context"

	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
	"berth.dev/berth/apply/target"
)

func newWhyCommand(a *app) *cobra.Command {
	var flags targetFlags
	cmd := &cobra.Command{
		Use:   "why [KIND/NAME | helm/RELEASE]... [-l SELECTOR] [-A]",
		Short: "Say what is not ready and why, whoever deployed it",
		Long: `Take one look at objects, a Helm release, a namespace or all namespaces, and name
the causes of what is not ready. It only reads, and the view role is enough.`,
		Example: `  berth why -n prod
  berth why deployment/web helm/redis
  berth why -A -l team=checkout`,
		RunE: a.connected(func(cmd *cobra.Command, cluster *apply.Cluster, namespace string, args []string) error {
			return flags.run(cmd.Context(), a, namespace, args, cluster.Why)
		}),
	}
	flags.bind(cmd, a)
	return cmd
}

// targetFlags are those that why and wait share.
type targetFlags struct {
	set   target.Set
	opts  apply.Options
	rules ruleFlags
}

func (t *targetFlags) bind(cmd *cobra.Command, a *app) {
	t.opts = apply.DefaultOptions()
	cmd.Flags().StringVarP(&t.set.Selector, "selector", "l", "", "the objects whose labels match this `SELECTOR`, as in app=web")
	cmd.Flags().BoolVarP(&t.set.AllNamespaces, "all-namespaces", "A", false, "look in every namespace")
	bindVerdict(cmd, &t.opts)
	t.rules.bind(cmd)
	a.bindReport(cmd)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.Args = func(_ *cobra.Command, args []string) error {
		return target.Set{Namespace: "default", Names: args, Selector: t.set.Selector, AllNamespaces: t.set.AllNamespaces}.Check()
	}
}

func (t *targetFlags) run(ctx context.Context, a *app, namespace string, names []string, operation func(context.Context, target.Set, apply.Options) (*apply.Result, error)) (err error) {
	t.set.Namespace, t.set.Names = namespace, names
	if t.set.HealthRules, err = t.rules.load(); err != nil {
		return err
	}
	result, err := operation(ctx, t.set, a.options(t.opts))
	return a.finish(ctx, result, err)
}
