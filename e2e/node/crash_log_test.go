//go:build node

package node

import (
	"fmt"
	"testing"
)

func TestErrorAboveAStackTraceIsShownWhileBerthWaits(t *testing.T) {
	e := setup(t)
	crashing := app{
		script:    `echo starting; echo "Exception in thread main: no schema at $URL"; for i in $(seq 60); do echo "    at com.example.Frame.call(Frame.java:$i)"; done; exit 1`,
		container: probe + fmt.Sprintf(fromSecret, "database", "url"), beside: secret,
	}
	// The grace period never ends, so there is no final report that could show the log.
	run := e.Start("apply", "app", "-f", e.Write("app.yaml", crashing.yaml()), "--grace=1h")
	// The kubelet may report the failed probe, which also shows the log, before the exit.
	run.AwaitOutput(`exited with code 1`)
	run.AwaitOutput(`(?s)│ Exception in thread main: no schema at \*\*\*.*│ \[50 more\].*Frame.java:60`)
	t.Log(run.Output())
	run.Kill().NeverSays("correct-horse")
}
