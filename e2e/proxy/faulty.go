package proxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync"
)

// Request is what a Hook decides on.
type Request struct {
	*http.Request
	// N counts the proxy's requests from 1.
	N int
}

// IsWatch reports whether the request opens a watch.
func (r Request) IsWatch() bool {
	watch, _ := strconv.ParseBool(r.URL.Query().Get("watch"))
	return watch
}

// IsWrite reports whether the request is neither a read nor a dry run.
func (r Request) IsWrite() bool { return r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") }

// Hook picks the fault that a request meets, or nil for none. Calls never
// overlap, so a hook may keep state without a lock.
type Hook func(Request) Fault

// Fault answers a request in the server's place. It may use server to have
// the request really served.
type Fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// Faulty is an HTTP/2 proxy whose Hook spoils requests. It passes on the
// client's bearer token, so the server sees the same user.
type Faulty struct {
	front     *httptest.Server
	transport *http.Transport
	server    http.Handler
	cancel    context.CancelFunc

	mu    sync.Mutex
	hook  Hook
	count int
}

type connKey struct{}

// NewFaulty forwards to the server at target, which ca vouches for, and
// presents cert to clients.
func NewFaulty(target string, ca []byte, cert tls.Certificate, hook Hook) (*Faulty, error) {
	to, err := url.Parse(target)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return nil, errors.New("the CA holds no certificate in PEM")
	}
	ctx, cancel := context.WithCancel(context.Background())
	quiet := log.New(io.Discard, "", 0)
	f := &Faulty{hook: hook, cancel: cancel, transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, DisableCompression: true,
	}}
	f.server = &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(to) },
		Transport: f.transport, FlushInterval: -1, ErrorLog: quiet,
	}
	f.front = httptest.NewUnstartedServer(http.HandlerFunc(f.serve))
	f.front.Listener = stallingListener{f.front.Listener}
	f.front.EnableHTTP2 = true
	f.front.TLS = &tls.Config{Certificates: []tls.Certificate{cert}, NextProtos: []string{"h2", "http/1.1"}}
	f.front.Config.ErrorLog = quiet
	f.front.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	f.front.Config.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, c)
	}
	f.front.StartTLS()
	return f, nil
}

// URL is the server address for a kubeconfig.
func (f *Faulty) URL() string { return f.front.URL }

// SetHook replaces the hook and counts requests from 1 again. Nil mends the link.
func (f *Faulty) SetHook(hook Hook) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook, f.count = hook, 0
}

// Count is the number of requests since the hook was set, spoilt ones included.
func (f *Faulty) Count() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.count
}

// DropConnections closes every open connection, with the watches on it.
func (f *Faulty) DropConnections() { f.front.CloseClientConnections() }

// Close ends all requests and stops listening.
func (f *Faulty) Close() {
	f.cancel()
	f.DropConnections()
	f.front.Close()
	f.transport.CloseIdleConnections()
}

func (f *Faulty) serve(w http.ResponseWriter, r *http.Request) {
	if fault := f.choose(r); fault != nil {
		fault(w, r, f.server)
		return
	}
	f.server.ServeHTTP(w, r)
}

func (f *Faulty) choose(r *http.Request) Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.count++
	if f.hook == nil {
		return nil
	}
	return f.hook(Request{Request: r, N: f.count})
}
