package main

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply"
	"berth.dev/berth/bundles/render"
)

func newInspectManifestsCommand(a *app) *cobra.Command {
	var (
		revision    int
		showSecrets bool
		format      dataFormat
	)
	cmd := &cobra.Command{
		Use:               "manifests NAME",
		Short:             "Print the objects that a revision applied, secrets masked",
		Example:           "  berth inspect manifests shop -n prod --revision 3",
		Args:              oneInstance,
		ValidArgsFunction: a.completeInstances,
	}
	cmd.RunE = a.looking(func(ctx context.Context, cluster *apply.Cluster, namespace string, args []string) error {
		if cmd.Flags().Changed("revision") && revision < 1 {
			return usagef("%d is not a revision number", revision)
		}
		instance, err := cluster.DeployedAt(ctx, namespace, args[0], revision)
		if err != nil {
			return err
		}
		a.learnSecrets(instance)
		objects := make([]*unstructured.Unstructured, len(instance.Objects))
		for i, obj := range instance.Objects {
			if objects[i] = obj.Unstructured; !showSecrets {
				objects[i] = a.redactor.MaskAll(obj.Unstructured)
			}
		}
		if format == "json" {
			return render.JSON(a.stdout, objects)
		}
		return render.YAML(a.stdout, objects)
	})
	cmd.Flags().IntVar(&revision, "revision", 0, "the revision's `NUMBER` (default: the latest)")
	cmd.Flags().BoolVar(&showSecrets, "show-secrets", false, "print secret values as they are")
	cmd.Flags().VarP(&format, "output", "o", "print the objects as yaml documents or as a json List")
	return cmd
}
