package cluster

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func TestLimiterLosesNoSlot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		type request struct {
			budget, length time.Duration
			throttled      bool
		}
		requests := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) request {
			milliseconds := rapid.Map(rapid.IntRange(0, 600), func(n int) time.Duration { return time.Duration(n) * time.Millisecond })
			return request{milliseconds.Draw(t, "patience"), milliseconds.Draw(t, "length"), rapid.Bool().Draw(t, "throttled")}
		}), 1, 30).Draw(t, "requests")
		qps := rapid.SampledFrom([]float64{0, 0.5, 10}).Draw(t, "qps")
		rapid.SyncTest(t, func(t *rapid.T) {
			l := newLimiter(qps)
			l.limit = minLimit
			var running sync.WaitGroup
			for _, r := range requests {
				running.Go(func() {
					ctx, cancel := context.WithTimeout(context.Background(), r.budget)
					defer cancel()
					if slot, err := l.acquire(ctx); err == nil {
						time.Sleep(r.length)
						l.release(slot, r.throttled)
					}
				})
			}
			running.Wait()
			time.Sleep(time.Minute)
			l.mu.Lock()
			defer l.mu.Unlock()
			if l.active != 0 || len(l.queue) != 0 || l.limit < minLimit || l.limit > maxLimit {
				t.Fatalf("%d active, %d queued, width %g", l.active, len(l.queue), l.limit)
			}
		})
	})
}

func sendAll(t *testing.T, through *transport, count int) {
	t.Helper()
	var running sync.WaitGroup
	for range count {
		running.Go(func() {
			if status, err := send(t.Context(), through, http.MethodGet); status != http.StatusOK {
				t.Errorf("got %d, %v", status, err)
			}
		})
	}
	running.Wait()
}

func TestLimiterSettlesNearTheServersSeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const seats, count = 4, 1000
		var seated, refused atomic.Int32
		sendAll(t, newTransport(func(req *http.Request) (*http.Response, error) {
			if seated.Add(1) > seats {
				seated.Add(-1)
				refused.Add(1)
				return after(10*time.Millisecond, answers(429, "", "1"))(req)
			}
			defer seated.Add(-1)
			return after(50*time.Millisecond, answers(200, "", ""))(req)
		}, true), count)
		if refused.Load() > count/3 {
			t.Errorf("the server refused %d requests on the way to serving %d", refused.Load(), count)
		}
	})
}

func TestCeilingOnTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		through, began := newTransport(answers(200, "", ""), true), time.Now()
		through.limiter = newLimiter(5)
		sendAll(t, through, 55)
		if took := time.Since(began).Round(time.Second); took != 10*time.Second {
			t.Errorf("a burst of 5 and 50 more took %s", took)
		}
		began = time.Now()
		if _, err := send(WithOptions(t.Context(), RequestOptions{Unlimited: true}), through, http.MethodGet); err != nil || time.Since(began) > 0 {
			t.Errorf("an unlimited request waited %s: %v", time.Since(began), err)
		}
	})
}

func TestServerClockStaysWithinWhatTheHeadersAllow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		milliseconds := func(least, most int) time.Duration {
			return time.Duration(rapid.IntRange(least, most).Draw(t, "ms")) * time.Millisecond
		}
		clock, skew, now := newServerClock(), milliseconds(-600_000, 600_000), time.Unix(1_700_000_000, 0)
		for range rapid.IntRange(1, 10).Draw(t, "requests") {
			sent := now.Add(milliseconds(0, 3000))
			served := sent.Add(milliseconds(0, 100))
			now = served.Add(milliseconds(0, 100))
			clock.observe(served.Add(skew).UTC().Format(http.TimeFormat), sent, now)
			if got := clock.offset(); (got-skew).Abs() > 1200*time.Millisecond || got.Abs() > skew.Abs() {
				t.Fatalf("offset %s for a skew of %s", got, skew)
			}
		}
	})
}
