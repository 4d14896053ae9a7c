// Package render prints objects as manifests, and a module's settings.
//
// The order and the layout of manifests are timoni's to the byte, so that manifests which
// were rendered into Git do not change with the tool. Nothing is masked.
package render

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sort"
	"unicode/utf8"

	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/utils"
	goyaml "go.yaml.in/yaml/v2"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

const separator = "---\n"

// Instance is one instance of a bundle.
type Instance struct {
	Name    string
	Objects []*unstructured.Unstructured
}

// YAML writes objects in the given order, each followed by "---".
func YAML(out io.Writer, objects []*unstructured.Unstructured) error {
	documents, err := yamlDocuments(objects)
	if err != nil {
		return err
	}
	_, err = out.Write(bytes.Join(append(documents, nil), []byte(separator)))
	return err
}

// JSON writes objects in the given order, as one List.
func JSON(out io.Writer, objects []*unstructured.Unstructured) error {
	text, err := utils.ObjectsToJSON(objects)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, text)
	return err
}

// BundleYAML writes each instance under a comment with its name, sorted by kind.
func BundleYAML(out io.Writer, instances []Instance) error {
	sections := make([][]byte, len(instances))
	for i, instance := range instances {
		documents, err := yamlDocuments(sorted(instance.Objects))
		if err != nil {
			return err
		}
		sections[i] = fmt.Appendf(nil, "---\n# Instance: %s\n---\n%s", instance.Name, bytes.Join(documents, []byte(separator)))
	}
	_, err := out.Write(bytes.Join(sections, []byte("\n")))
	return err
}

// BundleJSON writes one List, in the order of [BundleYAML].
func BundleJSON(out io.Writer, instances []Instance) error {
	var all []*unstructured.Unstructured
	for _, instance := range instances {
		all = append(all, sorted(instance.Objects)...)
	}
	return JSON(out, all)
}

func sorted(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	objects = slices.Clone(objects)
	sort.Stable(ssa.SortableUnstructureds(objects))
	return objects
}

// yamlDocuments encodes objects on all cores.
func yamlDocuments(objects []*unstructured.Unstructured) ([][]byte, error) {
	documents := make([][]byte, len(objects))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, obj := range objects {
		group.Go(func() (err error) {
			documents[i], err = yamlOf(obj)
			return err
		})
	}
	return documents, group.Wait()
}

// yamlOf skips the library's round trip through JSON, which takes most of the
// time for a large CRD, where that would change nothing.
func yamlOf(obj *unstructured.Unstructured) ([]byte, error) {
	if survivesJSON(obj.Object) {
		return goyaml.Marshal(obj.Object)
	}
	return yaml.Marshal(obj)
}

func survivesJSON(value any) bool {
	switch value := value.(type) {
	case nil, bool, int64:
		return true
	case string:
		return utf8.ValidString(value)
	case []any:
		return value != nil && !slices.ContainsFunc(value, func(item any) bool { return !survivesJSON(item) })
	case map[string]any:
		for _, item := range value {
			if !survivesJSON(item) {
				return false
			}
		}
		return value != nil
	}
	return false
}
