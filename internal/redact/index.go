package redact

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
)

// minLength is the length in bytes of the shortest value that is hidden.
const minLength = 6

// span is the part of a text from start up to end.
type span struct{ start, end int }

// index finds any of many strings with one look-up for each byte of text.
// Encodings are undone in the text rather than stored for every value.
type index struct {
	known map[string]struct{}
	// lengths lists the lengths of the known strings by their first bytes.
	lengths map[string][]int
}

func (x *index) add(s string) {
	if len(s) < minLength {
		return
	}
	if x.known == nil {
		x.known, x.lengths = map[string]struct{}{}, map[string][]int{}
	}
	x.known[s] = struct{}{}
	lengths := x.lengths[s[:minLength]]
	if at, found := slices.BinarySearch(lengths, len(s)); !found {
		x.lengths[s[:minLength]] = slices.Insert(lengths, at, len(s))
	}
}

func (x *index) find(text string) []span {
	var spans []span
	for start := 0; start+minLength <= len(text); start++ {
		for _, length := range x.lengths[text[start:start+minLength]] {
			if start+length > len(text) {
				break
			}
			if _, ok := x.known[text[start:start+length]]; ok {
				spans = append(spans, span{start, start + length})
			}
		}
	}
	return spans
}

// findBase64 decodes each run of base64 characters at all four alignments, so
// it also finds a value inside a longer one, as in a basic-auth header.
func (x *index) findBase64(text string) []span {
	const shortest = minLength * 4 / 3
	var spans []span
	for start := 0; start < len(text); start++ {
		end := start
		for end < len(text) && isBase64(text[end]) {
			end++
		}
		padded := len(text) - len(strings.TrimLeft(text[end:], "="))
		for from := start; from < start+4 && end-from >= shortest; from++ {
			decoded := decodeBase64(text[from:end])
			for _, s := range x.find(decoded) {
				to := from + (s.end*4+2)/3
				if strings.TrimSpace(decoded[s.end:]) == "" {
					to = padded
				}
				spans = append(spans, span{from + s.start*4/3, to})
			}
		}
		start = end
	}
	return spans
}

func isBase64(c byte) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || isDigit(c) || c == '+' || c == '/' || c == '-' || c == '_'
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

// decodeBase64 decodes an unpadded run in the standard or the URL-safe alphabet.
func decodeBase64(run string) string {
	if len(run)%4 == 1 {
		run = run[:len(run)-1]
	}
	run = strings.ReplaceAll(strings.ReplaceAll(run, "-", "+"), "_", "/")
	// The alphabet and the length are right, so this cannot fail.
	decoded, _ := base64.RawStdEncoding.DecodeString(run)
	return string(decoded)
}

// findByteLists finds values as Go prints a []byte, "[115 101]" or
// "{0x73, 0x65}": the API server quotes a Secret's data in this way.
func (x *index) findByteLists(text string) []span {
	var spans []span
	for at := 0; at < len(text); at++ {
		var decoded []byte
		var places []span
		for at < len(text) && isDigit(text[at]) {
			end := len(text) - len(strings.TrimLeft(text[at:], "0123456789abcdefx"))
			value, err := strconv.ParseUint(text[at:end], 0, 8)
			if err != nil {
				at = end
				break
			}
			decoded, places = append(decoded, byte(value)), append(places, span{at, end})
			at = len(text) - len(strings.TrimLeft(text[end:], ", "))
		}
		for _, s := range x.find(string(decoded)) {
			spans = append(spans, span{places[s.start].start, places[s.end-1].end})
		}
	}
	return spans
}
