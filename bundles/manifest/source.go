package manifest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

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

const (
	downloadTimeout = 2 * time.Minute
	maxRedirects    = 10
)

// IsURL reports whether source is an http or https URL.
func IsURL(source string) bool {
	scheme, _, ok := strings.Cut(source, "://")
	return ok && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}

func publicURL(source string) string {
	u, err := url.Parse(source)
	if err != nil {
		// Any part of a malformed URL may be the password.
		scheme, _, _ := strings.Cut(source, "://")
		return scheme + "://..."
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

func download(ctx context.Context, source string, limits *budget) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return nil, errors.New("the URL is malformed; percent-encode any special characters in it")
	}
	client := http.Client{Timeout: downloadTimeout, CheckRedirect: checkRedirect}
	response, err := client.Do(request)
	if err != nil {
		// The wrapper quotes the URL with its user and query.
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		return nil, fmt.Errorf("cannot download: %w; check the URL and the network", err)
	}
	defer func() { _ = response.Body.Close() }()
	if code := response.StatusCode; code != http.StatusOK {
		return nil, fmt.Errorf("the server answered %d %s; check the URL and its credentials", code, http.StatusText(code))
	}
	data, err := readAll(response.Body, response.ContentLength, limits)
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte{'<'}) {
		return nil, errors.New("the server sent a web page, not a manifest; use the URL of the raw file")
	}
	return data, err
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return errors.New("too many redirects")
	}
	if via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("the server redirects from https to plain http")
	}
	// The client would pass the previous URL on, with any token in its query.
	next.Header.Del("Referer")
	return nil
}
