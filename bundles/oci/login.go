package oci

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/cli/cli/config/credentials"
	"github.com/docker/cli/cli/config/types"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	registries "berth.dev/berth/bundles/internal/registry"
)

// Login checks credentials with the registry at host, and then stores them
// where Docker does: with its credential helper, or else in its configuration.
func (c *Client) Login(ctx context.Context, host, user, password string) error {
	registry, err := c.registry(host)
	if err != nil {
		return err
	}
	if err := c.checkLogin(ctx, registry, &authn.Basic{Username: user, Password: password}); err != nil {
		if status := registries.StatusOf(err); status == http.StatusUnauthorized || status == http.StatusForbidden {
			return fmt.Errorf("%s refused the login; check the user name and password", registry)
		}
		return fmt.Errorf("logging in to %s: %w", registry, err)
	}
	docker, key, err := dockerConfig(registry)
	if err != nil {
		return err
	}
	if err := docker.GetCredentialsStore(key).Store(types.AuthConfig{ServerAddress: key, Username: user, Password: password}); err != nil {
		return fmt.Errorf("storing the login as configured in %s: %w", docker.Filename, err)
	}
	return nil
}

// Logout forgets the stored credentials for host, if there are any.
func (c *Client) Logout(host string) error {
	registry, err := c.registry(host)
	if err != nil {
		return err
	}
	docker, key, err := dockerConfig(registry)
	if err != nil {
		return err
	}
	store := docker.GetCredentialsStore(key)
	// A helper fails when asked to erase what it does not have.
	if stored, err := store.Get(key); err == nil && stored == (types.AuthConfig{ServerAddress: stored.ServerAddress}) {
		return nil
	}
	// Docker also finds credentials under the registry's URL.
	maps.DeleteFunc(docker.AuthConfigs, func(address string, _ types.AuthConfig) bool {
		return credentials.ConvertToHostname(address) == key
	})
	if err := errors.Join(store.Erase(key), docker.Save()); err != nil {
		return fmt.Errorf("erasing the login as configured in %s: %w", docker.Filename, err)
	}
	return nil
}

func (c *Client) registry(host string) (name.Registry, error) {
	for _, scheme := range []string{Scheme, "https://"} {
		host = strings.TrimPrefix(host, scheme)
	}
	registry, err := name.NewRegistry(strings.TrimSuffix(host, "/"), append(c.nameOptions(), name.StrictValidation)...)
	if err != nil {
		// The library's message would repeat a password in the address.
		return name.Registry{}, errors.New("give the registry as HOST or HOST:PORT, with no path or credentials")
	}
	return registry, nil
}

func (c *Client) checkLogin(ctx context.Context, registry name.Registry, auth authn.Authenticator) error {
	authorized, err := transport.NewWithContext(ctx, registry, auth, transport.NewUserAgent(c.transport, userAgent), nil)
	if err != nil {
		return err
	}
	// The transport puts in the scheme that the registry answered on.
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+registry.RegistryStr()+"/v2/", nil)
	if err != nil {
		return err
	}
	response, err := authorized.RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	return transport.CheckError(response, http.StatusOK)
}

// dockerConfig loads Docker's configuration, and returns the registry's key in it.
func dockerConfig(registry name.Registry) (*configfile.ConfigFile, string, error) {
	docker, err := config.Load(os.Getenv("DOCKER_CONFIG"))
	if err != nil {
		return nil, "", fmt.Errorf("%w; repair the file, or set DOCKER_CONFIG to another directory", err)
	}
	if registry.Name() == name.DefaultRegistry {
		return docker, authn.DefaultAuthKey, nil
	}
	return docker, registry.Name(), nil
}
