// Package cuelimit bounds the time and the memory of a CUE evaluation.
package cuelimit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"time"
)

const (
	// deadline bounds one evaluation. The largest public modules take seconds.
	deadline = time.Minute

	maxHeap       = 4 << 30
	watchInterval = 20 * time.Millisecond
)

// ErrLimit marks an evaluation that was abandoned. CUE cannot be interrupted, so
// it runs on in the background: start no more work, report, and exit.
var ErrLimit = errors.New("CUE evaluation stopped")

// ErrCrash marks an evaluation that panicked.
var ErrCrash = errors.New("the CUE evaluator crashed")

// Within returns the result of evaluate, unless ctx ends first, the
// deadline passes or memory is about to run out.
func Within[T any](ctx context.Context, evaluate func() (T, error)) (T, error) {
	type outcome struct {
		result T
		err    error
	}
	var none T
	if ctx.Err() != nil {
		return none, context.Cause(ctx)
	}
	done := make(chan outcome, 1)
	go func() {
		defer func() {
			// The panic may quote values, so only its type is reported.
			if cause := recover(); cause != nil {
				done <- outcome{err: fmt.Errorf("%w (%T); check the input with `cue vet`", ErrCrash, cause)}
			}
		}()
		result, err := evaluate()
		done <- outcome{result, err}
	}()

	const advice = "look for a comprehension, a disjunction or a recursion that grows without bound"
	started, allowed := time.Now(), heapAllowed()
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case finished := <-done:
			return finished.result, finished.err
		case <-ctx.Done():
			return none, fmt.Errorf("%w after %s: %w", ErrLimit, time.Since(started).Round(time.Millisecond), context.Cause(ctx))
		case <-ticker.C:
			if time.Since(started) > deadline {
				return none, fmt.Errorf("%w at its limit of %s; %s", ErrLimit, deadline, advice)
			}
			if liveHeap() > allowed {
				return none, fmt.Errorf("%w at its limit of %d MiB of memory; %s", ErrLimit, allowed>>20, advice)
			}
		}
	}
}

// heapAllowed leaves room for garbage below the limit of the process or its
// container, so that the user gets a message and not a kill.
func heapAllowed() int64 {
	return min(maxHeap, memoryLimit()/2)
}

func memoryLimit() int64 {
	limit := debug.SetMemoryLimit(-1)
	if text, err := os.ReadFile("/sys/fs/cgroup/memory.max"); err == nil {
		if container, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
			limit = min(limit, container)
		}
	}
	return limit
}

func liveHeap() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
