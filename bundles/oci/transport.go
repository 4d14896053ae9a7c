package oci

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

func newTransport(insecure bool) http.RoundTripper {
	base, ok := remote.DefaultTransport.(*http.Transport)
	if !insecure || !ok {
		return encryptedOnly{next: remote.DefaultTransport}
	}
	unverified := base.Clone()
	unverified.TLSClientConfig = &tls.Config{InsecureSkipVerify: true}
	return unverified
}

// encryptedOnly refuses plain HTTP beyond this machine. Left alone,
// go-containerregistry falls back to it, credentials and all, for every private
// address.
type encryptedOnly struct{ next http.RoundTripper }

func (t encryptedOnly) RoundTrip(req *http.Request) (*http.Response, error) {
	host := req.URL.Hostname()
	local := host == "localhost" || strings.HasSuffix(host, ".localhost") || net.ParseIP(host).IsLoopback()
	if req.URL.Scheme == "https" || local {
		return t.next.RoundTrip(req)
	}
	if req.Body != nil {
		_ = req.Body.Close()
	}
	return nil, ErrPlainHTTP
}

// Errors that a caller may want to add advice to.
var (
	ErrNotAModule       = errors.New("not a module")
	ErrPublished        = errors.New("already published with other content")
	ErrSymlink          = errors.New("a symbolic link")
	ErrCredentialsInURL = errors.New("a module's URL cannot hold credentials")
	ErrPlainHTTP        = errors.New("plain HTTP is refused")
)

// RegistryError is a failure to pull from, push to or list a repository.
type RegistryError struct {
	// Registry is the host, and URL is oci://HOST/REPOSITORY.
	Registry, URL string
	// StatusCode is the registry's HTTP status, or 0 if it gave no error status.
	StatusCode int
	Err        error
}

func (e *RegistryError) Error() string { return e.Err.Error() }

func (e *RegistryError) Unwrap() error { return e.Err }

func registryError(err error, repo name.Repository) error {
	return &RegistryError{Registry: repo.RegistryStr(), URL: Scheme + repo.String(), StatusCode: statusOf(err), Err: err}
}

// statusOf returns the HTTP status behind err, or 0 if no registry answered.
func statusOf(err error) int {
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		return answer.StatusCode
	}
	return 0
}
