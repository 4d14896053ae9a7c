package oci

import (
	"crypto/tls"
	"net"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote"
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
