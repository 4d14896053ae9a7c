package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Kubeconfig is the path of a kubeconfig that may do anything, for examples, which have no Env.
func (s *Suite) Kubeconfig() string { return s.cluster.Kubeconfig() }

// Binary is the path of the berth under test.
func (e *Env) Binary() string { return e.berth }

// Shell runs a script as a pipeline would: in bash, with berth on PATH and with further variables.
func (e *Env) Shell(script string, vars ...string) Result {
	e.t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(e.t.Context(), "bash", "-eo", "pipefail", "-c", script)
	cmd.Env = slices.Concat(e.Vars, vars, []string{"PATH=" + filepath.Dir(e.berth) + ":" + os.Getenv("PATH")})
	cmd.Dir, cmd.Stdout, cmd.Stderr = e.Dir, &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		e.must(err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode(), t: e.t, args: []string{"in", script}}
}

// Read returns the content of a file under Dir.
func (e *Env) Read(name string) string {
	e.t.Helper()
	data, err := os.ReadFile(filepath.Join(e.Dir, name))
	e.must(err)
	return string(data)
}
