package cluster

import (
	"context"
	"net"
	"net/http"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	clienttransport "k8s.io/client-go/transport"
)

const (
	// These two make an address that swallows packets fail within seconds.
	dialTimeout      = 5 * time.Second
	handshakeTimeout = 7 * time.Second
	// A connection that has gone dead takes every request and watch with it.
	// client-go would notice after 45 s, by when the lock has lapsed.
	pingAfter   = 3 * time.Second
	pingTimeout = 5 * time.Second
)

// newLink returns client-go's transport for config, which it changes:
// credentials and TLS as kubectl has them, but quicker to notice what is dead.
// onClose is told of each connection that ends.
func newLink(config *rest.Config, onClose func()) (http.RoundTripper, error) {
	if config.Transport == nil {
		// With a dialer set, client-go makes a transport for this client alone.
		if config.Dial == nil {
			config.Dial = (&net.Dialer{Timeout: dialTimeout, KeepAlive: 30 * time.Second}).DialContext
		}
		config.Dial = tellingOfClose(config.Dial, onClose)
		config.WrapTransport = clienttransport.Wrappers(quicken, newOneHandshake, config.WrapTransport)
	}
	rereadTokenOnRefusal(config)
	link, err := rest.TransportFor(config)
	if err == nil && config.ExecProvider != nil {
		link = abandoning{link}
	}
	return link, err
}

func tellingOfClose(dial utilnet.DialFunc, onClose func()) utilnet.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &tellingConn{Conn: conn, onClose: onClose}, nil
	}
}

type tellingConn struct {
	net.Conn

	onClose func()
}

func (c *tellingConn) Close() error {
	c.onClose()
	return c.Conn.Close()
}

func quicken(link http.RoundTripper) http.RoundTripper {
	switch inner := link.(type) {
	case *http.Transport:
		inner.TLSHandshakeTimeout = handshakeTimeout
		// Over HTTP/1.1 each request has a connection, and client-go keeps only 25.
		inner.MaxIdleConnsPerHost = maxWidth
		inner.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout}
	case utilnet.RoundTripperWrapper:
		quicken(inner.WrappedRoundTripper())
	}
	return link
}

// rereadTokenOnRefusal has a token file read again after a 401. Left alone,
// client-go keeps to a refused token for up to a minute.
func rereadTokenOnRefusal(config *rest.Config) {
	if config.BearerTokenFile == "" || config.ExecProvider != nil || config.AuthProvider != nil {
		return
	}
	source := clienttransport.NewCachedFileTokenSource(config.BearerTokenFile)
	if _, err := source.Token(); err == nil {
		config.BearerToken, config.BearerTokenFile = "", ""
		config.Wrap(clienttransport.ResettableTokenSourceWrapTransport(source))
	}
}

// abandoning returns when a request's context ends, which client-go does not
// while it waits for an exec plugin.
type abandoning struct{ next http.RoundTripper }

func (a abandoning) RoundTrip(req *http.Request) (*http.Response, error) {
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
