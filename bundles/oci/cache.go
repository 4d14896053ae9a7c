package oci

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"berth.dev/berth/bundles/internal/blobs"
)

// cache adds unpacked modules, under modules/ by digest, to the blobs. A module is
// compared with its layers at every use.
type cache struct{ blobs.Cache }

func digestOf(data []byte) v1.Hash {
	digest, _, _ := v1.SHA256(bytes.NewReader(data)) // Reading from memory cannot fail.
	return digest
}

// unpack makes a module's directory hold exactly files, and returns its path,
// or "" if that cannot be done.
func (c cache) unpack(digest v1.Hash, files tree) string {
	if c.Root == nil {
		return ""
	}
	dir := path.Join("modules", digest.Hex)
	top := filepath.Join(c.Root.Name(), dir)
	if _, err := c.Root.Lstat(dir); errors.Is(err, fs.ErrNotExist) && c.publishDirectory(dir, files) == nil {
		return top
	}
	missing, err := c.removeExtraFiles(dir, files)
	if err != nil {
		return ""
	}
	for name, file := range missing {
		if err := c.Publish(path.Join(dir, name), file.data); err != nil {
			return ""
		}
	}
	return top
}

// publishDirectory puts a new directory in place whole. It fails if another process
// has published it first.
func (c cache) publishDirectory(dir string, files tree) error {
	temporary := path.Join(path.Dir(dir), blobs.TemporaryName())
	defer func() { _ = c.Root.RemoveAll(temporary) }()
	if err := c.Root.MkdirAll(temporary, 0o700); err != nil {
		return err
	}
	if err := files.writeTo(filepath.Join(c.Root.Name(), temporary)); err != nil {
		return err
	}
	return c.Root.Rename(temporary, dir)
}

// removeExtraFiles removes from dir what does not belong there, and returns the files that
// are absent or altered.
func (c cache) removeExtraFiles(dir string, files tree) (tree, error) {
	missing, directories := maps.Clone(files), files.directories()
	top := filepath.Join(c.Root.Name(), dir)
	err := filepath.WalkDir(top, func(at string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		name, err := filepath.Rel(top, at)
		if err != nil {
			return err
		}
		name = filepath.ToSlash(name)
		if want, ok := files[name]; ok && entry.Type().IsRegular() {
			if data, err := os.ReadFile(at); err == nil && bytes.Equal(data, want.data) {
				delete(missing, name)
			}
			return nil
		}
		if entry.IsDir() && directories[name] {
			return nil
		}
		if err := c.Root.RemoveAll(path.Join(dir, name)); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
	return missing, err
}
