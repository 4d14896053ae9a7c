package cuelimit

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"testing/synctest"
)

// endless stands for an evaluation that does not end before the test does.
func endless(t *testing.T, first func()) func() (int, error) {
	return func() (int, error) {
		first()
		<-t.Context().Done()
		return 0, nil
	}
}

func TestWithinStopsAtTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if _, err := Within(t.Context(), endless(t, func() {})); !errors.Is(err, ErrLimit) || !strings.Contains(err.Error(), "1m0s") {
			t.Errorf("err = %v", err)
		}
	})
}

func TestWithinStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := Within(ctx, endless(t, cancel)); !errors.Is(err, context.Canceled) {
		t.Errorf("err = %v", err)
	}
}

func TestWithinStopsBeforeMemoryRunsOut(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(64 << 20))
	held := make([]byte, 48<<20)
	defer runtime.KeepAlive(held)
	if _, err := Within(t.Context(), endless(t, runtime.GC)); !strings.Contains(fmt.Sprint(err), "32 MiB of memory") {
		t.Errorf("err = %v", err)
	}
}
