//go:build unix

package report_test

import (
	"os"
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

// screen is the far end of a pseudo-terminal.
type screen struct {
	t              *testing.T
	file, terminal *os.File
	written        []byte
}

func openScreen(t *testing.T) *screen {
	t.Helper()
	file, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = terminal.Close(), file.Close() })
	return &screen{t: t, file: file, terminal: terminal}
}

func (s *screen) resize(columns uint16) {
	if err := pty.Setsize(s.file, &pty.Winsize{Cols: columns, Rows: 20}); err != nil {
		s.t.Fatal(err)
	}
}

// await returns the last frame, or what follows the live view, once it matches.
func (s *screen) await(pattern string) string {
	buffer, wanted := make([]byte, 1<<16), regexp.MustCompile(pattern)
	newFrame := regexp.MustCompile(regexp.QuoteMeta(ansi.CursorHomePosition) + "|" + regexp.QuoteMeta(ansi.ResetModeAltScreenSaveCursor))
	for {
		n, err := s.file.Read(buffer)
		if err != nil {
			s.t.Fatal(err)
		}
		s.written = append(s.written, buffer[:n]...)
		frames := newFrame.Split(string(s.written), -1)
		if last := strings.ReplaceAll(ansi.Strip(frames[len(frames)-1]), "\r", ""); wanted.MatchString(last) {
			return last
		}
	}
}

func TestLiveViewOnATerminal(t *testing.T) {
	t.Run("in colour", func(t *testing.T) { watchLiveView(t, "") })
	t.Run("NO_COLOR", func(t *testing.T) { watchLiveView(t, "1") })
}

func watchLiveView(t *testing.T, noColor string) {
	t.Helper()
	screen := openScreen(t)
	screen.resize(120)
	printer, err := report.New(report.Options{
		Stdout: screen.terminal, Stderr: screen.terminal, Getenv: environment(map[string]string{"NO_COLOR": noColor}),
	})
	if err != nil {
		t.Fatal(err)
	}
	printer.Event(apply.Event{Instance: "shop", Namespace: "prod", Phase: apply.Waiting, Total: 5001})
	for i := range 5000 {
		state := []health.State{health.Ready, health.Pending}[i%2]
		printer.Event(apply.Event{Instance: "shop", Namespace: "prod", Object: new(item("Job", string(state)+strconv.Itoa(i), apply.Created, state, ""))})
	}
	printer.Event(apply.Event{Instance: "shop", Namespace: "prod", Object: new(crashing())})
	frame := screen.await(`(?s)2500/5001.*2500 ready\nfailed +Deployment/web.*DATABASE_URL.*more not ready`)
	if strings.Contains(frame, "Job/ready") || strings.Count(frame, "\n") >= 20 {
		t.Errorf("got:\n%s", frame)
	}

	screen.resize(60)
	for line := range strings.Lines(screen.await(`(?s)\n1 failed.*more not ready`)) {
		if ansi.StringWidth(line) >= 60 {
			t.Errorf("%q does not fit", line)
		}
	}

	done := make(chan error)
	go func() { done <- printer.Result(failedApply(), nil) }()
	screen.await(`(?s)^shop not ready.*unchanged +1 object\n$`)
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	written := string(screen.written)
	if strings.Count(written, ansi.SetModeAltScreenSaveCursor) != 1 || strings.Count(written, ansi.ResetModeAltScreenSaveCursor) != 1 {
		t.Error("the view did not enter and leave the alternate screen once")
	}
	if !strings.Contains(written, ansi.CursorHomePosition+ansi.EraseScreenBelow+ansi.ResetModeAltScreenSaveCursor) {
		t.Error("the alternate screen was not cleared before it was left")
	}
	if colored := regexp.MustCompile("\x1b\\[[0-9;]*m").MatchString(written); colored != (noColor == "") {
		t.Errorf("colour: %v", colored)
	}
}
