//go:build node

// Package node holds the end-to-end tests that need real containers. Run them
// with `make test-node`.
package node

import (
	"os"
	"testing"

	"berth.dev/berth/e2e/harness"
	"berth.dev/berth/e2e/rig"
)

var suite rig.Suite

func TestMain(m *testing.M) { os.Exit(suite.Main(m, harness.Options{RealNode: true})) }

// setup marks the test as parallel and gives it a namespace and a user.
func setup(t *testing.T) *rig.Env {
	t.Helper()
	t.Parallel()
	return suite.New(t)
}
