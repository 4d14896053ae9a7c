package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
	k8sjson "sigs.k8s.io/json"
)

// decodeJSON fills in s from a stream of JSON values. It returns an error only
// if the text is not JSON; other errors go into s. The YAML parser cannot be
// used, since it supports neither JSON streams nor surrogate pairs.
func (s *section) decodeJSON(limits *budget) error {
	decoder := json.NewDecoder(bytes.NewReader(s.text))
	offset, counted := s.offset, 0
	for {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return s.explainJSON(int(decoder.InputOffset()))
		}
		end := int(decoder.InputOffset())
		start := end - len(raw)
		offset, counted = offset+countLines(s.text[counted:start]), start
		s.addJSON(s.text[start:end], offset, limits)
	}
}

func (s *section) addJSON(text []byte, offset int, limits *budget) {
	// A field follows a comma or a brace, so its colon would count it twice.
	if err := checkTokens(countTokens(text)-bytes.Count(text, []byte(`": `)), offset+1); err != nil {
		s.errs = append(s.errs, err)
		return
	}
	var value any
	repeated, err := k8sjson.UnmarshalStrict(text, &value, k8sjson.DisallowDuplicateFields)
	switch {
	case err != nil:
		s.errs = append(s.errs, errorAt(offset+1, "a number in this JSON value is out of range; put it in quotes if it is text"))
	case tooDeep(value, 0):
		s.errs = append(s.errs, &lineError{offset + 1, errTooDeep})
	case len(repeated) > 0:
		c := converter{offset: offset, limits: limits, allowRepeatedKeys: s.allowRepeatedKeys}
		c.value(outline(text), 0)
		s.errs, s.rejected = append(s.errs, c.errs...), append(s.rejected, value)
	case value != nil:
		s.documents = append(s.documents, document{value, offset + 1, lineFinder(offset, func() *yaml.Node { return outline(text) }), nil})
	}
}

// explainJSON finds the line of the error in the value that begins at start. The
// library's message is left out, because it quotes the text.
func (s *section) explainJSON(start int) error {
	rest := bytes.TrimRight(s.text[start:], " \t\r\n")
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(rest, new(json.RawMessage))); ok {
		start += max(0, int(syntax.Offset)-1)
	}
	return errorAt(s.offset+1+countLines(s.text[:start]), "invalid JSON; check the commas, quotes and brackets on this line and the one before")
}

func tooDeep(value any, depth int) bool {
	if depth > maxDepth {
		return true
	}
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			if tooDeep(field, depth+1) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return tooDeep(item, depth+1) })
	}
	return false
}

// outline returns the structure, strings and lines of a valid JSON value as a YAML
// tree, so that both formats place their errors by the same code.
func outline(text []byte) *yaml.Node {
	decoder := json.NewDecoder(bytes.NewReader(text))
	open := []*yaml.Node{{}}
	line, counted := 1, 0
	for {
		token, err := decoder.Token()
		if err != nil {
			return open[0].Content[0]
		}
		end := int(decoder.InputOffset())
		line, counted = line+countLines(text[counted:end]), end
		node, parent := &yaml.Node{Line: line}, open[len(open)-1]
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			node.Kind, open = yaml.MappingNode, append(open, node)
		case json.Delim('['):
			node.Kind, open = yaml.SequenceNode, append(open, node)
		default:
			node.Kind, node.Tag, node.Style = yaml.ScalarNode, "!!str", yaml.DoubleQuotedStyle
			node.Value, _ = token.(string)
		}
		parent.Content = append(parent.Content, node)
	}
}
