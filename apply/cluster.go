package apply

import (
	"context"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"berth.dev/berth/apply/internal/live"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/redact"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// Cluster runs operations against one API server. They share its limit on
// requests. It is safe for concurrent use.
type Cluster struct {
	client *cluster.Client
	store  *inventory.Store
	// seen knows the values of the Secrets that operations have read.
	seen *redact.Redactor
}

// ConnectOptions qualify the access to a cluster.
type ConnectOptions struct {
	// QPS, above zero, is a rate limit in requests a second. Without one the
	// limit follows what the server accepts.
	QPS float64
	// Trace, if set, gets a line for each request.
	Trace func(string)
	// OnSecret, if set, is shown each Secret that an operation reads, before any
	// event, result or error could quote it. It is called concurrently.
	OnSecret func(*unstructured.Unstructured)
}

// Connect prepares the access to a cluster. It sends no request.
func Connect(config *rest.Config, opts ConnectOptions) (*Cluster, error) {
	client, err := cluster.New(config, opts.QPS, opts.Trace)
	if err != nil {
		return nil, err
	}
	c := &Cluster{client: client, store: inventory.NewStore(client.Core()), seen: redact.New()}
	client.OnSecret(func(secret *unstructured.Unstructured) {
		// The records of deploy tools are large, and packed beyond recognition.
		if kind := fieldset.Text(secret, "type"); strings.HasPrefix(kind, "berth.dev/") || strings.HasPrefix(kind, "helm.sh/") {
			return
		}
		if c.seen.AddSecret(secret); opts.OnSecret != nil {
			opts.OnSecret(secret)
		}
	})
	return c, nil
}

// Discover learns what the cluster serves. Operations do so themselves; calling it
// early lets that overlap with loading their input.
func (c *Cluster) Discover(ctx context.Context) error {
	_, err := c.client.Discover(ctx)
	return err
}

// Version returns the server's version without the leading "v".
func (c *Cluster) Version(ctx context.Context) (string, error) {
	version, err := c.client.Version(ctx)
	return strings.TrimPrefix(version, "v"), err
}

// ForSources returns what a chart, or a source that reuses values, needs to know of the cluster.
func (c *Cluster) ForSources() object.Cluster { return live.Cluster{Client: c.client, Store: c.store} }

// Get returns one live object, or nil if it does not exist.
func (c *Cluster) Get(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*unstructured.Unstructured, error) {
	apis, err := c.client.DiscoverKinds(ctx, time.Now(), kind)
	if err != nil {
		return nil, err
	}
	resource, ok := apis.Exact(kind)
	if !ok {
		return nil, apis.NotServed(kind)
	}
	return c.client.Get(ctx, resource, namespace, name)
}

// Namespaces returns the names of the cluster's namespaces.
func (c *Cluster) Namespaces(ctx context.Context) ([]string, error) {
	namespaces, _, err := c.client.List(ctx, cluster.Query{Resource: discovery.Namespaces, MetadataOnly: true})
	return lists.Map(namespaces, (*unstructured.Unstructured).GetName), err
}
