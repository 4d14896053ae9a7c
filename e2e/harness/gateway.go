package harness

import (
	"context"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"time"
)

// The addresses of simulated Services and pods lead nowhere, or to strangers
// on the machine's network. So whatever the API server sends "into the
// cluster" (webhooks behind a Service, aggregated APIs, logs) goes through a
// gateway, which reaches the node and refuses the rest at once.
const (
	gatewaySocket       = "gateway.sock"
	egressConfiguration = `
apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection:
    proxyProtocol: HTTPConnect
    transport: {uds: {udsName: ` + gatewaySocket + `}}
`
)

func (p *controlPlane) openGateway(ctx context.Context, _ *Cluster) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", filepath.Join(p.dir, gatewaySocket))
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(p.tunnel), ReadHeaderTimeout: time.Minute}
	p.gateway = server
	go func() { _ = server.Serve(listener) }()
	return nil
}

func (p *controlPlane) tunnel(w http.ResponseWriter, r *http.Request) {
	if r.RequestURI != address(p.nodePort) {
		http.Error(w, "nothing listens there", http.StatusServiceUnavailable)
		return
	}
	node, err := new(net.Dialer).DialContext(r.Context(), "tcp", address(p.nodePort))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer node.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(node, client)
		_ = node.Close()
	}()
	_, _ = io.Copy(client, node)
}
