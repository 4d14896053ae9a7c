package inventory

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestAppendKeepsWhatARollbackNeedsAndLosesNoBlob(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var record Record
		last := map[Outcome]int{}
		for number := 1; number <= 30; number++ {
			revision := Revision{Outcome: Applying, Manifests: Blob{ID: fmt.Sprint(number)}}
			if number > 1 && rapid.Bool().Draw(t, "rollback") {
				revision.RollbackTo = rapid.SampledFrom(record.Revisions).Draw(t, "target").Number
			}
			record.Append(revision)

			for n := 1; n <= number; n++ {
				want := n > number-10 || slices.Contains([]int{last[Ready], max(last[Ready], last[Unverified]), revision.RollbackTo}, n)
				kept, loose := record.Revision(n) != nil, slices.Contains(record.stored.loose, Blob{ID: fmt.Sprint(n)})
				if kept != want || loose == want {
					t.Fatalf("after %d, revision %d: kept = %t and loose = %t, want kept = %t", number, n, kept, loose, want)
				}
				if kept && n < number && record.Revision(n).Outcome == Applying {
					t.Fatalf("revision %d is still applying after %d", n, number)
				}
			}
			outcome := rapid.SampledFrom([]Outcome{Failed, Applying, Pending, Errored, Interrupted, Ready, Unverified}).Draw(t, "outcome")
			record.Latest().Outcome, last[outcome] = outcome, number
		}
	})
}
