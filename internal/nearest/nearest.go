// Package nearest finds the name that a user most likely meant.
package nearest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Name returns the candidate closest to name, ignoring case, or "" when none
// is close enough to be a slip of the finger. Ties go to the first in the
// alphabet, so that the answer does not depend on the candidates' order.
func Name(name string, candidates []string) string {
	best, least := "", max(2, len(name)/3)+1
	for _, candidate := range candidates {
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if candidate == name || distance >= max(len(name), len(candidate)) {
			continue
		}
		if distance < least || distance == least && candidate < best {
			best, least = candidate, distance
		}
	}
	return best
}

// Hint returns `; did you mean "x"?` to end a message with, or "".
func Hint(name string, candidates []string) string {
	if best := Name(name, candidates); best != "" {
		return fmt.Sprintf("; did you mean %q?", best)
	}
	return ""
}
