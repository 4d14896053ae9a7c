package cluster

import (
	"context"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	clienttransport "k8s.io/client-go/transport"
)

const (
	// With these timeouts, an address that drops packets fails within seconds.
	dialTimeout      = 5 * time.Second
	handshakeTimeout = 7 * time.Second
	// A dead HTTP/2 connection blocks every request and watch on it. client-go would notice after 45 s,
	// when the lock has already expired.
	pingAfter   = 3 * time.Second
	pingTimeout = 5 * time.Second
)

// newBaseTransport returns client-go's transport for config, which it modifies. It has kubectl's
// credentials and TLS, but shorter timeouts. onClose is called for each connection that closes.
func newBaseTransport(config *rest.Config, onClose func()) (http.RoundTripper, error) {
	if config.Transport == nil {
		// With a dialer set, client-go makes a transport for this client alone.
		if config.Dial == nil {
			config.Dial = (&net.Dialer{Timeout: dialTimeout, KeepAlive: 30 * time.Second}).DialContext
		}
		config.Dial = notifyOnClose(config.Dial, onClose)
		config.WrapTransport = clienttransport.Wrappers(tuneTransport, newOneHandshake, config.WrapTransport)
	}
	reloadTokenOn401(config)
	base, err := rest.TransportFor(config)
	if err == nil && config.ExecProvider != nil {
		base = cancellable{base}
	}
	return base, err
}

func notifyOnClose(dial utilnet.DialFunc, onClose func()) utilnet.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &notifyingConn{Conn: conn, onClose: onClose}, nil
	}
}

type notifyingConn struct {
	net.Conn

	onClose func()
}

func (c *notifyingConn) Close() error {
	c.onClose()
	return c.Conn.Close()
}

func tuneTransport(base http.RoundTripper) http.RoundTripper {
	switch inner := base.(type) {
	case *http.Transport:
		inner.TLSHandshakeTimeout = handshakeTimeout
		// Over HTTP/1.1 each request has a connection, and client-go keeps only 25.
		inner.MaxIdleConnsPerHost = maxLimit
		inner.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout}
	case utilnet.RoundTripperWrapper:
		tuneTransport(inner.WrappedRoundTripper())
	}
	return base
}

// reloadTokenOn401 reads a token file again after a 401. client-go by itself keeps using the rejected
// token for up to a minute.
func reloadTokenOn401(config *rest.Config) {
	if config.BearerTokenFile == "" || config.ExecProvider != nil || config.AuthProvider != nil {
		return
	}
	source := clienttransport.NewCachedFileTokenSource(config.BearerTokenFile)
	if _, err := source.Token(); err == nil {
		config.BearerToken, config.BearerTokenFile = "", ""
		config.Wrap(clienttransport.ResettableTokenSourceWrapTransport(source))
	}
}

// cancellable returns when a request's context ends, which client-go does not
// while it waits for an exec plugin.
type cancellable struct{ next http.RoundTripper }

func (a cancellable) RoundTrip(req *http.Request) (*http.Response, error) {
	type answer struct {
		resp *http.Response
		err  error
	}
	ctx, answered := req.Context(), make(chan answer)
	go func() {
		resp, err := a.next.RoundTrip(req)
		select {
		case answered <- answer{resp, err}:
		case <-ctx.Done():
			if err == nil {
				_ = resp.Body.Close()
			}
		}
	}()
	select {
	case got := <-answered:
		return got.resp, got.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// handshakeWait bounds the delay that oneHandshake adds when the address is unreachable.
const handshakeWait = time.Second

// oneHandshake holds requests back until the first has a connection, which over
// HTTP/2 they then share. net/http would open one for each and keep only one.
type oneHandshake struct {
	next      http.RoundTripper
	begun     atomic.Bool
	connected chan struct{}
}

func newOneHandshake(next http.RoundTripper) http.RoundTripper {
	return &oneHandshake{next: next, connected: make(chan struct{})}
}

func (h *oneHandshake) RoundTrip(req *http.Request) (*http.Response, error) {
	if h.begun.CompareAndSwap(false, true) {
		release := sync.OnceFunc(func() { close(h.connected) })
		defer release()
		trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { release() }}
		return h.next.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
	}
	select {
	case <-h.connected:
	case <-req.Context().Done():
	case <-time.After(handshakeWait):
	}
	return h.next.RoundTrip(req)
}
