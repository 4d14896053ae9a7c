package redact

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
)

const (
	// minLength is the length in bytes of the shortest value that is hidden.
	minLength = 6
	// A longer string is indexed in pieces of this length. That bounds the work
	// for each byte of text, whatever the values are.
	pieceLength = 128
)

// span is the part of a text from start up to end.
type span struct{ start, end int }

// index finds any of many strings with one look-up for each byte of text.
// Encodings are undone in the text rather than stored for every value.
type index struct {
	known map[string]struct{}
	// lengths lists the lengths of the known strings by their first bytes.
	lengths map[string][]int
	// begins has the pairs of bytes that a known string begins with. It spares
	// most places in a text their look-up.
	begins *[256][256]bool
	// decoded is reused for each run of base64.
	decoded []byte
}

func (x *index) add(s string) {
	if len(s) < minLength {
		return
	}
	if len(s) > pieceLength {
		for start := 0; start < len(s); start += pieceLength {
			x.add(s[min(start, len(s)-pieceLength):][:pieceLength])
		}
		return
	}
	if x.known == nil {
		x.known, x.lengths, x.begins = map[string]struct{}{}, map[string][]int{}, new([256][256]bool)
	}
	x.known[s] = struct{}{}
	x.begins[s[0]][s[1]] = true
	lengths := x.lengths[s[:minLength]]
	if at, found := slices.BinarySearch(lengths, len(s)); !found {
		x.lengths[s[:minLength]] = slices.Insert(lengths, at, len(s))
	}
}

func (x *index) find(text []byte) []span {
	var spans []span
	for start := 0; start+minLength <= len(text); start++ {
		if !x.begins[text[start]][text[start+1]] {
			continue
		}
		for _, length := range x.lengths[string(text[start:start+minLength])] {
			if start+length > len(text) {
				break
			}
			if _, ok := x.known[string(text[start:start+length])]; ok {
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
		if end-start < shortest {
			start = end
			continue
		}
		padded := len(text) - len(strings.TrimLeft(text[end:], "="))
		run := []byte(standardAlphabet.Replace(text[start:end]))
		for from := start; from < start+4 && end-from >= shortest; from++ {
			decoded := x.decode(run[from-start:])
			for _, s := range x.find(decoded) {
				to := from + (s.end*4+2)/3
				if len(bytes.TrimSpace(decoded[s.end:])) == 0 {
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

// standardAlphabet turns URL-safe base64 into standard base64.
var standardAlphabet = strings.NewReplacer("-", "+", "_", "/")

// decode decodes an unpadded run. The result lasts until the next call.
func (x *index) decode(run []byte) []byte {
	if len(run)%4 == 1 {
		run = run[:len(run)-1]
	}
	// The alphabet and the length are right, so this cannot fail.
	x.decoded, _ = base64.RawStdEncoding.AppendDecode(x.decoded[:0], run)
	return x.decoded
}

// findByteLists finds values as Go prints a []byte, "[115 101]" or
// "{0x73, 0x65}": the API server quotes a Secret's data in this way.
func (x *index) findByteLists(text string) []span {
	if strings.Count(text, " ")+strings.Count(text, ",") < minLength-1 {
		return nil
	}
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
		for _, s := range x.find(decoded) {
			spans = append(spans, span{places[s.start].start, places[s.end-1].end})
		}
	}
	return spans
}
