package manifest

import (
	"bytes"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// lineFinder returns an [object.Object.LineOf]. Lines are wanted for errors
// only, so the syntax tree is not kept but built again on first use.
func lineFinder(offset int, parse func() *yaml.Node) func(path ...string) int {
	root := sync.OnceValue(parse)
	return func(path ...string) int {
		node := root()
		line := node.Line
		for _, step := range path {
			label, value := child(node, step)
			if value == nil {
				break
			}
			node, line = value, label.Line
		}
		return offset + line
	}
}

// child returns the field or item of node named step, and the node that starts it.
func child(node *yaml.Node, step string) (label, value *yaml.Node) {
	node = followAlias(node)
	if node.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i]
		}
		return nil, nil
	}
	var merged []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Tag == mergeTag {
			merged = append(merged, mergeSources(pair[1])...)
		} else if key, err := keyOf(pair[0]); err == nil && key == step {
			return pair[0], pair[1]
		}
	}
	for _, source := range merged {
		if label, value := child(source, step); value != nil {
			return label, value
		}
	}
	return nil, nil
}

// lineError is an error at a line of a file whose name is not known yet.
type lineError struct {
	line int
	err  error
}

func errorAt(line int, format string, args ...any) error {
	return &lineError{line: line, err: fmt.Errorf(format, args...)}
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }

func (e *lineError) Unwrap() error { return e.err }

const (
	templateAdvice = `if "{{" starts a template, render it first, or put the value in quotes`
	// maxSearched bounds the documents that are parsed again to place an error.
	maxSearched = 256 << 10
)

// syntaxError is an error of the YAML parser in text, which follows offset lines.
type syntaxError struct {
	text   []byte
	offset int
	err    error
}

func (e *syntaxError) Error() string { return "invalid YAML" }

// explain finds the line of the parser's error and adds advice. That is costly,
// so it is called only for an error that will be shown.
func (e *syntaxError) explain() error {
	text, offset := e.text, e.offset
	line, problem := 1, strings.TrimPrefix(e.err.Error(), "yaml: ")
	if rest, ok := strings.CutPrefix(problem, "line "); ok {
		number, rest, _ := strings.Cut(rest, ": ")
		line, _ = strconv.Atoi(number)
		problem = rest
	}
	if strings.HasPrefix(problem, "exceeded max depth") {
		return &lineError{offset + line, errTooDeep}
	}
	var badLine []byte
	if len(text) <= maxSearched {
		line, badLine = firstBadLine(text)
	}
	if strings.HasPrefix(problem, "unknown anchor") {
		// The name is left out: it may be a password that starts with a star.
		return errorAt(offset+line, `an alias has no anchor in this document; if the value starts with "*", put it in quotes`)
	}
	return &lineError{offset + line, fmt.Errorf("invalid YAML: %s; %s", problem, syntaxAdvice(problem, badLine, text))}
}

// firstBadLine finds the shortest start of text that fails as the whole does.
// The parser itself names the line where the enclosing block begins, which can
// be far above the error, or no line at all.
func firstBadLine(text []byte) (number int, line []byte) {
	// On the first line, the parser words its errors differently.
	text = slices.Concat([]byte{'\n'}, text)
	var ends []int
	end := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		ends = append(ends, end)
	}
	failure := func(text []byte) string {
		_, err := parseYAML(text)
		return fmt.Sprint(err)
	}
	whole := failure(text)
	number = max(1, sort.Search(len(ends)-1, func(i int) bool { return failure(text[:ends[i]]) == whole }))
	return number, text[ends[number-1]:ends[number]]
}

func syntaxAdvice(problem string, line, text []byte) string {
	indent := line[:len(line)-len(bytes.TrimLeft(line, " \t\u00a0"))]
	switch {
	case bytes.ContainsAny(indent, "\t\u00a0"):
		return "indent with spaces, not tabs or no-break spaces"
	case bytes.Contains(line, []byte("{{")):
		return templateAdvice
	case bytes.HasPrefix(line, []byte("```")):
		return "remove the Markdown code fence"
	case bytes.HasPrefix(line, []byte("<<<<<<<")):
		return "resolve the merge conflict"
	case strings.Contains(problem, "control characters"):
		return "remove them, such as a terminal's colour codes"
	case bytes.Contains(text, []byte(":\u00a0")):
		return "a colon in this document is followed by a no-break space; make it a plain space"
	default:
		return "check the indentation, quotes and brackets on this line and the one before"
	}
}
