package proxy

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync/atomic"
)

// StallConnection leaves the TCP connection open and lets nothing more pass on
// it, pings included, as when a firewall has forgotten it.
func StallConnection(w http.ResponseWriter, r *http.Request, server http.Handler) {
	connOf(r).stalled.Store(true)
	Hang(w, r, server)
}

func connOf(r *http.Request) *stallingConn {
	return r.Context().Value(connKey{}).(*tls.Conn).NetConn().(*stallingConn)
}

type stallingListener struct{ net.Listener }

func (l stallingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &stallingConn{Conn: conn}, nil
}

type stallingConn struct {
	net.Conn

	stalled atomic.Bool
}

func (c *stallingConn) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || !c.stalled.Load() {
			return n, err
		}
	}
}

func (c *stallingConn) Write(p []byte) (int, error) {
	if c.stalled.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}
