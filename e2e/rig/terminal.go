package rig

import (
	"context"
	"os/exec"
	"slices"

	"github.com/charmbracelet/x/ansi"

	"berth.dev/berth/e2e/terminal"
)

// Terminal is a berth that runs in a pseudo-terminal.
type Terminal struct {
	*terminal.Session

	env *Env
}

// Terminal runs berth in a pseudo-terminal of that size. It is killed when the test ends.
func (e *Env) Terminal(columns, rows uint16, args ...string) Terminal {
	e.t.Helper()
	cmd := exec.CommandContext(e.t.Context(), e.berth, args...)
	cmd.Dir, cmd.Env = e.Dir, slices.Concat(e.Vars, []string{"TERM=xterm-256color"})
	session, err := terminal.Start(cmd, columns, rows)
	e.must(err)
	e.t.Cleanup(func() { session.Wait() })
	return Terminal{session, e}
}

// Shows waits until the screen's text matches a regular expression, and returns it.
func (t Terminal) Shows(pattern string) string {
	t.env.t.Helper()
	ctx, cancel := context.WithTimeout(t.env.t.Context(), Patience)
	defer cancel()
	screen, err := t.Await(ctx, pattern)
	t.env.must(err)
	return ansi.Strip(screen)
}
