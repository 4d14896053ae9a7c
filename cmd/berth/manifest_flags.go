package main

import (
	"bytes"
	"encoding/json"
	"io"
	"runtime"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/apply"
	"berth.dev/berth/object"
)

const documentMarker = "---\n"

// manifestFlags say how built objects are printed. They bypass the printer,
// since manifests must come out whole.
type manifestFlags struct {
	format      dataFormat
	maskSecrets bool
}

type manifestList struct {
	APIVersion string                       `json:"apiVersion"`
	Kind       string                       `json:"kind"`
	Items      []*unstructured.Unstructured `json:"items,omitempty"`
}

func (m *manifestFlags) bind(cmd *cobra.Command) {
	cmd.Flags().VarP(&m.format, "output", "o", "print the objects as yaml documents or as a json List")
	cmd.Flags().BoolVar(&m.maskSecrets, "mask-secrets", false, "hide the values of Secrets")
}

// prepare checks an instance and returns its objects as they are to be printed.
func (m *manifestFlags) prepare(a *app, instance object.Instance) ([]*unstructured.Unstructured, error) {
	a.redactor.AddInstance(instance)
	cleaned, err := apply.Check(instance)
	if err != nil {
		return nil, err
	}
	if instance.Source.Kind == object.Module {
		// A module has no exported fields to strip, and prints as it does in timoni.
		cleaned = instance.Objects
	}
	objects := make([]*unstructured.Unstructured, len(cleaned))
	for i, obj := range cleaned {
		if objects[i] = obj.Unstructured; m.maskSecrets {
			objects[i] = a.redactor.MaskAll(obj.Unstructured)
		}
	}
	return objects, nil
}

func (m *manifestFlags) write(out io.Writer, objects []*unstructured.Unstructured) error {
	if m.format == "json" {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "    ")
		return encoder.Encode(manifestList{APIVersion: "v1", Kind: "List", Items: objects})
	}
	documents, err := yamlDocuments(objects)
	if err == nil {
		_, err = out.Write(append(bytes.Join(documents, []byte(documentMarker)), documentMarker...))
	}
	return err
}

// yamlDocuments encodes objects on all cores.
func yamlDocuments(objects []*unstructured.Unstructured) ([][]byte, error) {
	documents := make([][]byte, len(objects))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, obj := range objects {
		group.Go(func() (err error) {
			documents[i], err = yaml.Marshal(obj)
			return err
		})
	}
	return documents, group.Wait()
}
