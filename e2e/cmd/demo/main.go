// Command demo deploys the example to a throwaway cluster, breaks it and mends
// it, and checks berth's exit code at each step.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"berth.dev/berth/e2e/harness"
)

type step struct {
	story, command string
	exit           int
}

func steps() []step {
	return []step{
		{"Deploy nine objects and wait until they are ready.", "apply shop -n shop -f manifests", 0},
		{"Deploy them again. Nothing has changed, so nothing is written.", "apply shop -n shop -f manifests", 0},
		{
			"Deploy a revision whose image does not exist. (The default grace is a minute.)",
			"apply shop -n shop -f broken --grace 3s", 3,
		},
		{"Deploy the sound revision again.", "apply shop -n shop -f manifests", 0},
		{"Ask how it stands.", "status shop -n shop", 0},
	}
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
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
	if err := copyExample(cluster.Dir); err != nil {
		return err
	}
	for _, s := range steps() {
		if err := s.play(ctx, berth, cluster); err != nil {
			return err
		}
	}
	fmt.Println("\nThat was the demo. `make cluster` keeps a cluster running for you to try.")
	return nil
}

// copyExample puts the example into dir twice: as it is, and with a bad image.
func copyExample(dir string) error {
	root, err := harness.Root()
	if err != nil {
		return err
	}
	example := os.DirFS(filepath.Join(root, "examples", "manifests"))
	if err := errors.Join(os.CopyFS(filepath.Join(dir, "manifests"), example), os.CopyFS(filepath.Join(dir, "broken"), example)); err != nil {
		return err
	}
	web := filepath.Join(dir, "broken", "web.yaml")
	data, err := os.ReadFile(web)
	if err != nil {
		return err
	}
	return os.WriteFile(web, bytes.Replace(data, []byte("-alpine"), []byte("-missing"), 1), 0o600)
}

func (s step) play(ctx context.Context, berth string, cluster *harness.Cluster) error {
	fmt.Printf("\n# %s\n$ berth %s\n", s.story, s.command)
	cmd := exec.CommandContext(ctx, berth, strings.Fields(s.command)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = cluster.Dir, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "KUBECONFIG="+cluster.Kubeconfig(), "HOME="+cluster.Dir, "XDG_CACHE_HOME="+cluster.Dir)
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	if code := cmd.ProcessState.ExitCode(); code != s.exit {
		return fmt.Errorf("berth %s exited with %d, not %d", s.command, code, s.exit)
	}
	fmt.Printf("(exit code %d)\n", s.exit)
	return nil
}
