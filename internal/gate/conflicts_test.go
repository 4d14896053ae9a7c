package gate

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// version returns an object last written at a time, whose owners are given as
// "MANAGER:FIELD" or "MANAGER:FIELD:SUBRESOURCE", separated by commas.
func version(n int, at time.Time, owners string) *unstructured.Unstructured {
	var entries []any
	for owner := range strings.SplitSeq(owners, ",") {
		if parts := strings.Split(owner+":", ":"); len(parts) > 2 {
			entries = append(entries, map[string]any{
				"manager": parts[0], "subresource": parts[2], "time": at.Format(time.RFC3339),
				"fieldsV1": map[string]any{"f:data": map[string]any{"f:" + parts[1]: map[string]any{}}},
			})
		}
	}
	return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"resourceVersion": strconv.Itoa(n), "managedFields": entries}}}
}

func TestConflictDetectorTellsAConflictFromOrdinaryWrites(t *testing.T) {
	tests := []struct {
		name     string
		turns    [2]string
		versions int
		interval time.Duration
		want     string
	}{
		{"two take turns", [2]string{"a:x,c:y", "b:x,c:y"}, 5, 100 * time.Millisecond, `"a" and "b" fight over .data.x;`},
		{"one removes", [2]string{"a:x", "-"}, 5, time.Second, `"a" and a writer that removes what it sets fight over .data.x;`},
		{"a hand-over", [2]string{"a:x", "b:x"}, 3, time.Millisecond, ""},
		{"minutes apart", [2]string{"a:x", "b:x"}, 20, time.Minute, ""},
		{"each its own field", [2]string{"a:x,b:y", "b:y,a:x"}, 20, time.Millisecond, ""},
		{"a shared field", [2]string{"a:x,b:x", "b:x,a:x"}, 20, time.Millisecond, ""},
		{"the status", [2]string{"a:x:status", "b:x:status"}, 20, time.Millisecond, ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var r conflictDetector
			for n := range tt.versions {
				at := noon.Add(time.Duration(n) * tt.interval)
				r.observe(version(n, at, tt.turns[n%2]), true, at)
			}
			if !strings.HasPrefix(r.warning, tt.want) || tt.want == "" && r.warning != "" {
				t.Errorf("finding = %q, want %q", r.warning, tt.want)
			}
		})
	}
}

func TestConflictDetectorObservesOnlyAfterAControllersRecentWrite(t *testing.T) {
	tests := []struct {
		owners        string
		age           time.Duration
		existed, want bool
	}{
		{"injector:x", time.Second, true, true},
		{"injector:x", time.Minute, true, false},
		{"injector:x", 0, false, false},
		{"berth:x,kubectl-edit:y,kube-controller-manager:z,operator:s:status", 0, true, false},
	}
	for _, tt := range tests {
		t.Run(fmt.Sprint(tt), func(t *testing.T) {
			var r conflictDetector
			r.observe(version(1, noon.Add(-tt.age), tt.owners), tt.existed, noon)
			if r.observing(noon) != tt.want || r.observing(noon.Add(calmTime)) {
				t.Errorf("looks on until %s", r.until)
			}
		})
	}
}
