package main

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"berth.dev/berth/bundles/oci"
)

// maxPassword is far above the longest tokens that registries hand out.
const maxPassword = 1 << 20

func newRegistryCommand(a *app) *cobra.Command {
	group := &cobra.Command{
		Use:     "registry",
		Short:   "Log in to and out of the registries that hold modules",
		Example: `  echo "$TOKEN" | berth registry login registry.example.com -u deploy --password-stdin`,
	}
	group.AddCommand(newRegistryLoginCommand(a), newRegistryLogoutCommand(a))
	return group
}

func newRegistryLoginCommand(a *app) *cobra.Command {
	var (
		registry       registryFlags
		user, password string
		fromStdin      bool
	)
	cmd := &cobra.Command{
		Use:     "login HOST",
		Short:   "Check credentials with a registry, and store them where Docker does",
		Example: `  echo "$TOKEN" | berth registry login registry.example.com -u deploy --password-stdin`,
		Args:    cobra.ExactArgs(1),
	}
	cmd.RunE = a.atRegistry(func(ctx context.Context, args []string) (err error) {
		if fromStdin {
			if password, err = readPassword(cmd.InOrStdin()); err != nil {
				return err
			}
		}
		if password == "" {
			return errors.New("the password is empty; check the variable or file that should hold it")
		}
		a.redactor.Add(password)
		if err := registry.client().Login(ctx, args[0], user, password); err != nil {
			return err
		}
		return a.printer.Text("logged in to " + args[0])
	})
	flags := cmd.Flags()
	flags.StringVarP(&user, "username", "u", "", "the user name (required)")
	flags.StringVarP(&password, "password", "p", "", "the password or token; --password-stdin keeps it out of the process list")
	flags.BoolVar(&fromStdin, "password-stdin", false, "read the password from stdin")
	registry.bindInsecure(flags)
	_ = cmd.MarkFlagRequired("username")
	cmd.MarkFlagsOneRequired("password", "password-stdin")
	cmd.MarkFlagsMutuallyExclusive("password", "password-stdin")
	return cmd
}

func readPassword(in io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(in, maxPassword+1))
	if len(text) > maxPassword {
		return "", errors.New("stdin holds more than 1 MiB; give the password alone")
	}
	return strings.TrimRight(string(text), "\r\n"), err
}

func newRegistryLogoutCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "logout HOST",
		Short:   "Forget the stored credentials for a registry",
		Example: "  berth registry logout registry.example.com",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := oci.New(oci.Options{}).Logout(args[0]); err != nil {
				return err
			}
			return a.printer.Text("logged out of " + args[0])
		},
	}
}
