//go:build node

package node

import (
	"cmp"
	"syscall"
	"testing"
)

func TestCauseIsNamedWhoeverApplied(t *testing.T) {
	t.Parallel()
	for name, tt := range faults() {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			e.Apply("test", tt.given)
			input := cmp.Or(tt.input, tt.yaml())
			run := e.Start("wait", "-f", e.Write("app.yaml", input), grace, endlessSettling)
			e.Apply("kubectl", input)
			run.AwaitOutput(tt.says)
			if tt.heals {
				run.Signal(syscall.SIGTERM)
				run.Wait().Exits(143)
				e.Berth("why", "--grace=1h").Exits(4).Says(tt.says)
				return
			}
			run.Wait().Exits(3).Says(tt.logs).NeverSays("correct-horse")
			eventuallySays(e, 3, tt.says+"(?s:.*)"+tt.logs, "why", grace, endlessSettling)
		})
	}
}
