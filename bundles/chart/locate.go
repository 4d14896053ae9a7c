package chart

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"berth.dev/berth/object"
)

// locate returns the place in the last layer that sets path.
func locate(layers []layer, path []string) (object.Origin, bool) {
	for _, l := range slices.Backward(layers) {
		if found := has(l.values, path); found && l.Locate != nil {
			return l.Locate(path), true
		} else if found {
			return object.Origin{File: l.Name, Line: lineOf(l.Data, path)}, true
		}
	}
	return object.Origin{}, false
}

func has(value any, path []string) bool {
	if len(path) == 0 {
		return true
	}
	switch value := value.(type) {
	case map[string]any:
		item, ok := value[path[0]]
		return ok && has(item, path[1:])
	case []any:
		i, err := strconv.Atoi(path[0])
		return err == nil && i >= 0 && i < len(value) && has(value[i], path[1:])
	}
	return false
}

// lineOf returns the line of path in YAML text, or of its nearest parent.
func lineOf(text []byte, path []string) (line int) {
	deepest := 0
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if decoder.Decode(&document) != nil || len(document.Content) == 0 {
			return line
		}
		node := document.Content[0]
		for depth, step := range path {
			var at int
			if node, at = child(node, step); node == nil {
				break
			}
			if depth >= deepest {
				deepest, line = depth, at
			}
		}
	}
}

func child(node *yaml.Node, step string) (found *yaml.Node, line int) {
	for i, item := range node.Content {
		if node.Kind == yaml.SequenceNode && strconv.Itoa(i) == step {
			return item, item.Line
		}
		if node.Kind == yaml.MappingNode && i%2 == 0 && item.Value == step {
			found, line = node.Content[i+1], item.Line
		}
	}
	return found, line
}

// formatPath writes path as --set takes it.
func formatPath(path []string) string {
	var text strings.Builder
	for i, step := range path {
		if _, err := strconv.Atoi(step); err == nil && i > 0 {
			text.WriteString("[" + step + "]")
			continue
		}
		if i > 0 {
			text.WriteByte('.')
		}
		text.WriteString(strings.ReplaceAll(step, ".", `\.`))
	}
	return text.String()
}
