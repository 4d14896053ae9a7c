package manifest

import (
	"fmt"
	"slices"
	"strconv"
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
