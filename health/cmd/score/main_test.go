package main

import (
	"strings"
	"testing"

	"berth.dev/berth/health"
)

func TestScoreCountsBothKindsOfMiss(t *testing.T) {
	t.Parallel()
	var cases strings.Builder
	for _, c := range [][2]string{{"Healthy", "Ready"}, {"Healthy", "Failed"}, {"Degraded", "Ready"}, {"Degraded", "Failed"}, {"Progressing", "Creating"}, {"Suspended", "Failed"}} {
		cases.WriteString(`{"label": "` + c[0] + `", "object": {"apiVersion": "example.com/v1", "kind": "Widget", "status": {"phase": "` + c[1] + `"}}}` + "\n")
	}
	got, err := score(strings.NewReader(cases.String()), health.NewJudge())
	if err != nil || got.healthy != 2 || got.unhealthy != 3 || got.falseReady != 1 || got.falseBlock != 1 || len(got.misses) != 2 {
		t.Errorf("got %+v, %v", got, err)
	}
}
