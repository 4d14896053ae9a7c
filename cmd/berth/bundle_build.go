package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

func newBundleBuildCommand(a *app) *cobra.Command {
	var (
		source bundleFlags
		output manifestFlags
		dir    string
	)
	cmd := &cobra.Command{
		Use:     "build -f FILE ...",
		Aliases: []string{"template"},
		Short:   "Check a bundle's objects and print them",
		Example: `  berth bundle build -f shop.cue --mask-secrets
  berth bundle build -f shop.cue -r fleet.cue --runtime-cluster eu --output-dir rendered`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := a.within(cmd.Context())
			defer cancel()
			instances, err := a.buildBundle(ctx, cmd, &source)
			if err != nil {
				return err
			}
			built := make([][]*unstructured.Unstructured, len(instances))
			for i, instance := range instances {
				if built[i], err = output.prepare(a, instance); err != nil {
					return fmt.Errorf("instance %s: %w", instance.Name, err)
				}
			}
			if output.format == "json" && dir == "" {
				return output.write(a.stdout, slices.Concat(built...))
			}
			for i, instance := range instances {
				if dir != "" {
					err = writeFiles(filepath.Join(dir, instance.Name), built[i])
				} else if _, err = fmt.Fprintf(a.stdout, "---\n# Instance: %s\n---\n", instance.Name); err == nil {
					err = output.write(a.stdout, built[i])
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
	source.bindSources(cmd)
	output.bind(cmd)
	cmd.Flags().StringVar(&dir, "output-dir", "", "write one YAML file for each object under `DIR`/INSTANCE")
	// timoni's pipelines pass it; berth always uses every core.
	cmd.Flags().Int("concurrency", 0, "")
	cmd.Flags().Lookup("concurrency").Hidden = true
	return cmd
}

func (a *app) buildBundle(ctx context.Context, cmd *cobra.Command, source *bundleFlags) ([]object.Instance, error) {
	loaded, err := source.load(ctx, cmd)
	if err != nil {
		return nil, err
	}
	sites := a.sitesOf(loaded)
	if len(sites) > 1 {
		return nil, usagef("the runtime has %d clusters; choose one with --runtime-cluster", len(sites))
	}
	return loaded.Build(ctx, sites[0].Cluster, sites[0].read, "")
}

// writeFiles names the files as timoni does: the namespace is part of a name
// only when the objects span several.
func writeFiles(dir string, objects []*unstructured.Unstructured) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	namespaces := map[string]bool{"": true}
	for _, obj := range objects {
		namespaces[obj.GetNamespace()] = true
	}
	for _, obj := range objects {
		kind := obj.GroupVersionKind()
		parts := []string{kind.Group, kind.Version, kind.Kind, obj.GetName()}
		if len(namespaces) > 2 {
			parts = slices.Insert(parts, 0, obj.GetNamespace())
		}
		name := strings.ToLower(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "_")) + ".yaml"
		if filepath.Base(name) != name {
			return fmt.Errorf("%s cannot be the name of a file", name)
		}
		var document bytes.Buffer
		if err := new(manifestFlags).write(&document, []*unstructured.Unstructured{obj}); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), bytes.TrimSuffix(document.Bytes(), []byte("---\n")), 0o600); err != nil {
			return err
		}
	}
	return nil
}
