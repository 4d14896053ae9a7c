package e2e

import (
	"context"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"berth.dev/berth/e2e/rig"
)

// fullPipe returns the writing end of a pipe that is full and that nobody reads.
func fullPipe(t *testing.T) *os.File {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err == nil {
		err = writer.SetWriteDeadline(time.Now().Add(200 * time.Millisecond))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	for err == nil {
		_, err = writer.Write([]byte{0})
	}
	return writer
}

func TestUnreadOutputDoesNotHangARun(t *testing.T) {
	for name, tt := range map[string]struct {
		image, timeout string
		stdout, signal bool
		code           int
		outcome        string
	}{
		"timeout":     {image: "manual", timeout: "8s", code: 4, outcome: "pending"},
		"signal":      {image: "manual", timeout: "1h", signal: true, code: 143, outcome: "interrupted"},
		"stdout too":  {image: "manual", timeout: "8s", stdout: true, code: 4, outcome: "pending"},
		"sound input": {image: "app", timeout: "15s", outcome: "ready"},
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			e.Write("app.yaml", onePod("app", tt.image, ""))
			ctx, cancel := context.WithTimeout(t.Context(), rig.Patience/2)
			defer cancel()
			cmd := exec.CommandContext(ctx, e.Binary(), "apply", "shop", "-f", "app.yaml", "--debug", "--settle=0s", "--report=report.json", "--timeout", tt.timeout)
			cmd.Dir, cmd.Env, cmd.Stderr = e.Dir, e.Vars, fullPipe(t)
			if tt.stdout {
				cmd.Stdout = cmd.Stderr
			}
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			if tt.signal {
				e.Await("pod/app")
				_ = cmd.Process.Signal(syscall.SIGTERM)
			}
			_ = cmd.Wait()
			expectEqual(t, "exit code", cmd.ProcessState.ExitCode(), tt.code)
			e.Berth("history", "shop").Exits(0).Says(tt.outcome)
			e.Read("report.json")
		})
	}
}
