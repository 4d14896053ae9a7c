package render

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ErrFileName says that an object cannot be written to a file of its own.
var ErrFileName = errors.New("unusable file name")

// BundleFiles writes one YAML file for each object under dir/INSTANCE.
func BundleFiles(dir string, instances []Instance) error {
	for _, instance := range instances {
		if err := writeFiles(filepath.Join(dir, instance.Name), instance.Objects); err != nil {
			return fmt.Errorf("instance %s: %w", instance.Name, err)
		}
	}
	return nil
}

func writeFiles(dir string, objects []*unstructured.Unstructured) error {
	names, err := fileNames(objects)
	if err != nil {
		return err
	}
	documents, err := yamlDocuments(objects)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	for i, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), documents[i], 0o600); err != nil {
			return err
		}
	}
	return nil
}

// fileNames puts the namespace in a name only when the objects span several.
func fileNames(objects []*unstructured.Unstructured) ([]string, error) {
	namespaces := map[string]bool{}
	for _, obj := range objects {
		namespaces[obj.GetNamespace()] = true
	}
	delete(namespaces, "")
	names, taken := make([]string, len(objects)), map[string]bool{}
	for i, obj := range objects {
		kind := obj.GroupVersionKind()
		parts := []string{kind.Group, kind.Version, kind.Kind, cmp.Or(obj.GetName(), obj.GetGenerateName())}
		if len(namespaces) > 1 {
			parts = slices.Insert(parts, 0, obj.GetNamespace())
		}
		name := strings.ToLower(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "_")) + ".yaml"
		switch {
		case filepath.Base(name) != name:
			return nil, fmt.Errorf("%w: %q holds a path separator", ErrFileName, name)
		case taken[name]:
			return nil, fmt.Errorf("%w: two objects would be written to %q", ErrFileName, name)
		}
		names[i], taken[name] = name, true
	}
	return names, nil
}
