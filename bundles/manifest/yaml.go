package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const mergeTag = "!!merge"

// decodeYAML fills in s and reports whether its syntax is valid.
func (s *section) decodeYAML(limits *budget) bool {
	if err := checkTokens(countTokens(s.text), s.offset+1); err != nil {
		s.errs = append(s.errs, err)
		return false
	}
	roots, err := parseYAML(s.text)
	if err != nil {
		s.errs = append(s.errs, &syntaxError{s.text, s.offset, err})
		return false
	}
	text := s.text
	for i, root := range roots {
		c := converter{offset: s.offset, limits: limits, allowRepeatedKeys: s.allowRepeatedKeys}
		value := c.value(root, 0)
		s.errs = append(s.errs, c.errs...)
		if value == nil || len(c.errs) > 0 {
			s.rejected = append(s.rejected, value)
			continue
		}
		s.documents = append(s.documents, document{value, s.offset + root.Line, lineFinder(s.offset, func() *yaml.Node {
			again, _ := parseYAML(text) // It has been parsed once.
			return again[i]
		}), itemLines(root, s.offset)})
	}
	return true
}

func itemLines(root *yaml.Node, offset int) []int {
	var lines []int
	if _, items := child(root, "items"); items != nil {
		for _, item := range followAlias(items).Content {
			lines = append(lines, offset+item.Line)
		}
	}
	return lines
}

// parseYAML returns the root of each document. A section holds more than one
// only when its lines end in a Unicode line separator.
func parseYAML(text []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, doc.Content...)
	}
}

// converter turns a syntax tree into the values of an unstructured object. The
// library's own decoding follows YAML 1.2, where kubectl follows 1.1, and takes
// quadratic time to find a repeated key.
type converter struct {
	offset            int
	limits            *budget
	allowRepeatedKeys bool
	// alias is the outermost alias being expanded.
	alias *yaml.Node
	// stopped is set when a limit is reached.
	stopped bool
	errs    []error
}

func (c *converter) fail(node *yaml.Node, err error) {
	// An error inside an alias has already been reported at its anchor.
	if c.alias == nil {
		c.errs = append(c.errs, &lineError{c.offset + node.Line, err})
	}
}

// withinLimits reports whether node is within the limits.
func (c *converter) withinLimits(node *yaml.Node, depth int) bool {
	if c.stopped {
		return false
	}
	var err error
	if c.alias != nil {
		err = c.limits.spendExpansion(len(followAlias(node).Value))
		node = c.alias
	}
	if depth > maxDepth {
		err = errTooDeep
	}
	if err != nil {
		c.errs, c.stopped = append(c.errs, &lineError{c.offset + node.Line, err}), true
	}
	return !c.stopped
}

var errTooDeep = fmt.Errorf("values are nested deeper than the limit of %d levels; "+
	"look for an unclosed bracket, or an alias inside its own anchor", maxDepth)

func (c *converter) value(node *yaml.Node, depth int) any {
	if !c.withinLimits(node, depth) {
		return nil
	}
	switch node.Kind {
	case yaml.MappingNode:
		return c.mapping(node, depth)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			items[i] = c.value(item, depth+1)
		}
		return items
	case yaml.AliasNode:
		// Each use gets a copy, so that changing one place leaves the others.
		if c.alias == nil {
			c.alias = node
			defer func() { c.alias = nil }()
		}
		return c.value(node.Alias, depth)
	default:
		value, err := scalar(node)
		if err != nil {
			c.fail(node, err)
		}
		return value
	}
}

func (c *converter) mapping(node *yaml.Node, depth int) map[string]any {
	fields := make(map[string]any, len(node.Content)/2)
	var merged []*yaml.Node
	repeated := false
	for i := 0; i < len(node.Content) && c.withinLimits(node.Content[i], depth); i += 2 {
		label, value := node.Content[i], node.Content[i+1]
		if label.Tag == mergeTag {
			merged = append(merged, mergeSources(value)...)
			continue
		}
		key, err := keyOf(label)
		if err == nil && node.Style == yaml.FlowStyle && label.Style == 0 && strings.Contains(key, ":") && isEmpty(value) {
			// The key is not quoted: in {password:x}, it holds the password.
			err = errors.New("a colon inside {...} needs a space after it")
		}
		if key == "stringData" {
			c.checkNoValueIsAComment(value)
		}
		if err != nil {
			c.fail(label, err)
			continue
		}
		before := len(fields)
		fields[key] = c.value(value, depth+1)
		// Report one key for each map, since a missing "---" repeats every key.
		if len(fields) == before && !repeated && !c.allowRepeatedKeys {
			repeated = true
			c.fail(label, c.repeatedKey(node, key, depth))
		}
	}
	for _, source := range merged {
		c.merge(fields, source, depth)
	}
	return fields
}

// checkNoValueIsAComment refuses "password: #abc", which YAML reads as no value.
func (c *converter) checkNoValueIsAComment(values *yaml.Node) {
	for i := 0; values.Kind == yaml.MappingNode && i < len(values.Content); i += 2 {
		label, value := values.Content[i], values.Content[i+1]
		if comment := label.LineComment + value.LineComment; isEmpty(value) && len(comment) > 1 && comment[1] != ' ' {
			c.fail(label, errors.New(`a value that starts with "#" is read as a comment; put it in quotes`))
		}
	}
}

func (c *converter) repeatedKey(node *yaml.Node, key string, depth int) error {
	first, _ := child(node, key)
	advice := "remove one"
	if depth == 0 && slices.Contains(objectFields, key) {
		advice = `remove one, or put a "---" line between two objects`
	}
	return fmt.Errorf("key %q is repeated (first at line %d); %s", key, c.offset+first.Line, advice)
}

// merge adds the fields of source that are not there yet.
func (c *converter) merge(fields map[string]any, source *yaml.Node, depth int) {
	more, ok := c.value(source, depth+1).(map[string]any)
	if !ok && !c.stopped {
		c.fail(source, errors.New(`"<<" merges maps only; give it an alias of a map, or a list of them`))
	}
	for key, value := range more {
		if _, set := fields[key]; !set {
			fields[key] = value
		}
	}
}

func mergeSources(value *yaml.Node) []*yaml.Node {
	if value.Kind == yaml.SequenceNode {
		return value.Content
	}
	return []*yaml.Node{value}
}

func followAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
