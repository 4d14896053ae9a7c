//go:build unix

package report_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"

	"berth.dev/berth/apply"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/report"
)

func TestLiveViewOnATerminal(t *testing.T) {
	for _, noColor := range []string{"", "1"} {
		t.Run("NO_COLOR="+noColor, func(t *testing.T) {
			screen, terminal, err := pty.Open()
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _, _ = terminal.Close(), screen.Close() })
			resize := func(columns uint16) {
				if err := pty.Setsize(screen, &pty.Winsize{Cols: columns, Rows: 20}); err != nil {
					t.Fatal(err)
				}
			}
			var written string
			// await returns the last frame or what follows the live view, once it matches pattern.
			await := func(pattern string) string {
				buffer, wanted := make([]byte, 1<<16), regexp.MustCompile(pattern)
				for {
					n, err := screen.Read(buffer)
					if err != nil {
						t.Fatal(err)
					}
					written += string(buffer[:n])
					frames := strings.Split(strings.ReplaceAll(written, ansi.ResetModeAltScreenSaveCursor, ansi.CursorHomePosition), ansi.CursorHomePosition)
					if last := strings.ReplaceAll(ansi.Strip(frames[len(frames)-1]), "\r", ""); wanted.MatchString(last) {
						return last
					}
				}
			}

			resize(120)
			printer, err := report.New(report.Options{Stdout: terminal, Stderr: terminal, Getenv: environment(map[string]string{"NO_COLOR": noColor})})
			if err != nil {
				t.Fatal(err)
			}
			printer.Event(apply.Event{Instance: "shop", Namespace: "prod", Phase: apply.Waiting, Total: 5001})
			for i := range 5000 {
				state := []health.State{health.Ready, health.Pending}[i%2]
				printer.Event(apply.Event{Instance: "shop", Namespace: "prod", Object: new(item("Job", string(state)+strconv.Itoa(i), apply.Created, state, ""))})
			}
			printer.Event(apply.Event{Instance: "shop", Namespace: "prod", Object: new(crashing())})
			frame := await(`(?s)2500/5001.*2500 ready\nfailed +Deployment/web.*DATABASE_URL.*more not ready`)
			if strings.Contains(frame, "Job/ready") || strings.Count(frame, "\n") >= 20 {
				t.Errorf("got:\n%s", frame)
			}

			resize(60)
			for line := range strings.Lines(await(`(?s)\n1 failed.*more not ready`)) {
				if ansi.StringWidth(line) >= 60 {
					t.Errorf("%q does not fit", line)
				}
			}

			done := make(chan error)
			go func() { done <- printer.Result(failedApply(), nil) }()
			await(`(?s)^shop not ready.*unchanged +1 object\n$`)
			if err := <-done; err != nil {
				t.Fatal(err)
			}
			if strings.Count(written, ansi.SetModeAltScreenSaveCursor) != 1 || strings.Count(written, ansi.ResetModeAltScreenSaveCursor) != 1 {
				t.Error("the view did not enter and leave the alternate screen once")
			}
			if colored := regexp.MustCompile("\x1b\\[[0-9;]*m").MatchString(written); colored != (noColor == "") {
				t.Errorf("colour: %v", colored)
			}
		})
	}
}
