// Package blobs is the cache on disk that modules and charts share. Nothing in it
// is trusted: a blob is hashed at every use.
//
// It needs no lock. A path has only one right content and files arrive by
// rename, so processes that fill or repair it at once cannot undo each other.
package blobs

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Cache is empty, and has no Root, if it cannot be opened. A write that fails
// only costs a later run a download.
type Cache struct{ Root *os.Root }

// Open opens dir, by default berth's directory in [os.UserCacheDir].
func Open(dir string) Cache {
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return Cache{}
		}
		dir = filepath.Join(base, "berth")
	}
	dir, err := filepath.Abs(dir)
	if err != nil || os.MkdirAll(dir, 0o700) != nil {
		return Cache{}
	}
	root, _ := os.OpenRoot(dir)
	return Cache{Root: root}
}

// Close releases the directory.
func (c Cache) Close() {
	if c.Root != nil {
		_ = c.Root.Close()
	}
}

// Digest returns the digest of data.
func Digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func nameOf(digest string) string { return path.Join("blobs", strings.TrimPrefix(digest, "sha256:")) }

// Read returns a blob, unless it is missing or damaged.
func (c Cache) Read(digest string) ([]byte, bool) {
	data, err := c.ReadFile(nameOf(digest))
	return data, err == nil && Digest(data) == digest
}

// Write stores a blob.
func (c Cache) Write(data []byte) { _ = c.Publish(nameOf(Digest(data)), data) }

// ReadFile returns what [Cache.Publish] has put in place.
func (c Cache) ReadFile(name string) ([]byte, error) {
	if c.Root == nil {
		return nil, fs.ErrNotExist
	}
	return c.Root.ReadFile(name)
}

// Publish puts a file in place whole. It does not sync: a file that a crash
// damaged fails its digest check at the next use.
func (c Cache) Publish(name string, data []byte) error {
	if c.Root == nil {
		return fs.ErrNotExist
	}
	temporary := TemporaryName()
	err := c.Root.MkdirAll(path.Dir(name), 0o700)
	if err == nil {
		err = c.Root.WriteFile(temporary, data, 0o600)
	}
	if err == nil {
		err = c.Root.Rename(temporary, name)
	}
	if err != nil {
		_ = c.Root.Remove(temporary)
	}
	return err
}

// TemporaryName returns a name that no other process uses.
func TemporaryName() string { return "tmp-" + rand.Text() }
