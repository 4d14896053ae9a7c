// Package proxy puts a slow or faulty link between a client and a test
// cluster's API server. Both proxies listen on loopback.
package proxy

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Delay is a TCP proxy that adds latency and counts bytes. As on a long wire,
// data in flight overlaps: many writes take no longer than one.
type Delay struct {
	listener net.Listener
	target   string
	oneWay   time.Duration
	cancel   context.CancelFunc
	links    sync.WaitGroup
	bytes    atomic.Int64
}

// NewDelay forwards connections to target, a host and port.
func NewDelay(target string, roundTrip time.Duration) (*Delay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	d := &Delay{listener: listener, target: target, oneWay: roundTrip / 2, cancel: cancel}
	d.links.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			d.links.Go(func() { d.link(ctx, client) })
		}
	})
	return d, nil
}

// Addr is the host and port to connect to.
func (d *Delay) Addr() string { return d.listener.Addr().String() }

// Bytes is the total carried so far, in both directions.
func (d *Delay) Bytes() int64 { return d.bytes.Load() }

// Close drops every connection.
func (d *Delay) Close() {
	d.cancel()
	_ = d.listener.Close()
	d.links.Wait()
}

func (d *Delay) link(ctx context.Context, client net.Conn) {
	defer client.Close()
	time.Sleep(2 * d.oneWay) // TCP's handshake costs a round trip too.
	server, err := new(net.Dialer).DialContext(ctx, "tcp", d.target)
	if err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() {
		_ = client.Close()
		_ = server.Close()
	})()
	var both sync.WaitGroup
	both.Go(func() { d.carry(server, client) })
	both.Go(func() { d.carry(client, server) })
	both.Wait()
}

type packet struct {
	data []byte
	due  time.Time
}

// carry delivers what it reads one latency later, and then closes to, which
// ends the opposite direction as well.
func (d *Delay) carry(to, from net.Conn) {
	wire := make(chan packet, 4096)
	go func() {
		defer close(wire)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			d.bytes.Add(int64(n))
			wire <- packet{bytes.Clone(buffer[:n]), time.Now().Add(d.oneWay)}
			if err != nil {
				return
			}
		}
	}()
	for p := range wire {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.data); err != nil {
			_ = from.Close()
		}
	}
	_ = to.Close()
}
