package plan

import (
	"testing"

	"berth.dev/berth/inventory"
)

func TestDefaultRollbackTarget(t *testing.T) {
	tests := []struct {
		latest inventory.Revision
		want   int
	}{
		{inventory.Revision{Outcome: inventory.Ready}, 1},
		{inventory.Revision{Outcome: inventory.Ready, Digest: "a"}, 2},
		{inventory.Revision{Outcome: inventory.Applying}, 1},
		{inventory.Revision{Outcome: inventory.Applying, RollbackTo: 1}, 1},
		{inventory.Revision{Outcome: inventory.Interrupted, RollbackTo: 1}, 1},
		{inventory.Revision{Outcome: inventory.Failed, RollbackTo: 1}, 2},
	}
	for _, tt := range tests {
		tt.latest.Number = 4
		record := &inventory.Record{Revisions: []inventory.Revision{
			{Number: 1, Digest: "a", Outcome: inventory.Ready}, {Number: 2, Digest: "b", Outcome: inventory.Unverified}, {Number: 3, Digest: "c", Outcome: inventory.Pending}, tt.latest,
		}}
		if got := RollbackTarget(record).Number; got != tt.want {
			t.Errorf("after %+v: got %d, want %d", tt.latest, got, tt.want)
		}
	}
}
