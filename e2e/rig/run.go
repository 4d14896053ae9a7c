package rig

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Result is how a run of berth ended.
type Result struct {
	Stdout, Stderr string
	// Code is the exit code, or minus the signal's number if one killed berth.
	Code int

	t    testing.TB
	args []string
}

// Berth runs berth to its end. $NS in an argument stands for the namespace.
func (e *Env) Berth(args ...string) Result {
	e.t.Helper()
	return e.Start(args...).Wait()
}

// Pipe runs berth with stdin as its input, in which $NS stands for the namespace.
func (e *Env) Pipe(stdin string, args ...string) Result {
	e.t.Helper()
	return e.start(e.expand(stdin), args).Wait()
}

// Exits fails the test unless berth exited with code.
func (r Result) Exits(code int) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("want exit code %d from %s", code, r)
	}
	return r
}

// Says fails the test unless each regular expression matches in stdout or stderr.
func (r Result) Says(patterns ...string) Result {
	r.t.Helper()
	for _, pattern := range patterns {
		if !matches(pattern, r.Stdout, r.Stderr) {
			r.t.Fatalf("want a match for %#q from %s", pattern, r)
		}
	}
	return r
}

// NeverSays fails the test if any regular expression matches in stdout or stderr.
func (r Result) NeverSays(patterns ...string) Result {
	r.t.Helper()
	for _, pattern := range patterns {
		if matches(pattern, r.Stdout, r.Stderr) {
			r.t.Fatalf("want no match for %#q from %s", pattern, r)
		}
	}
	return r
}

func matches(pattern, stdout, stderr string) bool {
	re := regexp.MustCompile("(?m)" + pattern)
	return re.MatchString(stdout) || re.MatchString(stderr)
}

func (r Result) String() string {
	return fmt.Sprintf("berth %s\nexit code: %d\n[stdout]\n%s[stderr]\n%s", strings.Join(r.args, " "), r.Code, r.Stdout, r.Stderr)
}

// Process is a berth that runs in the background. It is killed when the test ends.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

// Start runs berth in the background.
func (e *Env) Start(args ...string) *Process {
	e.t.Helper()
	return e.start("", args)
}

func (e *Env) start(stdin string, args []string) *Process {
	e.t.Helper()
	p := &Process{t: e.t, cmd: exec.CommandContext(e.t.Context(), e.berth), done: make(chan struct{})}
	for _, arg := range args {
		p.cmd.Args = append(p.cmd.Args, e.expand(arg))
	}
	p.cmd.Dir, p.cmd.Env, p.cmd.WaitDelay = e.Dir, e.Vars, 5*time.Second
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = strings.NewReader(stdin), &p.stdout, &p.stderr
	e.must(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // The exit code is the result.
		close(p.done)
	}()
	e.t.Cleanup(func() { <-p.done })
	return p
}

// Done is closed when berth has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Output is what berth has written so far: stderr, then stdout.
func (p *Process) Output() string { return p.stderr.String() + p.stdout.String() }

// Signal sends berth a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("send %s to berth: %v\n%s", signal, err, p.Output())
	}
}

// Kill ends berth at once, if it still runs.
func (p *Process) Kill() Result {
	p.t.Helper()
	_ = p.cmd.Process.Kill()
	return p.Wait()
}

// AwaitOutput waits until a regular expression matches in stdout or stderr.
func (p *Process) AwaitOutput(pattern string) {
	p.t.Helper()
	timeout := time.After(Patience)
	for !matches(pattern, p.stdout.String(), p.stderr.String()) {
		select {
		case <-p.done:
			p.Wait().Says(pattern)
		case <-timeout:
			p.t.Fatalf("no match for %#q after %s in:\n%s", pattern, Patience, p.Output())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Wait waits for berth to end. A data race or a panic in it fails the test.
func (p *Process) Wait() Result {
	p.t.Helper()
	const limit = 3 * Patience
	select {
	case <-p.done:
	case <-time.After(limit):
		_ = p.cmd.Process.Signal(syscall.SIGQUIT) // Go answers with every goroutine's stack.
		<-p.done
		p.t.Fatalf("berth still ran after %s:\n%s", limit, p.Output())
	}
	r := Result{Stdout: p.stdout.String(), Stderr: p.stderr.String(), Code: p.cmd.ProcessState.ExitCode(), t: p.t, args: p.cmd.Args[1:]}
	if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		r.Code = -int(status.Signal())
	}
	return r.NeverSays(`^WARNING: DATA RACE$`, `^goroutine \d+ .*\[running\]:$`)
}

// output can be read while it is written.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
