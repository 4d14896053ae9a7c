package manifest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"berth.dev/berth/internal/userfile"
)

// Location returns source as it may be shown and stored: a URL loses its user,
// password and query, any of which may be a credential.
func Location(source string) string {
	switch {
	case source == userfile.Stdin:
		return "stdin"
	case IsURL(source):
		return publicURL(source)
	default:
		return source
	}
}

// read returns the files of source; it gives up on them when ctx ends, since
// reading a pipe cannot be interrupted.
func read(ctx context.Context, source string, stdin io.Reader, limits *budget) []*file {
	done := make(chan []*file, 1)
	go func() { done <- readSource(ctx, source, stdin, limits) }()
	select {
	case files := <-done:
		return files
	case <-ctx.Done():
		return nil
	}
}

func readSource(ctx context.Context, source string, stdin io.Reader, limits *budget) []*file {
	var data []byte
	var err error
	switch {
	case source == userfile.Stdin:
		data, err = readAll(stdin, 0, limits)
	case IsURL(source):
		data, err = download(ctx, source, limits)
	case isDirectory(source):
		return readTree(ctx, source, limits)
	default:
		data, err = readFile(source, limits)
	}
	f := &file{name: Location(source), err: err}
	if err == nil {
		f.sections, f.err = sectionsOf(data, limits)
	}
	return []*file{f}
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func readFile(path string, limits *budget) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, userfile.Unreadable(err)
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return nil, userfile.Unreadable(err)
	}
	return readAll(f, info.Size(), limits)
}

// readAll reads r to its end, or to the limit. size is a guess at its length.
func readAll(r io.Reader, size int64, limits *budget) ([]byte, error) {
	if size > maxBytes {
		return nil, limits.spendBytes(maxBytes + 1)
	}
	buffer := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
	if _, err := buffer.ReadFrom(meteredReader{r, limits}); err != nil {
		return nil, err
	}
	return buffer.Bytes(), nil
}

type meteredReader struct {
	io.Reader
	limits *budget
}

func (r meteredReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if over := r.limits.spendBytes(n); over != nil {
		return n, over
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("reading stopped before the end: %w; try again", err)
	}
	return n, err
}
