package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"berth.dev/berth/bundles/module"
	"berth.dev/berth/bundles/oci"
	"berth.dev/berth/internal/lint"
	"berth.dev/berth/object"
)

func newModVetCommand() *cobra.Command {
	var (
		request     module.Request
		valuesFiles []string
	)
	cmd := &cobra.Command{
		Use:     "vet [PATH]",
		Aliases: []string{"lint"},
		Short:   "Check that a module builds sound objects, with no cluster",
		Example: `  # Check the module in this folder
  berth mod vet

  # Check with debug_values.cue, then with values of your own
  berth mod vet ./shop --debug
  berth mod vet ./shop -f production.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request.URL = "."
			if len(args) == 1 {
				request.URL = args[0]
			}
			if strings.HasPrefix(request.URL, oci.Scheme) {
				return errors.New("vet checks a folder; unpack the module first with 'berth mod pull'")
			}
			if request.Values, err = readVetValues(valuesFiles, cmd.InOrStdin()); err != nil {
				return err
			}
			instance, err := vetModule(cmd.Context(), request)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "module %q is valid; objects: %d\n", instance.Source.Module, len(instance.Objects))
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&request.Name, "name", "default", "the instance name to build with")
	flags.StringVarP(&request.Namespace, "namespace", "n", "default", "the namespace to build with")
	flags.StringVarP(&request.Package, "package", "p", "main", "the CUE package to build")
	flags.StringSliceVarP(&valuesFiles, "values", "f", nil, "values in a CUE, YAML or JSON file, or - for CUE on stdin; may be repeated")
	flags.BoolVar(&request.Debug, "debug", false, "start from debug_values.cue, if the module has one")
	return cmd
}

func vetModule(ctx context.Context, request module.Request) (object.Instance, error) {
	instance, err := module.Build(ctx, request)
	if err != nil {
		return instance, err
	}
	if len(instance.Objects) == 0 {
		return instance, errors.New("the module builds no object; list its objects under timoni.apply")
	}
	objects, err := lint.Clean(instance.Objects)
	if err != nil {
		return instance, err
	}
	for _, obj := range objects {
		if clusterScoped, _ := lint.ClusterScoped(obj.GroupVersionKind().GroupKind()); clusterScoped {
			obj.SetNamespace("")
		} else if obj.GetNamespace() == "" {
			obj.SetNamespace(request.Namespace)
		}
	}
	return instance, lint.Duplicates(objects)
}

func readVetValues(names []string, stdin io.Reader) ([]module.ValuesFile, error) {
	files := make([]module.ValuesFile, len(names))
	for i, name := range names {
		var err error
		files[i].Name = name
		if name == "-" {
			files[i].Data, err = io.ReadAll(stdin)
		} else {
			files[i].Data, err = os.ReadFile(name) //nolint:gosec // The user named it.
		}
		if err != nil {
			return nil, fmt.Errorf("reading values: %w", err)
		}
	}
	return files, nil
}
