// Package registry holds what modules and charts share in reaching a registry.
package registry

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// ChartMediaType is the media type of a chart's configuration.
const ChartMediaType = "application/vnd.cncf.helm.config.v1+json"

// ErrPlainHTTP is a request that would not have been encrypted.
var ErrPlainHTTP = errors.New("plain HTTP is refused")

// Keychain answers with creds, which is "user:password" or a bearer token, or
// without any with the stored logins.
func Keychain(creds string, stored authn.Keychain) authn.Keychain {
	if user, password, ok := strings.Cut(creds, ":"); ok {
		return given{&authn.Basic{Username: user, Password: password}}
	} else if creds != "" {
		return given{&authn.Bearer{Token: creds}}
	}
	return stored
}

type given struct{ auth authn.Authenticator }

func (g given) Resolve(authn.Resource) (authn.Authenticator, error) { return g.auth, nil }

// StatusOf returns the HTTP status behind err, or 0 if no registry answered.
func StatusOf(err error) int {
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		return answer.StatusCode
	}
	return 0
}

// Transport allows plain HTTP and unverified certificates only if insecure is set.
func Transport(insecure bool) http.RoundTripper {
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
