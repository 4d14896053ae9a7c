package manifest

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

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
