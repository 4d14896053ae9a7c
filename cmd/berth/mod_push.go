package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"berth.dev/berth/bundles/oci"
	"berth.dev/berth/internal/report"
)

func newModPushCommand(a *app) *cobra.Command {
	var (
		registry registryFlags
		sign     bool
		signing  oci.Signing
		request  = oci.PushRequest{Annotations: map[string]string{}}
	)
	cmd := &cobra.Command{
		Use:   "push PATH URL",
		Short: "Publish a module to a registry",
		Example: `  # Publish version 1.2.0, and move the tag latest to it
  berth mod push ./shop oci://registry.example.com/modules/shop -v 1.2.0

  # Publish a release candidate, and print its digest for a script
  berth mod push ./shop oci://registry.example.com/modules/shop -v 2.0.0-rc.1 --latest=false -o json

  # Publish and sign
  berth mod push ./blog oci://registry.example.com/modules/blog -v 1.2.0 --sign cosign --cosign-key cosign.key`,
		Args: cobra.ExactArgs(2),
	}
	cmd.RunE = a.atRegistry(func(ctx context.Context, args []string) error {
		request.Dir, request.URL = args[0], args[1]
		if sign {
			if signing.Stdin = cmd.InOrStdin(); report.IsTerminal(a.stderr) {
				signing.Prompts = a.stderr
			}
			request.Sign = &signing
		} else if signing.Key != "" {
			return usagef("--cosign-key needs --sign cosign")
		}
		pushed, err := registry.client().Push(ctx, request)
		if err != nil {
			return err
		}
		if pushed.LatestStaysAt != "" {
			a.printer.Info("the tag latest stays at " + pushed.LatestStaysAt + ", which is higher")
		}
		done := "pushed"
		if sign {
			done = "pushed and signed"
		}
		return a.printer.ValueOrText(pushed, fmt.Sprintf("%s %s%s:%s\ndigest %s", done, oci.Scheme, pushed.Repository, pushed.Version, pushed.Digest))
	})
	flags := cmd.Flags()
	flags.StringVarP(&request.Version, "version", "v", "", "the version to publish, such as 1.2.0 (required)")
	flags.BoolVar(&request.Latest, "latest", true, "move the tag latest to this version, unless it is at a higher one")
	flags.BoolVar(&request.Overwrite, "overwrite", false, "replace the version if it is already published")
	flags.BoolVar(&request.ResolveSymlinks, "resolve-symlinks", false, "push what symbolic links point at")
	a.bindOutput(cmd)
	flags.FuncP("annotation", "a", "add `KEY=VALUE` to the manifest; may be repeated", func(pair string) error {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return errors.New("use KEY=VALUE")
		}
		request.Annotations[key] = value
		return nil
	})
	bindProvider(flags, &sign, "sign", "sign the module with this `PROGRAM`: cosign")
	flags.StringVar(&signing.Key, "cosign-key", "", "with --sign, the private `KEY`: a file or KMS address (default: sign with your OIDC identity)")
	registry.bind(flags)
	_ = cmd.MarkFlagRequired("version")
	return cmd
}
