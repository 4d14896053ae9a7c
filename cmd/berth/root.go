package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/internal/redact"
	"berth.dev/berth/internal/report"
)

func run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{redactor: redact.New(), explain: func(err error) error { return err }}
	ctx := untilSignal(context.Background(), a.restoreTerminal)
	due, expire := context.WithCancel(ctx)
	defer expire()
	a.stdout, a.stderr, a.expire = report.Interruptible(stdout, due.Done()), report.Interruptible(stderr, due.Done()), expire
	defer a.restoreTerminal()
	root := newRootCommand(a)
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)

	cmd, err := root.ExecuteContextC(ctx)
	var status exitCodeError
	if err == nil || errors.As(err, &status) {
		return int(status)
	}
	if a.printer == nil || errors.As(err, new(usageError)) {
		// Before the printer exists, only the command line can be wrong.
		err = usagef("%w; see \"%s --help\"", err, cmd.CommandPath())
	}
	a.fail(err)
	return exitCode(ctx, err)
}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "berth",
		Short: "Deploy to Kubernetes, and learn whether it is ready and why not",
		Long: `berth applies manifests, kustomizations, Helm charts and CUE modules by server-side apply,
keeps an inventory, and waits until they are ready. If they are not, it names the cause.

Most flags can be set by a variable: --lock-timeout by BERTH_LOCK_TIMEOUT.

Exit codes: 0 done, 1 error, 2 wrong usage, 3 an object failed, 4 still pending,
5 changes pending (diff --exit-code), 6 the instance is locked by another run.`,
		Example: `  berth apply shop -f deploy/ -n prod
  berth status shop -n prod`,
		Version:       buildVersion().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(flagsFromEnvironment(cmd.Flags()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
				return err
			}
			return a.start(cmd)
		},
	}
	a.bind(root)
	root.SetGlobalNormalizationFunc(normalizeTimoniFlags)
	root.AddCommand(
		newApplyCommand(a), newDiffCommand(a), newBuildCommand(a), newStatusCommand(a), newWhyCommand(a), newWaitCommand(a), newLogsCommand(a), newListCommand(a),
		newHistoryCommand(a), newRollbackCommand(a), newDeleteCommand(a), newTestCommand(a), newInspectCommand(a), newHealthCommand(a),
		newBundleCommand(a), newModCommand(a), newRegistryCommand(a), newVersionCommand(a),
	)
	root.InitDefaultCompletionCmd()
	for _, group := range root.Commands() {
		if group.HasSubCommands() {
			group.RunE = requireSubcommand
		}
	}
	return root
}

// requireSubcommand makes a misspelt subcommand a usage error. cobra would print the help and exit 0,
// which a pipeline would take for a successful deploy.
func requireSubcommand(cmd *cobra.Command, args []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	if len(args) == 0 {
		return usagef("%s needs one of %s", cmd.CommandPath(), strings.Join(names, ", "))
	}
	return usagef("%s has no command %q%s", cmd.CommandPath(), args[0], nearest.Hint(args[0], names))
}

// normalizeTimoniFlags accepts --kube-context for --context, and so on.
func normalizeTimoniFlags(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	if name != "kube-version" {
		name = strings.TrimPrefix(name, "kube-")
	}
	return pflag.NormalizedName(name)
}

func flagsFromEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "BERTH_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		// Pipelines commonly use BERTH_VERSION for the version of berth to install, and BERTH_NAME and
		// BERTH_INSTANCE for their own purposes: those must not select a bundle to delete, or a part of one.
		if value := os.Getenv(variable); value != "" && !flag.Changed && !slices.Contains([]string{"version", "help", "name", "instance"}, flag.Name) {
			if err := flags.Set(flag.Name, value); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", variable, err))
			}
		}
	})
	return errors.Join(errs...)
}
