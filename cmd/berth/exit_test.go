package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"testing"

	"berth.dev/berth/apply"
	"berth.dev/berth/health"
	"berth.dev/berth/inventory"
)

func TestExitCode(t *testing.T) {
	type states = []health.State
	for name, tt := range map[string]struct {
		signal syscall.Signal
		err    error
		states states
		want   int
	}{
		"passed":                 {states: states{health.Ready, health.Unverified}, want: 0},
		"failed outranks":        {states: states{health.Pending, health.Failed}, want: 3},
		"pending":                {states: states{health.Pending, health.Ready}, want: 4},
		"error":                  {err: errors.New("refused"), states: states{health.Failed}, want: 1},
		"usage":                  {err: usagef("no name"), want: 2},
		"out of time":            {err: apply.ErrTimeout, want: 4},
		"out of time and failed": {err: apply.ErrTimeout, states: states{health.Failed}, want: 3},
		"never reached":          {err: &unreachableError{apply.ErrTimeout}, want: 1},
		"held":                   {err: &inventory.HeldError{}, want: 6},
		"lock lost":              {err: fmt.Errorf("instance a: %w", inventory.ErrLockLost), want: 6},
		"interrupted":            {signal: syscall.SIGINT, err: context.Canceled, want: 130},
		"terminated":             {signal: syscall.SIGTERM, err: context.Canceled, want: 143},
		"signal after the end":   {signal: syscall.SIGTERM, states: states{health.Ready}, want: 0},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			if tt.signal != 0 {
				cancel(signalError{tt.signal})
			}
			var results []*apply.Result
			for _, state := range tt.states {
				results = append(results, &apply.Result{State: state})
			}
			if got := exitCode(ctx, tt.err, results...); got != tt.want {
				t.Errorf("got %d, want %d", got, tt.want)
			}
		})
	}
}
