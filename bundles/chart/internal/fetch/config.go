package fetch

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"

	"helm.sh/helm/v4/pkg/helmpath"
	"sigs.k8s.io/yaml"
)

// repository is an entry of Helm's repositories file.
type repository struct {
	Name               string `json:"name"`
	URL                string `json:"url"`
	Username           string `json:"username"`
	Password           string `json:"password"`
	CertFile           string `json:"certFile"`
	KeyFile            string `json:"keyFile"`
	CAFile             string `json:"caFile"`
	Insecure           bool   `json:"insecure_skip_tls_verify"`
	PassCredentialsAll bool   `json:"pass_credentials_all"`

	base *url.URL
}

// ErrUnknownRepository marks a name that Helm's repositories file lacks.
var ErrUnknownRepository = errors.New("no such repository")

// findRepository returns the settings for a URL, or for "@" and a name.
func findRepository(wanted string) (repository, error) {
	path := cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml"))
	name, byName := strings.CutPrefix(wanted, "@")
	var file struct {
		Repositories []repository `json:"repositories"`
	}
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && byName {
		return repository{}, err
	}
	if yaml.Unmarshal(data, &file) != nil {
		// The parser's message could quote a password.
		return repository{}, fmt.Errorf("%s is not a Helm repositories file; repair it, or set HELM_REPOSITORY_CONFIG to another", path)
	}
	for _, entry := range file.Repositories {
		if byName && entry.Name == name || strings.TrimSuffix(entry.URL, "/") == strings.TrimSuffix(wanted, "/") {
			return entry, nil
		}
	}
	if byName {
		return repository{}, fmt.Errorf("%w as %q in %s; give its URL with --repo, or add it with helm repo add", ErrUnknownRepository, name, path)
	}
	return repository{URL: wanted}, nil
}

func (r repository) transport() (*http.Transport, error) {
	config := &tls.Config{InsecureSkipVerify: r.Insecure}
	if r.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(r.CertFile, r.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("reading the repository's client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if r.CAFile != "" {
		authorities, err := os.ReadFile(r.CAFile)
		if err != nil {
			return nil, fmt.Errorf("reading the repository's certificate authority: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(authorities)
	}
	return &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true}, nil
}
