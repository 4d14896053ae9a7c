package main

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/internal/userfile"
	"berth.dev/berth/object"
)

// bindPlan adds the flags that decide what a run would change.
func bindPlan(cmd *cobra.Command, opts *apply.Options) {
	flags := cmd.Flags()
	flags.BoolVar(&opts.Force, "force", false, "delete and create again an object whose change touches an immutable field")
	flags.BoolVar(&opts.ForceConflicts, "force-conflicts", false, "take fields from controllers that have set them")
	flags.BoolVar(&opts.OverwriteOwnership, "overwrite-ownership", false, "adopt objects that exist and belong to nobody, or to another tool or instance")
	flags.BoolVar(&opts.Prune, "prune", opts.Prune, "delete what has left the input, once the rest is ready")
	flags.BoolVar(&opts.PruneFirst, "prune-first", false, "prune before applying, for an old object that conflicts with a new one")
	flags.BoolVar(&opts.PruneAll, "prune-all", false, "allow a run that prunes a running workload and keeps nothing of the instance, or moves all its workloads to another namespace")
	bindProtected(cmd, opts)
}

func bindProtected(cmd *cobra.Command, opts *apply.Options) {
	cmd.Flags().BoolVar(&opts.IncludeProtected, "include-protected", false, "also delete Namespaces, CRDs, PVCs and PVs")
}

// bindGate adds the flags that decide what passes.
func bindGate(cmd *cobra.Command, opts *apply.Options) {
	cmd.Flags().BoolVar(&opts.Wait, "wait", opts.Wait, "wait until every object is ready or one has failed")
	bindVerdict(cmd, opts)
}

func bindVerdict(cmd *cobra.Command, opts *apply.Options) {
	flags := cmd.Flags()
	flags.BoolVar(&opts.Strict, "strict", false, "fail on an object that cannot be verified")
	flags.DurationVar(&opts.Grace, "grace", opts.Grace, "how long to wait for a lasting problem, such as a crash loop, before failing")
	flags.DurationVar(&opts.Settle, "settle", opts.Settle, "how long a new container with no readiness probe must stay up")
}

// bindWrite adds the flags of every command that writes.
func bindWrite(cmd *cobra.Command, opts *apply.Options) {
	flags := cmd.Flags()
	flags.BoolVar(&opts.DryRun, "dry-run", false, "show what would be done, and write nothing")
	flags.DurationVar(&opts.LockTimeout, "lock-timeout", 0, "how long to wait for another run to release the lock")
}

// bindDeploy adds the flags of apply and rollback.
func bindDeploy(cmd *cobra.Command, opts *apply.Options) {
	bindPlan(cmd, opts)
	bindGate(cmd, opts)
	bindWrite(cmd, opts)
	cmd.Flags().BoolVar(&opts.Diff, "diff", false, "show the changes as a diff, and write nothing")
}

// applyFlags are those of apply and diff, for one instance or a bundle.
type applyFlags struct {
	opts     apply.Options
	rules    ruleFlags
	exitCode bool
}

func (f *applyFlags) bindApply(cmd *cobra.Command) {
	f.opts = apply.DefaultOptions()
	bindDeploy(cmd, &f.opts)
	cmd.Flags().BoolVar(&f.opts.RollbackOnFailure, "rollback-on-failure", false, "return to the last revision that passed if this one does not")
	cmd.Flags().Func("expect-plan", "refuse to write unless the changes are those of the diff with this `DIGEST`", func(digest string) error {
		// An empty one must not turn the check off: it is what a pipeline passes when its diff has failed.
		if sum, err := hex.DecodeString(digest); err != nil || len(sum) != sha256.Size {
			return errors.New(`give the 64 digits that "berth diff" shows as its plan`)
		}
		f.opts.ExpectPlan = strings.ToLower(digest)
		return nil
	})
	f.rules.bind(cmd)
}

func (f *applyFlags) bindDiff(cmd *cobra.Command) {
	f.opts = apply.DefaultOptions()
	f.opts.Diff = true
	bindPlan(cmd, &f.opts)
	cmd.Flags().BoolVar(&f.exitCode, "exit-code", false, "exit with 5 if anything would change")
	f.rules.bind(cmd)
}

// withChanges turns the success of a diff into exit code 5, if that was asked for.
func (f *applyFlags) withChanges(err error, results ...*apply.Result) error {
	for _, result := range results {
		for _, obj := range result.Objects {
			if err == nil && f.exitCode && obj.Action.Changes() {
				return exitCodeError(exitChanges)
			}
		}
	}
	return err
}

// ruleFlags name the user's health rules.
type ruleFlags struct{ files []string }

func (r *ruleFlags) bind(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&r.files, "health-rules", nil, "CUE `FILE` with your own rules for when a kind is ready")
}

func (r *ruleFlags) load() ([]object.HealthRules, error) {
	var sets []object.HealthRules
	for _, name := range r.files {
		file, err := userfile.Read(name, nil)
		if err != nil {
			return nil, err
		}
		text, err := manifest.Text(file.Data)
		if err != nil {
			return nil, &object.InputError{Origin: object.Origin{File: name}, Err: err}
		}
		sets = append(sets, object.HealthRules{File: name, CUE: string(text)})
	}
	return sets, nil
}
