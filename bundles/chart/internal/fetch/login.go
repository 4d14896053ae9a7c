package fetch

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"helm.sh/helm/v4/pkg/helmpath"
)

// keychain holds the credentials that were given, if any. Without them it finds
// the login that Helm has for a registry, or else Docker's.
type keychain string

func (k keychain) Resolve(target authn.Resource) (authn.Authenticator, error) {
	if user, password, ok := strings.Cut(string(k), ":"); ok {
		return &authn.Basic{Username: user, Password: password}, nil
	} else if k != "" {
		return &authn.Bearer{Token: string(k)}, nil
	}
	path := cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath("registry/config.json"))
	data, err := os.ReadFile(path)
	if err != nil {
		return authn.DefaultKeychain.Resolve(target)
	}
	logins, err := config.LoadFromReader(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s is not a file of registry logins; repair it, or set HELM_REGISTRY_CONFIG to another", path)
	}
	key := target.RegistryStr()
	if key == name.DefaultRegistry || key == "registry-1.docker.io" {
		key = authn.DefaultAuthKey
	}
	login, err := logins.GetAuthConfig(key)
	if err != nil {
		return nil, fmt.Errorf("reading the login as %s says: %w", path, err)
	}
	found := authn.AuthConfig{Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken, RegistryToken: login.RegistryToken}
	if found == (authn.AuthConfig{}) {
		return authn.DefaultKeychain.Resolve(target)
	}
	return authn.FromConfig(found), nil
}

func registryTransport(insecure bool) http.RoundTripper {
	if insecure {
		return &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	}
	return encryptedOnly{}
}

// encryptedOnly refuses plain HTTP beyond this machine, which
// go-containerregistry falls back to for every private address.
type encryptedOnly struct{}

func (encryptedOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	host := request.URL.Hostname()
	if request.URL.Scheme != "https" && host != "localhost" && !strings.HasSuffix(host, ".localhost") && !net.ParseIP(host).IsLoopback() {
		return nil, errors.New("plain HTTP needs --registry-insecure")
	}
	return remote.DefaultTransport.RoundTrip(request)
}
