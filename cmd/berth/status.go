package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"berth.dev/berth/apply"
)

func statusOptions() apply.Options {
	opts := apply.DefaultOptions()
	opts.Wait = false
	return opts
}

func newStatusCommand(a *app) *cobra.Command {
	var watch bool
	opts := statusOptions()
	cmd := &cobra.Command{
		Use:   "status NAME",
		Short: "Say whether an instance is ready now, and why not",
		Example: `  berth status shop -n prod

  # Gate a later pipeline step on an apply that did not wait
  berth status shop --wait --timeout 10m

  # Keep the live view until Ctrl-C, through later deploys too
  berth status shop --watch`,
		Args:              oneInstance,
		ValidArgsFunction: a.completeInstances,
		RunE: a.connected(func(cmd *cobra.Command, cluster *apply.Cluster, namespace string, args []string) error {
			if watch {
				return a.watch(cmd, cluster, namespace, args[0], opts)
			}
			result, err := cluster.Status(cmd.Context(), namespace, args[0], a.options(opts))
			return a.finish(cmd.Context(), result, pointToWhy(err, namespace, args[0]))
		}),
	}
	bindGate(cmd, &opts)
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep showing the live state, of later revisions too, until Ctrl-C or a given --timeout")
	a.bindReport(cmd)
	return cmd
}

// watch ends with the report that status would give at that moment.
func (a *app) watch(cmd *cobra.Command, cluster *apply.Cluster, namespace, name string, opts apply.Options) error {
	ctx := cmd.Context()
	if cmd.Flags().Changed("timeout") {
		var cancel context.CancelFunc
		ctx, cancel = a.within(ctx)
		defer cancel()
	}
	result, err := cluster.Watch(ctx, namespace, name, a.options(opts))
	if interrupted := context.Cause(cmd.Context()); interrupted != nil && err == nil {
		return a.exit(exitCode(cmd.Context(), interrupted), a.printer.Result(result, nil))
	}
	return a.finish(cmd.Context(), result, pointToWhy(err, namespace, name))
}

// pointToWhy tells a user who may not read the inventory how to do without it.
func pointToWhy(err error, namespace, name string) error {
	var refusal *apierrors.StatusError
	if !errors.As(err, &refusal) || !apierrors.IsForbidden(refusal) || refusal.ErrStatus.Details == nil || refusal.ErrStatus.Details.Kind != "secrets" {
		return err
	}
	return fmt.Errorf(`%w; "berth why -n %s -l berth.dev/instance=%s" needs no Secrets`, err, namespace, name)
}
