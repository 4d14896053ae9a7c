// Package scaffold writes a small working module to start from.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

//go:embed module
var template embed.FS

// placeholder stands for the module's name in the template.
const placeholder = "module-name"

// Write creates the module parent/name and returns that path. It overwrites
// nothing: the directory must be new or empty.
func Write(parent, name string) (string, error) {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return "", fmt.Errorf("the name %q must be at most 63 lower-case letters, digits and inner hyphens", name)
	}
	dir := filepath.Join(parent, name)
	present, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if len(present) > 0 {
		return "", fmt.Errorf("%s is not empty; choose another name or path", dir)
	}
	return dir, fs.WalkDir(template, "module", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := filepath.Join(dir, strings.TrimPrefix(path, "module"))
		if entry.IsDir() {
			return os.MkdirAll(target, 0o755)
		}
		text, err := template.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(target, bytes.ReplaceAll(text, []byte(placeholder), []byte(name)), 0o644)
	})
}
