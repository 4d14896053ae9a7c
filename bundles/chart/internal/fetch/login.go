package fetch

import (
	"bytes"
	"cmp"
	"fmt"
	"os"

	"github.com/docker/cli/cli/config"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"helm.sh/helm/v4/pkg/helmpath"
)

// helmLogins finds the login that Helm has for a registry, or else Docker's.
type helmLogins struct{}

func (helmLogins) Resolve(target authn.Resource) (authn.Authenticator, error) {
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
