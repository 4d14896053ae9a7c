// Command demo deploys the example bundle to a throwaway cluster, breaks it and
// mends it, and checks berth's exit code at each step.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"berth.dev/berth/e2e/harness"
)

type step struct {
	story, variables, command string
	exit                      int
}

func steps() []step {
	const (
		claim = "SOMEAPP_CLAIM=claim-123"
		apply = "bundle apply -f examples/bundle/someapp.cue --runtime-from-env"
	)
	return []step{
		{"Deploy a bundle of nine objects and wait until they are ready.", claim, apply, 0},
		{"Deploy it again. Nothing has changed, so nothing is written.", claim, apply, 0},
		{
			"Deploy a revision whose image does not exist. (The default grace is a minute.)",
			claim + " SOMEAPP_IMAGE=nginx:missing", apply + " --grace 3s", 3,
		},
		{"Go back to the revision that passed.", "", "rollback someapp -n someapp", 0},
		{"Ask how the bundle stands.", "", "bundle status someapp", 0},
	}
}

func main() { harness.Main(run) }

func run(ctx context.Context) (err error) {
	cluster, err := harness.Start(ctx, harness.Options{Progress: os.Stderr})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	fmt.Fprintln(os.Stderr, "building berth")
	berth, err := harness.BuildBerth(ctx, cluster.Dir)
	if err != nil {
		return err
	}
	root, err := harness.Root()
	if err != nil {
		return err
	}
	// The user's own variables stay out: one could set a flag or name another cluster.
	env := []string{"KUBECONFIG=" + cluster.Kubeconfig(), "HOME=" + cluster.Dir}
	for _, name := range []string{"TERM", "NO_COLOR", "CI"} {
		env = append(env, name+"="+os.Getenv(name))
	}
	for _, s := range steps() {
		if err := s.play(ctx, berth, root, env); err != nil {
			return err
		}
	}
	fmt.Println("\nThat was the demo. `make cluster` keeps a cluster running for you to try.")
	return nil
}

func (s step) play(ctx context.Context, berth, dir string, env []string) error {
	fmt.Printf("\n# %s\n$ %s\n", s.story, strings.TrimSpace(s.variables+" berth "+s.command))
	cmd := exec.CommandContext(ctx, berth, strings.Fields(s.command)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stdout, os.Stderr
	cmd.Env = append(strings.Fields(s.variables), env...)
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	if code := cmd.ProcessState.ExitCode(); code != s.exit {
		return fmt.Errorf("berth %s exited with %d, not %d", s.command, code, s.exit)
	}
	fmt.Printf("(exit code %d)\n", s.exit)
	return nil
}
