package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"berth.dev/berth/apply"
	"berth.dev/berth/apply/fleet"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/nearest"
)

// kubeFlags choose the cluster and the identity, as kubectl's do.
type kubeFlags struct {
	path      string
	overrides clientcmd.ConfigOverrides
	qps       float64
}

func (k *kubeFlags) bind(root *cobra.Command, a *app) {
	flags := root.PersistentFlags()
	flags.StringVar(&k.path, "kubeconfig", "", "kubeconfig `FILE` (default: $KUBECONFIG, ~/.kube/config, or the pod's credentials)")
	flags.Float64Var(&k.qps, "qps", 0, "rate limit in requests a second (default: as many as the server accepts)")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.Timeout.LongName, names.AuthOverrideFlags.Username.LongName, names.AuthOverrideFlags.Password.LongName = "", "", ""
	names.ContextOverrideFlags.Namespace.Description = "namespace of the instance (default: the context's)"
	clientcmd.BindOverrideFlags(&k.overrides, flags, names)
	// kubectl's rarer flags work, but would bury berth's own in every help text.
	for _, name := range []string{
		"as-uid", "as-group", "certificate-authority", "client-certificate", "client-key", "cluster", "disable-compression",
		"insecure-skip-tls-verify", "proxy-url", "server", "tls-server-name", "token", "user",
	} {
		flags.Lookup(name).Hidden = true
	}
	complete(root, "namespace", a.completeNamespaces)
	complete(root, "context", a.completeContexts)
}

func (k *kubeFlags) config(context string) clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(k.loading(context))
}

func (k *kubeFlags) loading(context string) (*clientcmd.ClientConfigLoadingRules, *clientcmd.ConfigOverrides) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.path
	overrides := k.overrides
	overrides.CurrentContext = cmp.Or(context, overrides.CurrentContext)
	return rules, &overrides
}

// offlineNamespace is the namespace for a command that needs no cluster.
func (k *kubeFlags) offlineNamespace() string {
	namespace, _, _ := k.config("").Namespace()
	return cmp.Or(k.overrides.Context.Namespace, namespace, "default")
}

// connect uses a named context, or the one that the flags choose if the name is empty.
func (a *app) connect(context string) (conn fleet.Connection, _ error) {
	loader := a.kube.config(context)
	config, server, err := a.clientConfig(loader, context)
	if err != nil {
		return conn, err
	}
	conn.WrapError = server.explain
	if conn.Namespace, _, err = loader.Namespace(); err != nil {
		return conn, err
	}
	opts := apply.ConnectOptions{QPS: a.kube.qps, OnSecret: a.redactor.AddSecret}
	if a.output.Debug {
		opts.Trace = a.printer.Debug
	}
	if conn.Cluster, err = apply.Connect(config, opts); err != nil {
		return conn, fmt.Errorf("cannot use %s: %w; correct the kubeconfig", server, err)
	}
	return conn, nil
}

// clientConfig returns how to reach the cluster that connect would use.
func (a *app) clientConfig(loader clientcmd.ClientConfig, context string) (*rest.Config, server, error) {
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, "", fmt.Errorf("%w; correct the kubeconfig", err)
	}
	context = cmp.Or(context, a.kube.overrides.CurrentContext, raw.CurrentContext)
	if context != "" && len(raw.Contexts) > 0 && raw.Contexts[context] == nil {
		return nil, "", fmt.Errorf(`the kubeconfig has no context %q%s ("kubectl config get-contexts" lists them)`,
			context, nearest.Hint(context, slices.Sorted(maps.Keys(raw.Contexts))))
	}
	config, err := a.kube.restConfig(raw, context, rest.InClusterConfig)
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errors.New("no cluster is configured; set KUBECONFIG or pass --kubeconfig")
	}
	if err != nil {
		return nil, "", fmt.Errorf(`%w; "kubectl config get-contexts" shows what is configured`, err)
	}
	a.redactor.Add(config.BearerToken, config.Password)
	config.UserAgent = "berth/" + buildVersion().Version
	return config, describeServer(config.Host, context), nil
}

// restConfig lays the flags over the kubeconfig or, if that names no cluster, over
// the pod's credentials. There client-go would drop most of them, --as included.
func (k *kubeFlags) restConfig(raw clientcmdapi.Config, context string, inCluster func() (*rest.Config, error)) (*rest.Config, error) {
	rules, overrides := k.loading(context)
	config, err := clientcmd.NewNonInteractiveClientConfig(raw, overrides.CurrentContext, overrides, rules).ClientConfig()
	if clientcmd.IsEmptyConfig(err) || err != nil && len(raw.Clusters) == 0 && overrides.ClusterInfo.Server == "" {
		pod, podErr := inCluster()
		if podErr != nil {
			return nil, err
		}
		config, err = clientcmd.NewDefaultClientConfig(clientcmdapi.Config{
			Clusters:       map[string]*clientcmdapi.Cluster{"pod": {Server: pod.Host, CertificateAuthority: pod.CAFile}},
			AuthInfos:      map[string]*clientcmdapi.AuthInfo{"pod": {TokenFile: pod.BearerTokenFile}},
			Contexts:       map[string]*clientcmdapi.Context{"pod": {Cluster: "pod", AuthInfo: "pod"}},
			CurrentContext: "pod",
		}, overrides).ClientConfig()
	}
	if err == nil && overrides.AuthInfo.Token != "" {
		// A token file would win over --token.
		config.BearerTokenFile = ""
	}
	return config, err
}

// server describes a cluster in errors.
type server string

func describeServer(host, context string) server {
	if address, err := url.Parse(host); err == nil && address.User != nil {
		host = address.Redacted()
	}
	if context != "" {
		host += fmt.Sprintf(" (context %q)", context)
	}
	return server(host)
}

// unreachableError is a cluster that does not respond, or rejects the credentials.
type unreachableError struct{ error }

func (e *unreachableError) Unwrap() error { return e.error }

// explain names the server and the context in an error that is about them.
func (s server) explain(err error) error {
	switch {
	case errors.As(err, new(*unreachableError)):
		return err
	case cluster.IsPluginFailure(err):
		return &unreachableError{fmt.Errorf("cannot log in to %s: %w; check the credential plugin that the kubeconfig names", s, err)}
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return &unreachableError{fmt.Errorf("cannot trust %s: %w; check the context's server and certificate authority", s, err)}
	case errors.As(err, new(*apierr.UnreachableError)):
		return &unreachableError{fmt.Errorf("cannot reach %s: %w; check the context and the network", s, err)}
	case apierrors.IsUnauthorized(err):
		return &unreachableError{fmt.Errorf("%s refuses the credentials: %w; log in again", s, err)}
	}
	return err
}
