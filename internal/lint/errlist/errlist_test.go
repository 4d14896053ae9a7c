package errlist

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

func TestSplitUndoesJoinsAndKeepsSentences(t *testing.T) {
	a, b := errors.New("a"), errors.New("b")
	sentence := fmt.Errorf("%w, because %w", a, b)
	wrapped := fmt.Errorf("reading: %w", errors.Join(a, b))
	for _, tt := range []struct {
		err  error
		want []error
	}{
		{nil, nil},
		{a, []error{a}},
		{errors.Join(a, nil, errors.Join(b, sentence), wrapped), []error{a, b, sentence, wrapped}},
	} {
		if got := Split(tt.err); !slices.Equal(got, tt.want) {
			t.Errorf("Split(%q) = %q, want %q", tt.err, got, tt.want)
		}
	}
}
