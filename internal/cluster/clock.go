package cluster

import (
	"math"
	"net/http"
	"sync"
	"time"
)

// serverClock estimates the API server's time from Date headers. Each header
// is true to the second, so it bounds the offset between the clocks; the
// estimate is the smallest offset within all bounds seen.
type serverClock struct {
	mu          sync.Mutex
	least, most time.Duration
}

func newServerClock() *serverClock {
	return &serverClock{least: math.MinInt64, most: math.MaxInt64}
}

func (c *serverClock) observe(date string, sent, received time.Time) {
	second, err := http.ParseTime(date)
	if err != nil {
		return
	}
	least, most := second.Sub(received), second.Add(time.Second).Sub(sent)
	c.mu.Lock()
	defer c.mu.Unlock()
	if least > c.most || most < c.least {
		// A clock was set, or another server answered.
		c.least, c.most = least, most
	}
	c.least, c.most = max(c.least, least), min(c.most, most)
}

func (c *serverClock) offset() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return min(max(0, c.least), c.most)
}
