package apply

import (
	"context"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/redact"
	"berth.dev/berth/inventory"
)

// Cluster runs jobs against one API server. They share its discovery and its
// limit on requests. It is safe for concurrent use.
type Cluster struct {
	client *cluster.Client
	store  *inventory.Store
	// seen knows the values of the Secrets that jobs have read.
	seen *redact.Redactor
}

// ConnectOptions qualify the access to a cluster.
type ConnectOptions struct {
	// QPS, above zero, is a ceiling on requests a second. Without one the
	// limit follows what the server accepts.
	QPS float64
	// Trace, if set, gets a line for each request.
	Trace func(string)
	// OnSecret, if set, is shown each Secret that a job reads, before any event,
	// result or error could quote it. It is called concurrently.
	OnSecret func(*unstructured.Unstructured)
}

// Connect prepares the access to a cluster. It sends no request.
func Connect(config *rest.Config, opts ConnectOptions) (*Cluster, error) {
	client, err := cluster.New(config, opts.QPS, opts.Trace)
	if err != nil {
		return nil, err
	}
	c := &Cluster{client: client, store: inventory.NewStore(client.Core()), seen: redact.New()}
	c.learnSecrets(opts.OnSecret)
	return c, nil
}

// Discover learns what the cluster serves. Jobs do so themselves; calling it
// early lets that overlap with loading their input.
func (c *Cluster) Discover(ctx context.Context) error {
	_, err := c.client.Catalog(ctx)
	return err
}

// Version returns the server's version without the leading "v".
func (c *Cluster) Version(ctx context.Context) (string, error) {
	version, err := c.client.Version(ctx)
	return strings.TrimPrefix(version, "v"), err
}

// Get returns one live object, or nil if it does not exist.
func (c *Cluster) Get(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*unstructured.Unstructured, error) {
	catalog, err := c.client.CatalogFor(ctx, time.Now(), kind)
	if err != nil {
		return nil, err
	}
	resource, ok := catalog.Exact(kind)
	if !ok {
		return nil, notServed(catalog, kind)
	}
	return c.client.Get(ctx, resource, namespace, name)
}
