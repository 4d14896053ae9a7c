// Package e2e runs the real berth binary against a real API server.
// docs/testing.md explains how to write and run these tests.
package e2e

import (
	"flag"
	"os"
	"testing"

	"berth.dev/berth/e2e/harness"
	"berth.dev/berth/e2e/rig"
)

var (
	suite  rig.Suite
	update = flag.Bool("update", false, "rewrite the expected files of scripts where cmp fails")
)

func TestMain(m *testing.M) { os.Exit(suite.Main(m, harness.Options{})) }

// setup marks the test as parallel and gives it a namespace and a user.
func setup(t *testing.T, options ...rig.Option) *rig.Env {
	t.Helper()
	t.Parallel()
	return suite.New(t, options...)
}

func TestScript(t *testing.T) {
	t.Parallel()
	suite.RunScripts(t, "testdata/script", *update)
}
