// Package program runs the user's own sops and cosign.
package program

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

const (
	maxMessage = 1000
	// pipeDelay bounds the wait for a child of the program, such as a GPG agent,
	// that keeps its output open.
	pipeDelay = time.Second
)

// A Call is one run of a program on PATH, in berth's environment.
type Call struct {
	Name string
	Args []string
	// Env is added to the environment. Unlike Args, other users cannot read it.
	Env   []string
	Stdin io.Reader
	// Prompts also gets what the program writes to standard error, as it is written.
	Prompts io.Writer
}

// Find returns an error if the program is not installed.
func Find(name string) error {
	_, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("the program %s is not on PATH; install it", name)
	}
	return err
}

// ExitError is what a program that exited with an error wrote to standard error, on one line.
type ExitError struct{ Name, Message string }

func (e *ExitError) Error() string { return e.Name + " says: " + e.Message }

// Output runs the program and returns its standard output.
func (c Call) Output(ctx context.Context) ([]byte, error) {
	if err := Find(c.Name); err != nil {
		return nil, err
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, c.Name, c.Args...)
	cmd.Env, cmd.WaitDelay = append(os.Environ(), c.Env...), pipeDelay
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, &stdout, io.MultiWriter(&stderr, cmp.Or(c.Prompts, io.Discard))
	err := cmd.Run()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return stdout.Bytes(), nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%s was stopped: %w", c.Name, context.Cause(ctx))
	}
	return nil, &ExitError{Name: c.Name, Message: cmp.Or(oneLine(stderr.String()), err.Error())}
}

// oneLine keeps the start and the end of a long message: one has the verdict
// and the other the cause. sops draws a margin of bars, which is dropped.
func oneLine(text string) string {
	line := []rune(strings.ReplaceAll(strings.Join(strings.Fields(text), " "), " | ", " "))
	if len(line) > maxMessage {
		return string(line[:maxMessage/2]) + " ... " + string(line[len(line)-maxMessage/2:])
	}
	return strings.TrimSuffix(string(line), ".")
}
