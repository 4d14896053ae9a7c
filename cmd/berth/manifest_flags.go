package main

import (
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply"
	"berth.dev/berth/object"
)

// manifestFlags say how built objects are printed. They bypass the printer,
// since manifests must come out whole.
type manifestFlags struct {
	format      dataFormat
	maskSecrets bool
}

func (m *manifestFlags) bind(cmd *cobra.Command) {
	cmd.Flags().VarP(&m.format, "output", "o", "print the objects as yaml documents or as a json List")
	cmd.Flags().BoolVar(&m.maskSecrets, "mask-secrets", false, "hide the values of Secrets")
}

// prepare checks an instance and returns its objects as they are to be printed.
func (m *manifestFlags) prepare(a *app, instance object.Instance) ([]*unstructured.Unstructured, error) {
	a.redactor.AddInstance(instance, instance.Credentials...)
	if instance.Source.Kind == object.Chart && len(instance.Objects) == 0 {
		// Some charts render only what their values list. An apply of nothing is refused.
		a.printer.Info("warning: the chart gives no objects with these values")
		return nil, nil
	}
	cleaned, err := apply.Check(instance)
	if err != nil {
		return nil, err
	}
	if kind := instance.Source.Kind; kind == object.Module || kind == object.Chart {
		// These have no exported fields to strip, and print as they do in timoni and Helm.
		cleaned = instance.Objects
	}
	for _, warning := range instance.Warnings {
		a.printer.Info("warning: " + warning)
	}
	objects := make([]*unstructured.Unstructured, len(cleaned))
	for i, obj := range cleaned {
		if objects[i] = obj.Unstructured; m.maskSecrets {
			objects[i] = a.redactor.MaskAll(obj.Unstructured)
		}
	}
	return objects, nil
}
