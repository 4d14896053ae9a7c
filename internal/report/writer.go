package report

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	// A reader that takes less than chunkSize in stallTime has stalled.
	chunkSize = 32 << 10
	stallTime = time.Second
)

var errStalled = errors.New("nothing reads it")

// Interruptible returns a writer to out that stops waiting for a stalled reader
// once done is closed, and fails from then on. A write to a full pipe cannot be
// cancelled, and would keep a command from ending on a timeout or a signal.
func Interruptible(out io.Writer, done <-chan struct{}) io.Writer {
	return &interruptible{out: out, done: done}
}

type interruptible struct {
	out  io.Writer
	done <-chan struct{}

	mu      sync.Mutex
	stalled bool
}

func (w *interruptible) Write(data []byte) (written int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for chunk := range slices.Chunk(data, chunkSize) {
		// A write that is abandoned must not keep the caller's buffer.
		if err := w.writeChunk(slices.Clone(chunk)); err != nil {
			return written, err
		}
		written += len(chunk)
	}
	return written, nil
}

func (w *interruptible) writeChunk(chunk []byte) error {
	if w.stalled {
		return errStalled
	}
	result := make(chan error, 1)
	go func() {
		_, err := w.out.Write(chunk)
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-w.done:
	}
	select {
	case err := <-result:
		return err
	case <-time.After(stallTime):
		w.stalled = true
		return errStalled
	}
}

// IsTerminal reports whether out writes to a terminal.
func IsTerminal(out io.Writer) bool { return term.IsTerminal(descriptor(out)) }

// descriptor returns the file descriptor behind out, or -1.
func descriptor(out io.Writer) int {
	switch out := out.(type) {
	case *interruptible:
		return descriptor(out.out)
	case *os.File:
		return int(out.Fd())
	}
	return -1
}
