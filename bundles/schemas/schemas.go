// Package schemas turns the OpenAPI schemas of Kubernetes kinds into CUE packages,
// with the import paths and definition names that timoni's modules use.
package schemas

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"berth.dev/berth/bundles/oci"
	"berth.dev/berth/object"
)

const fileName = "types_gen.cue"

// A Package is one generated CUE file.
type Package struct {
	ImportPath string
	Text       []byte
}

// CheckModule refuses a directory that is not a CUE module.
func CheckModule(dir string) error {
	if info, err := os.Stat(filepath.Join(dir, "cue.mod")); err != nil || !info.IsDir() {
		return &object.InputError{Origin: object.Origin{File: dir}, Err: fmt.Errorf("%w: cue.mod is missing", oci.ErrNotAModule)}
	}
	return nil
}

// Write puts packages under cue.mod/gen of the module in dir. In their
// directories it replaces what any tool has generated, which is named *_gen.cue.
// Other files and other packages stay.
func Write(dir string, packages []Package) error {
	if err := CheckModule(dir); err != nil {
		return err
	}
	for _, pkg := range packages {
		local, err := filepath.Localize(pkg.ImportPath)
		if err == nil {
			err = replaceGenerated(filepath.Join(dir, "cue.mod", "gen", local), pkg.Text)
		}
		if err != nil {
			return fmt.Errorf("writing the package %q: %w", pkg.ImportPath, err)
		}
	}
	return nil
}

func replaceGenerated(dir string, text []byte) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, fileName), text, 0o644); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if generated, _ := filepath.Match("*_gen.cue", entry.Name()); generated && entry.Name() != fileName {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
