package userfile

import (
	"os"
	"path/filepath"
)

// RealPath returns the absolute path that path leads to, through any links.
func RealPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// ShortPath returns path for a message: relative, if it is under the working
// directory.
func ShortPath(path string) string {
	if !filepath.IsAbs(path) {
		return path
	}
	dir, _ := os.Getwd() // without it, the path stays absolute
	if relative, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}
