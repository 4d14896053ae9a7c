package manifest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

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
