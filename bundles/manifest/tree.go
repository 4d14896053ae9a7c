package manifest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"berth.dev/berth/internal/userfile"
)

// tree is a directory that is read for manifests.
type tree struct {
	limits *budget
	files  []*file
	// seen holds real paths, so that links neither loop nor repeat a file.
	seen map[string]bool
}

func readTree(ctx context.Context, root string, limits *budget) []*file {
	t := &tree{limits: limits, seen: map[string]bool{}}
	resolved, err := userfile.RealPath(root)
	if err != nil {
		return []*file{{name: root, err: userfile.Unreadable(err)}}
	}
	t.visit(ctx, root, resolved, fs.ModeDir)
	return t.files
}

func (t *tree) fail(path string, err error) {
	t.files = append(t.files, &file{name: path, err: err})
}

// visit reads whatever is at path, whose real path is resolved.
func (t *tree) visit(ctx context.Context, path, resolved string, mode fs.FileMode) {
	switch {
	case ctx.Err() != nil || t.seen[resolved]:
	case mode.IsDir():
		t.seen[resolved] = true
		t.visitEntries(ctx, path, resolved)
	case !hasManifestName(path):
	case !mode.IsRegular():
		t.fail(path, errors.New("not a regular file; move it away, or give it as a source of its own"))
	default:
		t.seen[resolved] = true
		t.addFile(path)
	}
}

func (t *tree) visitEntries(ctx context.Context, dir, resolved string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.fail(dir, userfile.Unreadable(err))
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case isHidden(path) && !entry.Type().IsRegular():
		case entry.Type()&fs.ModeSymlink != 0:
			t.visitLink(ctx, path)
		default:
			t.visit(ctx, path, filepath.Join(resolved, entry.Name()), entry.Type())
		}
	}
}

func (t *tree) visitLink(ctx context.Context, path string) {
	var target fs.FileInfo
	resolved, err := userfile.RealPath(path)
	if err == nil {
		target, err = os.Stat(resolved)
	}
	switch {
	case err == nil:
		t.visit(ctx, path, resolved, target.Mode())
	case !slices.Contains([]string{".md", ".txt"}, strings.ToLower(filepath.Ext(path))):
		// Whatever its name, it may have led to a directory of manifests.
		t.fail(path, errors.New("the symbolic link is broken; repair or remove it"))
	}
}

func (t *tree) addFile(path string) {
	data, err := readFile(path, t.limits)
	f := &file{name: path, err: err, tree: t}
	if err == nil {
		text, err := Text(data)
		if err == nil && !isValuesName(path) {
			f.ifSkipped = userfile.CheckOutput(text)
		}
		// Hidden files are mostly other tools' settings, in any state.
		if !isHidden(path) || bytes.Contains(text, []byte("apiVersion")) {
			f.sections, f.err = sectionsOf(data, t.limits)
		}
	}
	t.files = append(t.files, f)
}

func isHidden(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }

func isValuesName(path string) bool { return strings.HasPrefix(filepath.Base(path), "values") }

func hasManifestName(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))) || isKustomizationName(path)
}

func isKustomizationName(path string) bool {
	return slices.Contains([]string{"kustomization.yaml", "kustomization.yml", "Kustomization"}, filepath.Base(path))
}

// shouldSkip reports whether f is something other than a manifest. The error is
// set if skipping it would deploy something other than what the user meant.
func (t *tree) shouldSkip(f *file) (bool, error) {
	var documents []document
	for _, s := range f.sections {
		if len(s.errs) > 0 {
			return false, nil
		}
		documents = append(documents, s.documents...)
	}
	name := filepath.Base(f.name)
	if len(documents) == 1 {
		fields, _ := documents[0].value.(map[string]any)
		version, _ := fields["apiVersion"].(string)
		switch {
		case strings.HasPrefix(version, kustomizeGroup+"/"), version == "" && isKustomizationName(name):
			return true, t.checkKustomization(filepath.Dir(f.name), fields)
		case name == "Chart.yaml" && fields["kind"] == nil:
			return true, ErrHelmChart
		case isValuesName(name) && version == "" && (fields["kind"] == nil || fields["metadata"] == nil):
			return true, nil
		}
	}
	return !slices.ContainsFunc(documents, func(doc document) bool { return mayBeManifest(doc.value) }), f.ifSkipped
}

// mayBeManifest returns true when in doubt, so that a damaged manifest is reported.
func mayBeManifest(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for key := range value {
			for _, known := range []string{"apiVersion", "kind", "metadata", "spec", "items"} {
				if strings.EqualFold(key, known) {
					return true
				}
			}
		}
		return false
	case []any:
		return slices.ContainsFunc(value, func(item any) bool {
			fields, _ := item.(map[string]any)
			return fields["apiVersion"] != nil
		})
	default:
		// Plain text is what Git leaves of a link or a large file that it did not fetch.
		return true
	}
}

// checkKustomization accepts a kustomization only if it does nothing but list
// files that are read anyway.
func (t *tree) checkKustomization(dir string, fields map[string]any) error {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if key != "resources" && fields[key] != nil && !slices.Contains(objectFields, key) {
			return fmt.Errorf("the kustomization sets %q, so %w", key, ErrKustomization)
		}
	}
	resources, _ := fields["resources"].([]any)
	for _, resource := range resources {
		name, _ := resource.(string)
		if resolved, err := userfile.RealPath(filepath.Join(dir, name)); err != nil || !t.seen[resolved] {
			return fmt.Errorf("the kustomization lists %q, which is not read with this directory, so %w", Location(name), ErrKustomization)
		}
	}
	return nil
}
