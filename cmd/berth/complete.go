package main

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
)

// completionTimeout keeps a cluster that does not answer from hanging the shell.
const completionTimeout = 3 * time.Second

func complete(cmd *cobra.Command, flag string, candidates cobra.CompletionFunc) {
	// It fails only for a flag that does not exist, which any run would show.
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, candidates))
}

// fromCluster gives candidates that are read from the cluster, or none on any failure.
func (a *app) fromCluster(cmd *cobra.Command, read func(context.Context, *apply.Cluster, string) ([]string, error)) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	var candidates []string
	// Cobra reads the flags of the line being completed, but runs no hook for it.
	_ = flagsFromEnvironment(cmd.Flags())
	a.output.Debug = false
	if conn, err := a.connect(""); err == nil {
		candidates, _ = read(ctx, conn.Cluster, conn.Namespace)
	}
	return candidates, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeInstances(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return a.fromCluster(cmd, func(ctx context.Context, cluster *apply.Cluster, namespace string) ([]string, error) {
		return cluster.Names(ctx, namespace)
	})
}

func (a *app) completeRevisions(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return a.completeInstances(cmd, args, prefix)
	}
	if len(args) > 1 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.fromCluster(cmd, func(ctx context.Context, cluster *apply.Cluster, namespace string) ([]string, error) {
		history, err := cluster.History(ctx, namespace, args[0])
		var numbers []string
		for _, revision := range history {
			numbers = append(numbers, strconv.Itoa(revision.Number))
		}
		return numbers, err
	})
}

func (a *app) completeNamespaces(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.fromCluster(cmd, func(ctx context.Context, cluster *apply.Cluster, _ string) ([]string, error) {
		return cluster.Namespaces(ctx)
	})
}

func (a *app) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	config, _ := a.kube.config("").RawConfig()
	return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
}
