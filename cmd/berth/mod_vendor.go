package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/bundles/schemas"
)

func newModVendorCommand(a *app) *cobra.Command {
	group := &cobra.Command{
		Use:     "vendor",
		Short:   "Write the CUE schemas of Kubernetes kinds into a module's cue.mod/gen",
		Example: "  berth mod vendor k8s ./shop",
		RunE:    requireSubcommand,
	}
	group.AddCommand(newModVendorKubernetesCommand(a), newModVendorCRDCommand(a))
	return group
}

func newModVendorKubernetesCommand(a *app) *cobra.Command {
	var version string
	cmd := &cobra.Command{
		Use:   "k8s [MODULE]",
		Short: "Vendor the schemas of the built-in kinds that the cluster serves",
		Example: `  # Lets the module import "k8s.io/api/apps/v1"
  berth mod vendor k8s ./shop --context staging`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := moduleArgument(args)
			if err := schemas.CheckModule(dir); err != nil {
				return err
			}
			config, server, err := a.clientConfig(a.kube.config(""), "")
			if err != nil {
				return err
			}
			a.explain = server.explain
			ctx, cancel := a.within(cmd.Context())
			defer cancel()
			packages, err := schemas.FromCluster(ctx, config, version)
			if err != nil {
				return fmt.Errorf("reading the schemas of %s: %w", server, err)
			}
			return a.vendor(dir, packages)
		},
	}
	cmd.Flags().StringVarP(&version, "version", "v", "", "fail unless the cluster has this minor version, such as 1.34")
	return cmd
}

func newModVendorCRDCommand(a *app) *cobra.Command {
	var files []string
	cmd := &cobra.Command{
		Use:     "crd [MODULE] -f FILE ...",
		Aliases: []string{"crds"},
		Short:   "Vendor the schemas of the CRDs in manifests",
		Example: `  # Lets the module import "cert-manager.io/certificate/v1"
  berth mod vendor crd ./shop -f cert-manager.crds.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, cancel := a.within(cmd.Context())
			defer cancel()
			objects, err := manifest.Load(ctx, files, cmd.InOrStdin())
			if err != nil {
				return err
			}
			packages, err := schemas.FromCRDs(objects)
			if err != nil {
				return err
			}
			return a.vendor(moduleArgument(args), packages)
		},
	}
	cmd.Flags().VarP((*pathList)(&files), "file", "f", "manifests with CRDs: a file, directory, URL or - for stdin (required)")
	_ = cmd.MarkFlagRequired("file")
	return cmd
}

func (a *app) vendor(dir string, packages []schemas.Package) error {
	if err := schemas.Write(dir, packages); err != nil {
		return err
	}
	lines := make([]string, len(packages))
	for i, pkg := range packages {
		lines[i] = "vendored " + pkg.ImportPath
	}
	return a.printer.Text(strings.Join(lines, "\n"))
}
