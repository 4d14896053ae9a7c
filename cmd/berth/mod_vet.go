package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
	"berth.dev/berth/bundles"
	"berth.dev/berth/bundles/oci"
	"berth.dev/berth/internal/lint"
	"berth.dev/berth/object"
)

func newModVetCommand(a *app) *cobra.Command {
	var (
		name   string
		module bundles.Module
		debug  bool
	)
	cmd := &cobra.Command{
		Use:     "vet [PATH]",
		Aliases: []string{"lint"},
		Short:   "Check that a module builds valid objects, with no cluster",
		Example: `  # Check the module in this directory
  berth mod vet

  # Check with debug_values.cue, then with values of your own
  berth mod vet ./shop --debug
  berth mod vet ./shop -f production.yaml`,
		Args: func(cmd *cobra.Command, args []string) error {
			// Taken before variables are read: BERTH_DEBUG asks for a log, not for other values.
			module.Debug = debug
			return cobra.MaximumNArgs(1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			module.URL = moduleArgument(args)
			if strings.HasPrefix(module.URL, oci.Scheme) {
				return errors.New("vet checks a directory; unpack the module first with 'berth mod pull'")
			}
			ctx, cancel := a.within(cmd.Context())
			defer cancel()
			return a.vetModule(ctx, bundles.Request{Name: name, Namespace: a.kube.offlineNamespace(), Source: module, Stdin: cmd.InOrStdin()})
		},
	}
	a.bindOutput(cmd)
	flags := cmd.Flags()
	flags.StringVar(&name, "name", "default", "the instance name to build with")
	flags.StringVarP(&module.Package, "package", "p", "main", "the CUE package to build")
	flags.VarP((*pathList)(&module.ValuesPaths), "values", "f", "values in a CUE, YAML or JSON file, or - for CUE on stdin; may be repeated")
	flags.BoolVar(&debug, "debug", false, "start from debug_values.cue, if the module has one")
	return cmd
}

type vettedModule struct {
	Module  string       `json:"module"`
	Objects []object.Ref `json:"objects"`
}

func (a *app) vetModule(ctx context.Context, request bundles.Request) error {
	instance, err := bundles.Load(ctx, request)
	if err != nil {
		return err
	}
	a.redactor.AddInstance(instance)
	objects, err := apply.Check(instance)
	if errors.Is(err, apply.ErrEmpty) {
		return errors.New("the module builds no object; list its objects under timoni.apply")
	}
	if err := errors.Join(err, lint.CheckFields(objects)); err != nil {
		return err
	}
	vetted := vettedModule{Module: instance.Source.Module}
	for _, obj := range objects {
		vetted.Objects = append(vetted.Objects, object.RefOf(obj.Unstructured))
	}
	return a.printer.ValueOrText(vetted, fmt.Sprintf("module %q is valid; objects: %d", vetted.Module, len(objects)))
}
