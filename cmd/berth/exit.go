package main

import (
	"context"
	"errors"
	"fmt"

	"berth.dev/berth/apply"
	"berth.dev/berth/health"
	"berth.dev/berth/inventory"
)

const (
	exitDone        = 0
	exitError       = 1
	exitUsage       = 2
	exitFailed      = 3
	exitPending     = 4
	exitChanges     = 5
	exitLocked      = 6
	exitInterrupted = 130
	exitTerminated  = 143
)

// exitCodeError ends a command that has already printed its result or error.
type exitCodeError int

func (e exitCodeError) Error() string { return fmt.Sprint("exit status ", int(e)) }

type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exitCode gives the code for a command's error and results.
func exitCode(ctx context.Context, err error, results ...*apply.Result) int {
	var signalled signalError
	switch {
	case err != nil && errors.As(context.Cause(ctx), &signalled):
		return signalled.exitCode()
	case errors.As(err, new(usageError)):
		return exitUsage
	case errors.As(err, new(*inventory.HeldError)), errors.Is(err, inventory.ErrLockLost):
		return exitLocked
	case err != nil && (!errors.Is(err, apply.ErrTimeout) || errors.As(err, new(*unreachableError))):
		return exitError
	}
	code := exitDone
	for _, result := range results {
		if result.State == health.Failed {
			return exitFailed
		}
		if result.State == health.Pending {
			code = exitPending
		}
	}
	if err != nil {
		return exitPending
	}
	return code
}
