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
	"k8s.io/client-go/tools/clientcmd"

	"berth.dev/berth/apply"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/nearest"
)

// kubeFlags choose the cluster and the identity, as kubectl's do.
type kubeFlags struct {
	path      string
	overrides clientcmd.ConfigOverrides
	qps       float64
	// target describes the cluster last connected to, for errors.
	target string
}

func (k *kubeFlags) bind(root *cobra.Command, a *app) {
	flags := root.PersistentFlags()
	flags.StringVar(&k.path, "kubeconfig", "", "kubeconfig `FILE` (default: $KUBECONFIG, ~/.kube/config, or the pod's credentials)")
	flags.Float64Var(&k.qps, "qps", 0, "most requests a second (default: as many as the server accepts)")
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
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.path
	overrides := k.overrides
	overrides.CurrentContext = cmp.Or(context, overrides.CurrentContext)
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &overrides)
}

// offlineNamespace is the namespace for a command that needs no cluster.
func (k *kubeFlags) offlineNamespace() string {
	namespace, _, _ := k.config("").Namespace()
	return cmp.Or(k.overrides.Context.Namespace, namespace, "default")
}

// connect returns the cluster and the namespace that the flags choose.
func (a *app) connect() (*apply.Cluster, string, error) { return a.connectTo("") }

// connectTo is connect for a named context of the kubeconfig.
func (a *app) connectTo(context string) (*apply.Cluster, string, error) {
	loader := a.kube.config(context)
	raw, _ := loader.RawConfig() // ClientConfig meets the same error.
	context = cmp.Or(context, a.kube.overrides.CurrentContext, raw.CurrentContext)
	if context != "" && len(raw.Contexts) > 0 && raw.Contexts[context] == nil {
		return nil, "", fmt.Errorf(`the kubeconfig has no context %q%s ("kubectl config get-contexts" lists them)`,
			context, nearest.Hint(context, slices.Sorted(maps.Keys(raw.Contexts))))
	}
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errors.New("no cluster is configured; set KUBECONFIG or pass --kubeconfig")
	}
	if err != nil {
		return nil, "", fmt.Errorf(`%w; "kubectl config get-contexts" shows what is configured`, err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, "", err
	}
	a.kube.target = config.Host
	if address, err := url.Parse(config.Host); err == nil && address.User != nil {
		a.kube.target = address.Redacted()
	}
	if context != "" {
		a.kube.target += fmt.Sprintf(" (context %q)", context)
	}
	a.redactor.Add(config.BearerToken, config.Password)
	config.UserAgent = "berth/" + buildVersion().Version
	opts := apply.ConnectOptions{QPS: a.kube.qps, OnSecret: a.redactor.AddSecret}
	if a.output.Debug {
		opts.Trace = a.printer.Debug
	}
	target, err := apply.Connect(config, opts)
	if err != nil {
		return nil, "", fmt.Errorf("cannot use %s: %w; correct the kubeconfig", a.kube.target, err)
	}
	return target, namespace, nil
}

// unreachableError is a cluster that does not answer, or does not know the user.
type unreachableError struct{ error }

func (e *unreachableError) Unwrap() error { return e.error }

// explain names the server and the context in an error that is about them.
func (k *kubeFlags) explain(err error) error {
	switch {
	case errors.As(err, new(*unreachableError)):
		return err
	case cluster.IsPluginFailure(err):
		return &unreachableError{fmt.Errorf("cannot log in to %s: %w; see to the credential plugin that the kubeconfig names", k.target, err)}
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return &unreachableError{fmt.Errorf("cannot trust %s: %w; check the context's server and certificate authority", k.target, err)}
	case errors.As(err, new(*cluster.UnreachableError)):
		return &unreachableError{fmt.Errorf("cannot reach %s: %w; check the context and the network", k.target, err)}
	case apierrors.IsUnauthorized(err):
		return &unreachableError{fmt.Errorf("%s refuses the credentials: %w; log in again", k.target, err)}
	}
	return err
}
