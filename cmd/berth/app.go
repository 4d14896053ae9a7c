package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
	"berth.dev/berth/bundles/module"
	"berth.dev/berth/internal/redact"
	"berth.dev/berth/internal/report"
	"berth.dev/berth/object"
)

// app is what the commands of one run share: the common flags and the printer.
type app struct {
	stdout, stderr io.Writer
	redactor       *redact.Redactor
	printer        *report.Printer
	// shown is the printer, for the goroutine that handles signals.
	shown atomic.Pointer[report.Printer]

	kube kubeFlags
	// explain names the server in an error, once a command has connected to its one cluster.
	explain func(error) error
	timeout time.Duration
	// deadline ends loading and the work on every cluster.
	deadline time.Time
	// expire tells stdout and stderr that the command is due to end.
	expire context.CancelFunc
	output report.Options
	// prettyLogs and color are timoni's --log-pretty and --log-color.
	prettyLogs, color bool
}

func (a *app) bind(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.DurationVar(&a.timeout, "timeout", apply.DefaultOptions().Timeout, "how long the whole command may take")
	flags.StringVar(&a.output.LogFormat, "log-format", "text", "progress on stderr as text, or as json events")
	flags.BoolVar(&a.output.Debug, "debug", false, "print a line for each request")
	// timoni takes these on every command. Those that reach a registry have the last two as their own.
	flags.BoolVar(&a.prettyLogs, "log-pretty", true, "")
	flags.BoolVar(&a.color, "log-color", true, "")
	flags.String("cache-dir", "", "")
	flags.Bool("registry-insecure", false, "")
	for _, name := range []string{"log-pretty", "log-color", "cache-dir", "registry-insecure"} {
		flags.Lookup(name).Hidden = true
	}
	a.kube.bind(root, a)
}

// bindOutput adds -o to a command that has a result.
func (a *app) bindOutput(cmd *cobra.Command) { a.bindFormats(cmd, "text", "json", "yaml") }

func (a *app) bindFormats(cmd *cobra.Command, formats ...string) {
	last := len(formats) - 1
	choices := strings.Join(formats[:last], ", ") + " or " + formats[last]
	cmd.Flags().FuncP("output", "o", "print the result in this `FORMAT`: "+choices, func(format string) error {
		if !slices.Contains(formats, format) {
			return errors.New("use " + choices)
		}
		a.output.Output = format
		return nil
	})
	complete(cmd, "output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}

// bindReport adds -o and --report to a command that gives a verdict.
func (a *app) bindReport(cmd *cobra.Command) {
	a.bindFormats(cmd, "text", "json", "yaml", "markdown")
	cmd.Flags().StringArrayVar(&a.output.Files, "report", nil, "also write the report to `FILE`: JUnit (.xml), Markdown (.md) or JSON (.json)")
}

func (a *app) start(cmd *cobra.Command) (err error) {
	if a.timeout <= 0 {
		return fmt.Errorf("--timeout must be above zero, not %s", a.timeout)
	}
	a.deadline = time.Now().Add(a.timeout)
	if a.expire != nil && !runsUntilSignal(cmd) {
		time.AfterFunc(a.timeout, a.expire)
	}
	a.output.Bundle = cmd.HasParent() && cmd.Parent().Name() == "bundle"
	if !a.prettyLogs {
		a.output.LogFormat = "json"
	}
	a.printer, err = a.newPrinter(a.output)
	a.shown.Store(a.printer)
	return err
}

// runsUntilSignal reports whether --timeout leaves the command running.
func runsUntilSignal(cmd *cobra.Command) bool {
	follow, _ := cmd.Flags().GetBool("follow")
	watch, _ := cmd.Flags().GetBool("watch")
	return follow || watch && !cmd.Flags().Changed("timeout")
}

func (a *app) restoreTerminal() {
	if printer := a.shown.Load(); printer != nil {
		printer.Close()
	}
}

func (a *app) newPrinter(options report.Options) (*report.Printer, error) {
	options.Stdout, options.Stderr, options.Redactor, options.Getenv = a.stdout, a.stderr, a.redactor, a.getenv
	return report.New(options)
}

// getenv is the printer's environment, in which --log-color=false reads as NO_COLOR.
func (a *app) getenv(name string) string {
	if name == "NO_COLOR" && !a.color {
		return "1"
	}
	return os.Getenv(name)
}

// fail reports an error that has no result, also one in the printer's own options.
func (a *app) fail(err error) {
	for _, options := range []report.Options{{Output: a.output.Output}, {}} {
		if a.printer == nil {
			a.printer, _ = a.newPrinter(options)
		}
	}
	a.printer.Error(withSourceAdvice(a.explain(err)))
}

// options completes a command's options with what is common to all.
func (a *app) options(opts apply.Options) apply.Options {
	opts.Timeout, opts.Deadline, opts.Actor = a.timeout, a.deadline, actor(os.Getenv)
	// As in timoni, to ask for a diff is to ask for no write.
	opts.DryRun = opts.DryRun || opts.Diff
	opts.OnInput = a.learnSecrets
	opts.OnEvent = func(event apply.Event) {
		a.printer.Event(event)
		if event.Phase == apply.Applying && event.Total >= manyObjects {
			largeRun.Store(true)
		}
	}
	opts.UncheckedLogs = report.IsTerminal(a.stdout) && report.IsTerminal(a.stderr) && len(a.output.Files) == 0
	return opts
}

// learnSecrets has the redactor hide what is secret in an input, by the rule of "inspect values".
func (a *app) learnSecrets(instance object.Instance) {
	a.redactor.AddInstance(instance, module.SecretValues(instance.Values)...)
}

// within bounds work outside package apply, which gets the deadline in its options.
func (a *app) within(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithDeadlineCause(ctx, a.deadline, fmt.Errorf("no answer within %s; see --timeout", a.timeout))
}

// finish prints an operation's result and ends the command with the matching exit code.
func (a *app) finish(ctx context.Context, result *apply.Result, err error) error {
	if err = a.explain(err); err != nil {
		result.Error = err.Error()
	}
	return a.exit(exitCode(ctx, err, result), a.printer.Result(result, err))
}

// finishAll is finish for the instances of a bundle.
func (a *app) finishAll(ctx context.Context, results []*apply.Result, err error) error {
	if len(results) == 0 {
		return err
	}
	return a.exit(exitCode(ctx, err, results...), a.printer.Results(results, err))
}

func (a *app) exit(code int, printErr error) error {
	if printErr != nil {
		a.printer.Info("error: " + printErr.Error())
		code = cmp.Or(code, exitError)
	}
	if code == exitDone {
		return nil
	}
	return exitCodeError(code)
}

// connected makes a command of a function that needs the cluster and the namespace.
func (a *app) connected(run func(cmd *cobra.Command, cluster *apply.Cluster, namespace string, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		conn, err := a.connect("")
		if err != nil {
			return err
		}
		a.explain = conn.WrapError
		return run(cmd, conn.Cluster, conn.Namespace, args)
	}
}

// looking is connected for a function that only reads, within the timeout.
func (a *app) looking(read func(ctx context.Context, cluster *apply.Cluster, namespace string, args []string) error) func(*cobra.Command, []string) error {
	return a.connected(func(cmd *cobra.Command, cluster *apply.Cluster, namespace string, args []string) error {
		ctx, cancel := a.within(cmd.Context())
		defer cancel()
		return read(ctx, cluster, namespace, args)
	})
}

// oneInstance checks the arguments of a command that takes only an instance's name.
func oneInstance(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf(`%s takes the name of one instance, as "berth list" shows them`, cmd.Name())
	}
	return nil
}
