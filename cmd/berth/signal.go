package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// signalError is the cause of a context that a signal ended.
type signalError struct{ signal os.Signal }

func (e signalError) Error() string {
	if e.signal == os.Interrupt {
		return "interrupted"
	}
	return "terminated"
}

func (e signalError) Unwrap() error { return context.Canceled }

func (e signalError) exitCode() int {
	if e.signal == os.Interrupt {
		return exitInterrupted
	}
	return exitTerminated
}

// untilSignal returns a context that the first signal ends, which leaves a run
// the time to record its outcome. A second signal ends the process.
func untilSignal(parent context.Context, beforeExit func()) context.Context {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A reader such as head that closes the pipe must not kill a run halfway.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		cancel(signalError{<-signals})
		second := signalError{<-signals}
		beforeExit()
		os.Exit(second.exitCode())
	}()
	return ctx
}
