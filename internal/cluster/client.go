// Package cluster is berth's access to one API server: discovery, reads and
// writes, all behind one adaptive limit and one policy on retries.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/dynamic"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/fieldset"
)

// Client talks to one API server. It is safe for concurrent use.
type Client struct {
	rest      *rest.RESTClient
	core      typedcorev1.CoreV1Interface
	transport *transport
	discovery discoveryCache
	onSecret  func(*unstructured.Unstructured)
	fieldSets fieldset.Pool
}

// New returns a client without sending a request. A qps above zero is a rate limit. trace, if not nil,
// gets a line for each request.
func New(config *rest.Config, qps float64, trace func(string)) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	config.WarningHandler = rest.NoWarnings{}
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	restarts := &restartDetector{readyz: base.JoinPath("readyz").String()}
	authenticated, err := newBaseTransport(config, restarts.noteClosed)
	if err != nil {
		return nil, err
	}
	retrying := &transport{next: authenticated, limiter: newLimiter(qps), clock: newServerClock(), trace: trace, restarts: restarts}
	shared := &http.Client{
		Transport: retrying,
		// The API never redirects, and following a redirect would send the token elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}

	core, err := typedcorev1.NewForConfigAndClient(config, shared)
	if err != nil {
		return nil, err
	}
	untyped := dynamic.ConfigFor(config)
	untyped.GroupVersion = &schema.GroupVersion{}
	raw, err := rest.RESTClientForConfigAndClient(untyped, shared)
	if err != nil {
		return nil, err
	}
	return &Client{rest: raw, core: typedcorev1.New(noRetries{core.RESTClient()}), transport: retrying, discovery: discoveryCache{turn: make(chan struct{}, 1)}}, nil
}

// OnSecret registers learn to be called with each Secret whose data is read, other than through Core,
// before the reader gets it. It must be called before the first request.
func (c *Client) OnSecret(learn func(*unstructured.Unstructured)) { c.onSecret = learn }

// Now returns the time on the API server's clock.
func (c *Client) Now() time.Time { return time.Now().Add(c.transport.clock.offset()) }

// Version returns the server's gitVersion, such as "v1.34.1".
func (c *Client) Version(ctx context.Context) (string, error) {
	var info version.Info
	err := decode(do(ctx, c.rest.Get().AbsPath("/version")), &info)
	return info.GitVersion, explainNotKubernetes(err)
}

// UnwrapURLError strips the method and URL that net/http puts before a transport's
// error, and marks a failure to reach the server as such.
func UnwrapURLError(ctx context.Context, err error) error {
	var wrapped *url.Error
	switch {
	case !errors.As(err, &wrapped):
		return err
	case ctx.Err() != nil && !errors.Is(wrapped.Err, context.Cause(ctx)):
		return fmt.Errorf("%w: %w", context.Cause(ctx), wrapped.Err)
	case ctx.Err() != nil, errors.As(err, new(unsentError)):
		return wrapped.Err
	}
	return &apierr.UnreachableError{Err: wrapped.Err}
}
