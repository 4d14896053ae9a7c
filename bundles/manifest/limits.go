package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"sync/atomic"
)

// The limits on input. They are stated in docs/input.md.
const (
	// maxBytes bounds all sources together.
	maxBytes = 64 << 20
	// maxSections bounds the documents of one file, empty ones included.
	maxSections = 200_000
	// maxTokens bounds the punctuation of one document, so that its syntax tree
	// fits in 512 MiB; see [countTokens].
	maxTokens = 400_000
	// maxTotalTokens bounds the punctuation of all sources together.
	maxTotalTokens = 4_000_000
	// maxDepth bounds the nesting of maps and lists.
	maxDepth = 200
	// maxExpansion bounds the bytes that aliases add to all sources together,
	// where each value counts as its text and valueCost.
	maxExpansion = 32 << 20
	valueCost    = 32
)

// ErrLimit matches the errors which say that the input as a whole is too large.
var ErrLimit = errors.New("the input is over a limit")

type limitError string

func (e limitError) Error() string { return string(e) }

func (limitError) Is(target error) bool { return target == ErrLimit }

// budget is what one call has used of the limits that its sources share.
type budget struct {
	bytes, tokens, expansion atomic.Int64
}

func (b *budget) spendTokens(text []byte) error {
	// A brace counts as four, since even an empty Go map takes much memory.
	if b.tokens.Add(int64(countTokens(text)+3*bytes.Count(text, []byte{'{'}))) > maxTotalTokens {
		return limitError(fmt.Sprintf("the input has more than the limit of %d fields and items; split it into several instances", maxTotalTokens))
	}
	return nil
}

func (b *budget) spendBytes(n int) error {
	if b.bytes.Add(int64(n)) > maxBytes {
		return limitError(fmt.Sprintf("the input is larger than the limit of %d MiB; split it into several instances", maxBytes>>20))
	}
	return nil
}

func (b *budget) spendExpansion(text int) error {
	if b.expansion.Add(int64(text+valueCost)) > maxExpansion {
		return limitError(fmt.Sprintf("aliases expand to more than the limit of %d MiB; look for aliases that repeat other aliases", maxExpansion>>20))
	}
	return nil
}

// countTokens counts the punctuation that can begin a value. A parser builds its
// whole tree before anything can count the nodes, of which there are at most
// two for each token, so this is what refuses a flood of tiny values in time.
func countTokens(text []byte) int {
	count := 0
	for i, c := range text {
		switch c {
		case ',', '[', '{', '?':
			count++
		case ':', '-':
			if i+1 == len(text) || text[i+1] <= ' ' {
				count++
			}
		}
	}
	return count
}

// checkTokens refuses a document whose syntax tree might not fit in memory.
func checkTokens(count, line int) error {
	if count > maxTokens {
		return errorAt(line, "the document has more than the limit of %d fields and items; "+
			`write its objects as separate documents, between "---" lines`, maxTokens)
	}
	return nil
}
