package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
	"berth.dev/berth/bundles/chart"
	"berth.dev/berth/bundles/module"
	"berth.dev/berth/internal/redact"
	"berth.dev/berth/internal/report"
	"berth.dev/berth/object"
)

func newInspectCommand(a *app) *cobra.Command {
	group := &cobra.Command{
		Use:     "inspect",
		Short:   "Show what an instance's inventory holds",
		Example: "  berth inspect resources shop -n prod",
	}
	for _, subject := range []struct {
		name, short string
		show        func(ctx context.Context, cluster *apply.Cluster, namespace string, args []string) error
	}{
		{"resources", "List the objects that an instance has", a.inspectResources},
		{"values", "Show the values that a chart or module was deployed with, secrets masked", a.inspectValues},
		{"module", "Show where an instance came from", a.inspectModule},
	} {
		cmd := &cobra.Command{
			Use:               subject.name + " NAME",
			Short:             subject.short,
			Example:           "  berth inspect " + subject.name + " shop -n prod",
			Args:              oneInstance,
			ValidArgsFunction: a.completeInstances,
			RunE:              a.looking(subject.show),
		}
		a.bindOutput(cmd)
		group.AddCommand(cmd)
	}
	group.AddCommand(newInspectManifestsCommand(a))
	return group
}

type inspectedObject struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	UID        string `json:"uid,omitempty"`
	// Stale says that the object has left the input and is not pruned.
	Stale bool `json:"stale,omitempty"`
}

type inspectedResources struct {
	Instance  string            `json:"instance"`
	Namespace string            `json:"namespace"`
	Revision  int               `json:"revision"`
	Objects   []inspectedObject `json:"objects"`
}

func (a *app) inspectResources(ctx context.Context, cluster *apply.Cluster, namespace string, args []string) error {
	record, err := cluster.Record(ctx, namespace, args[0])
	if err != nil {
		return err
	}
	shown := inspectedResources{Instance: record.Name, Namespace: namespace, Revision: record.Latest().Number, Objects: []inspectedObject{}}
	table := report.Table{Header: []string{"OBJECT", "NAMESPACE", "API VERSION", "NOTE"}}
	for _, entry := range record.Contents.Entries {
		apiVersion := entry.GroupKind().WithVersion(entry.Version).GroupVersion().String()
		shown.Objects = append(shown.Objects, inspectedObject{apiVersion, entry.Kind, entry.Namespace, entry.Name, string(entry.UID), entry.Stale})
		note := ""
		if entry.Stale {
			note = "no longer in the input"
		}
		table.Rows = append(table.Rows, []string{entry.Kind + "/" + entry.Name, entry.Namespace, apiVersion, note})
	}
	return a.printer.Value(shown, table)
}

type inspectedValues struct {
	Values string `json:"values"`
}

func (a *app) inspectValues(ctx context.Context, cluster *apply.Cluster, namespace string, args []string) error {
	instance, err := cluster.Deployed(ctx, namespace, args[0])
	if err != nil {
		return err
	}
	isChart := len(instance.ChartState) > 0 || instance.Source.Kind == object.Chart
	if !isChart && instance.Source.Kind != object.Module {
		return fmt.Errorf("instance %s is not a module or a chart, so it has no values; see \"berth inspect resources %[1]s -n %s\"", instance.Name, namespace)
	}
	a.redactor.AddInstance(instance)
	secrets := instance.Secrets
	for _, obj := range instance.Objects {
		secrets = append(secrets, redact.Values(obj.Unstructured)...)
	}
	mask, prefix := module.MaskValues, "values: "
	if isChart {
		mask, prefix = chart.MaskValues, ""
	}
	masked, err := mask(instance.Values, secrets)
	if err != nil {
		return err
	}
	return a.printer.ValueOrText(inspectedValues{masked}, prefix+strings.TrimSuffix(masked, "\n"))
}

func (a *app) inspectModule(ctx context.Context, cluster *apply.Cluster, namespace string, args []string) error {
	record, err := cluster.Record(ctx, namespace, args[0])
	if err != nil {
		return err
	}
	source := record.Latest().Source
	var table report.Table
	for _, row := range [][]string{
		{"kind:", string(source.Kind)}, {"location:", source.Location},
		{"module:", source.Module}, {"chart:", source.Chart}, {"version:", source.Version}, {"digest:", source.Digest},
	} {
		if row[1] != "" {
			table.Rows = append(table.Rows, row)
		}
	}
	return a.printer.Value(source, table)
}
