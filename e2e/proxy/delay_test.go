package proxy

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

// The clock here is synctest's, so the durations are exact on any machine.
func TestDelayOverlapsDataInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const message = "one write for each letter"
		d := &Delay{oneWay: 20 * time.Millisecond}
		client, near := net.Pipe()
		far, server := net.Pipe()
		go d.carry(far, near)
		began := time.Now()
		go func() {
			for i := range len(message) {
				_, _ = client.Write([]byte{message[i]})
			}
			_ = client.Close()
		}()
		got, err := io.ReadAll(server)
		if err != nil || string(got) != message || d.Bytes() != int64(len(message)) {
			t.Errorf("received %q, %v; counted %d bytes", got, err, d.Bytes())
		}
		if took := time.Since(began); took != d.oneWay {
			t.Errorf("delivery took %s, want %s", took, d.oneWay)
		}
	})
}
