package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The order and the layout here are timoni's to the byte, so that manifests
// which were rendered into Git do not change with the tool.

// builtInstance is an instance's objects as they are to be printed.
type builtInstance struct {
	name    string
	objects []*unstructured.Unstructured
}

func sortByKind(objects []*unstructured.Unstructured) {
	const others = ""
	kinds := []string{
		"CustomResourceDefinition", "Namespace", "ClusterRole", "ClusterClass", "RuntimeClass", "PriorityClass", "StorageClass",
		"VolumeSnapshotClass", "IngressClass", "GatewayClass", "ClusterRoleBinding", "ResourceQuota", "ServiceAccount", "Role",
		"RoleBinding", "ConfigMap", "Secret", "Service", "LimitRange", "Deployment", "StatefulSet", "CronJob", "PodDisruptionBudget",
		others, "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
	}
	rank := func(kind string) int {
		if i := slices.Index(kinds, kind); i >= 0 {
			return i
		}
		return slices.Index(kinds, others)
	}
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int {
		left, right := a.GroupVersionKind(), b.GroupVersionKind()
		return cmp.Or(
			cmp.Compare(rank(left.Kind), rank(right.Kind)), cmp.Compare(left.Group, right.Group), cmp.Compare(left.Kind, right.Kind),
			cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()),
		)
	})
}

func printInstances(out io.Writer, instances []builtInstance) error {
	sections := make([][]byte, len(instances))
	for i, instance := range instances {
		documents, err := yamlDocuments(instance.objects)
		if err != nil {
			return err
		}
		sections[i] = fmt.Appendf(nil, "---\n# Instance: %s\n---\n%s", instance.name, bytes.Join(documents, []byte(documentMarker)))
	}
	_, err := out.Write(bytes.Join(sections, []byte("\n")))
	return err
}

func writeInstances(dir string, instances []builtInstance) error {
	for _, instance := range instances {
		if err := writeFiles(filepath.Join(dir, instance.name), instance.objects); err != nil {
			return fmt.Errorf("instance %s: %w", instance.name, err)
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
			return nil, fmt.Errorf("%q cannot be the name of a file; leave out --output-dir", name)
		case taken[name]:
			return nil, fmt.Errorf("two objects would be written to %q; rename one, or leave out --output-dir", name)
		}
		names[i], taken[name] = name, true
	}
	return names, nil
}
