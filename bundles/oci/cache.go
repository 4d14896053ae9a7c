package oci

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// cache keeps manifests and layers under blobs/ and unpacked modules under
// modules/, each by digest. Nothing in it is trusted: a blob is hashed and a
// module compared with its layers at every use.
//
// It needs no lock. A path has only one right content and files arrive by
// rename, so processes that fill or repair it at once cannot undo each other.
//
// A cache that cannot be opened has no root, and is empty. A write that fails
// only costs a later run a download.
type cache struct{ root *os.Root }

func openCache(dir string) cache {
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return cache{}
		}
		dir = filepath.Join(base, "berth")
	}
	dir, err := filepath.Abs(dir)
	if err != nil || os.MkdirAll(dir, 0o700) != nil {
		return cache{}
	}
	root, _ := os.OpenRoot(dir)
	return cache{root: root}
}

func (c cache) close() {
	if c.root != nil {
		_ = c.root.Close()
	}
}

func digestOf(data []byte) v1.Hash {
	digest, _, _ := v1.SHA256(bytes.NewReader(data)) // Reading from memory cannot fail.
	return digest
}

// read returns a blob, unless it is missing or damaged.
func (c cache) read(digest v1.Hash) ([]byte, bool) {
	if c.root == nil {
		return nil, false
	}
	data, err := c.root.ReadFile(path.Join("blobs", digest.Hex))
	return data, err == nil && digestOf(data) == digest
}

func (c cache) write(digest v1.Hash, data []byte) {
	if c.root != nil {
		_ = c.publish(path.Join("blobs", digest.Hex), data)
	}
}

// publish puts a file in place whole. It does not sync: a file that a crash
// damaged fails its digest check at the next use.
func (c cache) publish(name string, data []byte) error {
	temporary := temporaryName()
	err := c.root.MkdirAll(path.Dir(name), 0o700)
	if err == nil {
		err = c.root.WriteFile(temporary, data, 0o600)
	}
	if err == nil {
		err = c.root.Rename(temporary, name)
	}
	if err != nil {
		_ = c.root.Remove(temporary)
	}
	return err
}

// unpack makes a module's directory hold exactly files, and returns its path,
// or "" if that cannot be done.
func (c cache) unpack(digest v1.Hash, files tree) string {
	if c.root == nil {
		return ""
	}
	dir := path.Join("modules", digest.Hex)
	top := filepath.Join(c.root.Name(), dir)
	if _, err := c.root.Lstat(dir); errors.Is(err, fs.ErrNotExist) && c.publishDirectory(dir, files) == nil {
		return top
	}
	missing, err := c.removeExtraFiles(dir, files)
	if err != nil {
		return ""
	}
	for name, file := range missing {
		if err := c.publish(path.Join(dir, name), file.data); err != nil {
			return ""
		}
	}
	return top
}

// publishDirectory puts a new directory in place whole. It fails if another process
// has published it first.
func (c cache) publishDirectory(dir string, files tree) error {
	temporary := path.Join(path.Dir(dir), temporaryName())
	defer func() { _ = c.root.RemoveAll(temporary) }()
	if err := c.root.MkdirAll(temporary, 0o700); err != nil {
		return err
	}
	if err := files.writeTo(filepath.Join(c.root.Name(), temporary)); err != nil {
		return err
	}
	return c.root.Rename(temporary, dir)
}

func temporaryName() string { return "tmp-" + rand.Text() }

// removeExtraFiles removes from dir what does not belong there, and returns the files that
// are absent or altered.
func (c cache) removeExtraFiles(dir string, files tree) (tree, error) {
	missing, directories := maps.Clone(files), files.directories()
	top := filepath.Join(c.root.Name(), dir)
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
		if err := c.root.RemoveAll(path.Join(dir, name)); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
	return missing, err
}
