package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"berth.dev/berth/apply"
	"berth.dev/berth/bundles/bundle"
	"berth.dev/berth/object"
)

func newBundleStatusCommand(a *app) *cobra.Command {
	opts := statusOptions()
	cmd := &cobra.Command{
		Use:   "status (NAME | -f FILE ...)",
		Short: "Say whether the instances of a bundle are ready now, and why not",
		Example: `  berth bundle status shop
  berth bundle status -f shop.cue --wait`,
	}
	a.onRecordedBundle(cmd, &opts, (*apply.Cluster).BundleStatus, allAtOnce)
	bindGate(cmd, &opts)
	return cmd
}

func newBundleDeleteCommand(a *app) *cobra.Command {
	opts := apply.DefaultOptions()
	cmd := &cobra.Command{
		Use:     "delete (NAME | -f FILE ...)",
		Aliases: []string{"rm", "uninstall"},
		Short:   "Delete the instances of a bundle",
		Example: "  berth bundle delete -f shop.cue --dry-run",
	}
	a.onRecordedBundle(cmd, &opts, (*apply.Cluster).DeleteBundle, oneAfterAnother)
	bindDelete(cmd, &opts)
	// timoni's older way to name the bundle.
	name, run := cmd.Flags().String("name", "", ""), cmd.RunE
	cmd.Flags().Lookup("name").Hidden = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *name != "" {
			args = append(args, *name)
		}
		return run(cmd, args)
	}
	return cmd
}

type bundleJob func(*apply.Cluster, context.Context, apply.BundleSelector, apply.Options) ([]*apply.Result, error)

// siteJob runs a bundleJob on one cluster.
type siteJob func(apply.Options) ([]*apply.Result, error)

// onRecordedBundle makes cmd run a job on a bundle's deployed instances. schedule runs it on the clusters.
func (a *app) onRecordedBundle(cmd *cobra.Command, opts *apply.Options, job bundleJob, schedule func([]siteJob, apply.Options) ([]*apply.Result, error)) {
	var source bundleFlags
	source.bind(cmd)
	a.bindReport(cmd)
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args)+min(len(source.options.Files), 1) != 1 {
			return usagef("name the bundle once, or else pass -f")
		}
		loading, cancel := a.within(cmd.Context())
		defer cancel()
		loaded, err := source.load(loading, cmd)
		if err != nil {
			return err
		}
		sites, err := a.sitesOf(loaded)
		if err != nil {
			return err
		}
		jobs := make([]siteJob, len(sites))
		for i, site := range sites {
			selector, err := a.selectBundle(loading, loaded, site, args)
			if _, err = site.label(nil, err); err != nil {
				return err
			}
			jobs[i] = func(opts apply.Options) ([]*apply.Result, error) {
				return site.label(site.run(cmd.Context(), job, selector, opts))
			}
		}
		results, err := schedule(jobs, a.options(*opts))
		return a.finishAll(cmd.Context(), results, err)
	}
}

// selectBundle says which instances the name or the files, and -n, stand for on one cluster.
func (a *app) selectBundle(ctx context.Context, loaded *bundle.Bundle, site site, args []string) (apply.BundleSelector, error) {
	selector := apply.BundleSelector{Namespace: a.kube.overrides.Context.Namespace}
	if len(args) == 1 {
		selector.Name = args[0]
		return selector, nil
	}
	summary, err := loaded.Outline(ctx)
	if err != nil {
		return selector, err
	}
	unknown := slices.IndexFunc(summary.Instances, func(i object.Instance) bool { return i.Namespace == "" })
	if unknown >= 0 || len(summary.Instances) == 0 {
		// The cluster's runtime values may tell what the files alone do not.
		switch vetted, err := loaded.Vet(ctx, site.Cluster, site.read); {
		case err == nil && len(vetted.Instances) > 0:
			summary = vetted
		case selector.Namespace != "":
		case unknown >= 0:
			return selector, fmt.Errorf("the namespace of instance %s is not known; give the runtime values, or the namespace with -n: %w", summary.Instances[unknown].Name, err)
		default:
			return selector, errors.Join(errors.New("the files name no namespace; give it with -n, or give the bundle's name in place of -f"), err)
		}
	}
	selector.Name, selector.Instances = summary.Name, summary.Instances
	for i := range selector.Instances {
		selector.Instances[i].Namespace = cmp.Or(selector.Instances[i].Namespace, selector.Namespace)
	}
	return selector, nil
}

func (s site) run(ctx context.Context, job bundleJob, selector apply.BundleSelector, opts apply.Options) ([]*apply.Result, error) {
	connected, err := s.connect()
	if err != nil {
		return nil, err
	}
	results, err := job(connected.cluster, ctx, selector, s.options(opts))
	if len(results) == 0 && apierrors.IsForbidden(err) && selector.Namespace == "" && len(selector.Instances) == 0 {
		// The user may not list Secrets in every namespace.
		selector.Namespace = connected.namespace
		return job(connected.cluster, ctx, selector, s.options(opts))
	}
	return results, err
}

// allAtOnce keeps a cluster that is waited for from using up the others' time.
func allAtOnce(jobs []siteJob, opts apply.Options) ([]*apply.Result, error) {
	results, errs := make([][]*apply.Result, len(jobs)), make([]error, len(jobs))
	var running sync.WaitGroup
	for i, job := range jobs {
		running.Go(func() { results[i], errs[i] = job(opts) })
	}
	running.Wait()
	return slices.Concat(results...), errors.Join(errs...)
}

// oneAfterAnother goes on after an error, so that a second delete finishes what a first one left.
func oneAfterAnother(jobs []siteJob, opts apply.Options) ([]*apply.Result, error) {
	if !opts.DryRun {
		// The first cluster's job refuses by itself before it writes.
		dryRun := opts
		dryRun.DryRun, dryRun.OnEvent = true, nil
		if _, err := allAtOnce(jobs[1:], dryRun); errors.As(err, new(*apply.AmbiguousBundleError)) {
			return nil, err
		}
	}
	results, errs := make([][]*apply.Result, len(jobs)), make([]error, len(jobs))
	for i, job := range jobs {
		results[i], errs[i] = job(opts)
	}
	return slices.Concat(results...), errors.Join(errs...)
}
