// Package rig is what an end-to-end test holds: the real berth binary, a
// namespace and a user of its own, and ways to change the cluster behind
// berth's back. Every helper fails the test rather than return an error.
package rig

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"berth.dev/berth/e2e/harness"
)

// Suite is the binary and the cluster that a package's tests share.
type Suite struct {
	berth   string
	cluster *cluster
	sources sync.Once
}

// Main is the body of TestMain: it sets up, runs the tests and tears down.
func (s *Suite) Main(m *testing.M, opts harness.Options) int {
	// These tests mostly wait, so more of them fit than there are cores.
	_ = flag.Set("test.parallel", strconv.Itoa(max(6, runtime.GOMAXPROCS(0))))
	flag.Parse()
	ctx := context.Background()
	opts.Progress = os.Stderr
	if opts.RealNode {
		if err := harness.Isolate(ctx, os.Stderr); err != nil {
			return fail(err)
		}
	}
	running, err := harness.StartOrAttach(ctx, opts)
	if err != nil {
		return fail(err)
	}
	s.cluster = newCluster(running)
	// In the cluster's directory the binary is removed even if we are killed.
	dir, err := os.MkdirTemp(running.Dir, "bin-")
	if err == nil {
		s.berth, err = harness.BuildBerth(ctx, dir, raceFlag()...)
	}
	code := 1
	if err == nil {
		code = m.Run()
	}
	if err := errors.Join(err, os.RemoveAll(dir), running.Stop()); err != nil {
		return fail(err)
	}
	return code
}

func fail(err error) int {
	fmt.Fprintln(os.Stderr, "error:", err)
	return 1
}

// raceFlag gives berth the race detector when the tests have it.
func raceFlag() []string {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return []string{"-race"}
	}
	return nil
}

// noteSources reads the checkout's directories. go test reuses a result until
// something that the test read changes, and cannot see what the compiler read.
func noteSources(t testing.TB) {
	root, err := harness.Root()
	if err == nil {
		err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && path != root && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
				return fs.SkipDir
			}
			return err
		})
	}
	if err != nil {
		t.Fatal(err)
	}
}
