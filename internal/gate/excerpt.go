package gate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	tailLines = 10
	// Above the tail, an excerpt keeps this many lines of each rank.
	linesPerRank = 3
)

var (
	// stackFrame matches the lines of a stack trace in Go, the JVM, Python, Node.js, Ruby, .NET, PHP and Rust.
	stackFrame = regexp.MustCompile(`^\s+(at |from |File "|\.\.\. \d+ |\d+: )|^\t/|^at \S+\(|^#\d+ |^goroutine \d+ |^created by |^[\w./*()\[\]-]+\(.*\)$`)
	fatalLine  = regexp.MustCompile(`(?i)\b(panic|panicked|fatal|unhandled|uncaught)\b|^\s*caused by\b|^exception in thread|^F\d{4} `)
	errorLine  = regexp.MustCompile(`(?i)error\b|exception\b|\b(err|failed|cannot|unable|denied|refused|emerg|crit|critical)\b|^E\d{4} `)
)

// excerpt picks from a log the lines that explain a crash: its end, and the errors above that,
// which a stack trace would push out of view. It holds only those lines in memory.
type excerpt struct {
	count int
	tail  []logLine
	// above holds the last lines of each rank that have left the tail.
	above [ranks][]logLine
	// inTrace means that the latest line to leave the tail was part of a stack trace.
	inTrace bool
}

type logLine struct {
	number int
	text   string
}

// The ranks of a line. They are kept apart so that many errors do not crowd out one panic.
const (
	fatalRank = iota
	errorRank
	// headRank is the line above a stack trace, whatever its words.
	headRank
	ranks
)

func (x *excerpt) add(text string) {
	if strings.TrimSpace(text) == "" {
		return
	}
	x.count++
	if x.tail = append(x.tail, logLine{x.count, text}); len(x.tail) <= tailLines {
		return
	}
	line, next := x.tail[0], x.tail[1]
	x.tail = x.tail[1:]
	wasInTrace := x.inTrace
	// Python indents the source line under each frame.
	x.inTrace = stackFrame.MatchString(line.text) || wasInTrace && strings.TrimLeft(line.text, " \t") != line.text
	switch {
	case x.inTrace && !strings.HasPrefix(strings.TrimSpace(line.text), "Caused by"):
	case fatalLine.MatchString(line.text):
		x.keep(fatalRank, line)
	case errorLine.MatchString(line.text):
		x.keep(errorRank, line)
	case stackFrame.MatchString(next.text) && !wasInTrace:
		x.keep(headRank, line)
	}
}

func (x *excerpt) keep(rank int, line logLine) {
	if x.above[rank] = append(x.above[rank], line); len(x.above[rank]) > linesPerRank {
		x.above[rank] = x.above[rank][1:]
	}
}

// lines returns the excerpt in order, with a note wherever lines are left out.
func (x *excerpt) lines() []string {
	picked := slices.Concat(append(x.above[:], x.tail)...)
	slices.SortFunc(picked, func(a, b logLine) int { return a.number - b.number })
	var lines []string
	for i, line := range picked {
		if i > 0 && line.number > picked[i-1].number+1 {
			lines = append(lines, fmt.Sprintf("[%d more]", line.number-picked[i-1].number-1))
		}
		lines = append(lines, line.text)
	}
	return lines
}
