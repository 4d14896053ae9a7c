package manifest

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// section is the text between two "---" lines: one YAML document, or a stream
// of JSON values. Sections are decoded independently, as kubectl does.
type section struct {
	text []byte
	// offset is the number of lines before text.
	offset            int
	allowRepeatedKeys bool

	documents []document
	// rejected holds what could be decoded of the documents with errors.
	rejected []any
	errs     []error
}

// document is a decoded value that is not null.
type document struct {
	value  any
	line   int
	lineOf func(path ...string) int
	// itemLines saves parsing a YAML List, which may be huge, a second time.
	itemLines []int
}

// byteOrderMark turns up inside a stream when files are joined by cat.
const byteOrderMark = "\ufeff"

// split cuts text at its document markers. YAML allows no line of a scalar to
// look like one, so this needs no parsing.
func split(text []byte) ([]section, error) {
	var sections []section
	start, offset, position, lines := 0, 0, 0, 0
	for line := range bytes.Lines(text) {
		if rest, ok := cutMarker(line); ok {
			if len(sections) == maxSections {
				return nil, errorAt(lines+1, "the file has more than the limit of %d documents; split it into several instances", maxSections)
			}
			sections = append(sections, section{text: text[start:position], offset: offset})
			start, offset = position+len(line)-len(rest), lines
			if len(bytes.TrimSpace(rest)) == 0 || rest[0] == '#' {
				start, offset = position+len(line), lines+1
			}
		}
		position += len(line)
		lines++
	}
	last := text[start:]
	if len(last) > 0 && last[len(last)-1] != '\n' {
		// A block scalar must end the same way with or without a final newline.
		last = append(slices.Clip(last), '\n')
	}
	return append(sections, section{text: last, offset: offset}), nil
}

// cutMarker returns what follows "---" on a line that starts a document.
func cutMarker(line []byte) (rest []byte, ok bool) {
	rest, ok = bytes.CutPrefix(bytes.TrimPrefix(line, []byte(byteOrderMark)), []byte("---"))
	if !ok || len(rest) > 0 && rest[0] > ' ' && rest[0] != '#' {
		return nil, false
	}
	return bytes.TrimLeft(rest, " \t"), true
}

func (s *section) decode(limits *budget) {
	s.text = bytes.TrimPrefix(s.text, []byte(byteOrderMark))
	content := bytes.TrimLeft(s.text, " \t\r\n")
	if len(content) == 0 {
		return
	}
	if content[0] != '{' && content[0] != '[' {
		s.decodeYAML(limits)
		return
	}
	notJSON := s.decodeJSON(limits)
	if notJSON == nil {
		return
	}
	// YAML's flow style also opens with a brace, but rarely quotes its first key.
	s.documents, s.errs = nil, nil
	if !s.decodeYAML(limits) && content[0] == '{' && bytes.HasPrefix(bytes.TrimSpace(content[1:]), []byte{'"'}) {
		s.documents, s.errs = nil, []error{notJSON}
	}
}

// Text returns data as UTF-8 with no byte-order mark. Without a mark, data must
// be UTF-8 already. Bytes that are not text are an error that names their line.
// A carriage return that ends a line by itself becomes a line feed.
func Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("cannot decode the text: %w; save the file as UTF-8", err)
	}
	text = withoutLoneCR(text)
	// The UTF-16 decoder does not fail: it leaves U+FFFD in place of bad bytes.
	utf16 := len(data) > 0 && data[0] >= 0xfe
	bad := bytes.IndexByte(text, 0)
	if bad < 0 && (utf16 || !utf8.Valid(text)) {
		bad = bytes.IndexRune(text, utf8.RuneError)
	}
	if bad >= 0 {
		return nil, errorAt(1+countLines(text[:bad]), "the text is neither UTF-8 nor UTF-16 with a byte-order mark; save the file as UTF-8")
	}
	return text, nil
}

func withoutLoneCR(text []byte) []byte {
	if bytes.Count(text, []byte("\r")) == bytes.Count(text, []byte("\r\n")) {
		return text
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}

func countLines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }
