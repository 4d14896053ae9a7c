// Package userfile reads the files that a user writes beside manifests: values,
// bundles, runtimes and health rules.
package userfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"berth.dev/berth/object"
)

const (
	// Stdin is the path that stands for standard input.
	Stdin = "-"

	maxSize = 16 << 20
)

// File is a file's bytes, and its name in messages.
type File struct {
	Name string
	Data []byte
}

// Read reads path, but never more than the limit. Its errors are [*object.InputError].
func Read(path string, stdin io.Reader) (File, error) {
	file := File{Name: path}
	if path == Stdin {
		file.Name = "stdin"
	}
	var err error
	if file.Data, err = readBounded(path, stdin); err != nil {
		return file, &object.InputError{Origin: object.Origin{File: file.Name}, Err: err}
	}
	return file, CheckSize(file.Name, file.Data)
}

func readBounded(path string, reader io.Reader) ([]byte, error) {
	if path != Stdin {
		opened, err := os.Open(path)
		if err != nil {
			return nil, Unreadable(err)
		}
		defer func() { _ = opened.Close() }()
		reader = opened
	}
	if reader == nil {
		return nil, errors.New("standard input cannot be used here; name a file")
	}
	data, err := io.ReadAll(io.LimitReader(reader, maxSize+1))
	if err != nil {
		return nil, Unreadable(err)
	}
	return data, nil
}

// CheckSize refuses data that is over the limit.
func CheckSize(name string, data []byte) error {
	if len(data) > maxSize {
		return &object.InputError{Origin: object.Origin{File: name}, Err: fmt.Errorf("larger than the limit of %d MiB; split it", maxSize>>20)}
	}
	return nil
}

// Unreadable words an error of the file system, whose path the origin gives.
func Unreadable(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("%w; check the path and its permissions", err)
}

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
