package harness

import (
	"context"
	"errors"
	"strings"
	"testing"
)

func newTestGroup(t *testing.T, script string) *processGroup {
	t.Helper()
	group, err := newProcessGroup(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(group.stop)
	if err := group.start("program", "sh", "-c", script); err != nil {
		t.Fatal(err)
	}
	return group
}

func TestProgramsAndStateGoWithTheirOwner(t *testing.T) {
	group := newTestGroup(t, "exec sleep 60")
	_ = group.lifeline.Close() // As the kernel does when the owner is killed.
	program := group.running["program"]
	<-program.exited
	if program.cmd.ProcessState.Exited() {
		t.Error("the program ran to its end")
	}
	if exists(group.dir) {
		t.Errorf("%s is left behind", group.dir)
	}
}

func TestAProgramThatEndsIsReportedWithItsLog(t *testing.T) {
	group := newTestGroup(t, "echo unknown flag >&2; exit 2")
	err := group.await(t.Context(), "program", func(context.Context) error { return errors.New("not yet") })
	if err == nil || !strings.Contains(err.Error(), "exit status 2") || !strings.Contains(err.Error(), "unknown flag") {
		t.Errorf("got %v", err)
	}
}
