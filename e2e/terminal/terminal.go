// Package terminal runs a program in a real pseudo-terminal and reads its screen.
package terminal

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
)

// Session is a program with a terminal of its own.
type Session struct {
	cmd  *exec.Cmd
	file *os.File
	done chan struct{}

	mu      sync.Mutex
	written []byte
}

// Start runs cmd in a terminal of that size.
func Start(cmd *exec.Cmd, columns, rows uint16) (*Session, error) {
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: columns, Rows: rows})
	if err != nil {
		return nil, err
	}
	s := &Session{cmd: cmd, file: file, done: make(chan struct{})}
	go s.read()
	return s, nil
}

func (s *Session) read() {
	defer close(s.done)
	buffer := make([]byte, 1<<16)
	for {
		n, err := s.file.Read(buffer)
		s.mu.Lock()
		s.written = append(s.written, buffer[:n]...)
		s.mu.Unlock()
		if err != nil {
			_, _ = s.cmd.Wait(), s.file.Close() // The exit code is the result.
			return
		}
	}
}

// Resize changes the size of the terminal.
func (s *Session) Resize(columns, rows uint16) error {
	return pty.Setsize(s.file, &pty.Winsize{Cols: columns, Rows: rows})
}

// Interrupt presses Ctrl-C.
func (s *Session) Interrupt() error {
	_, err := s.file.WriteString("\x03")
	return err
}

// Wait returns the exit code once the program has ended.
func (s *Session) Wait() int {
	<-s.done
	return s.cmd.ProcessState.ExitCode()
}

// Written returns every byte that the terminal has received.
func (s *Session) Written() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.written)
}

// Screen returns what is shown, with its colours: the last whole frame on the
// alternate screen, or else all that was written outside it.
func (s *Session) Screen() string {
	var normal strings.Builder
	for rest := strings.ReplaceAll(s.Written(), "\r", ""); rest != ""; {
		before, alternate, entered := strings.Cut(rest, ansi.SetModeAltScreenSaveCursor)
		normal.WriteString(before)
		var left bool
		if alternate, rest, left = strings.Cut(alternate, ansi.ResetModeAltScreenSaveCursor); entered && !left {
			frames := alternate[:max(0, strings.LastIndex(alternate, ansi.EraseScreenBelow))]
			frame := frames[max(0, strings.LastIndex(frames, ansi.CursorHomePosition)):]
			return strings.NewReplacer(ansi.CursorHomePosition, "", ansi.EraseLineRight, "").Replace(frame)
		}
	}
	return normal.String()
}

// Await returns the screen once its text matches a regular expression.
func (s *Session) Await(ctx context.Context, pattern string) (string, error) {
	wanted := regexp.MustCompile(pattern)
	for ended := false; ; {
		screen := s.Screen()
		if wanted.MatchString(ansi.Strip(screen)) {
			return screen, nil
		}
		if ended || ctx.Err() != nil {
			return "", fmt.Errorf("no match for %#q on the screen:\n%s", pattern, ansi.Strip(screen))
		}
		select {
		case <-s.done:
			ended = true
		case <-time.After(20 * time.Millisecond):
		}
	}
}
