package main

import (
	"strings"
	"testing"
	"time"
)

func TestTableComparesMediansWithTheFastestPeer(t *testing.T) {
	took := func(times ...int) (samples []sample) {
		for _, d := range times {
			samples = append(samples, sample{elapsed: time.Duration(d) * time.Second, requests: 7, bytes: 2 << 10, memory: 3 << 20})
		}
		return samples
	}
	table := results{
		{opInstall, berth}:     took(9, 1, 2),
		{opInstall, "kubectl"}: took(1, 20, 20),
		{opInstall, "kapp"}:    took(4, 6),
		{opDiff, berth}:        took(1),
	}.table()
	for _, row := range []string{
		"| install | berth | 2.000 | 1.000–9.000 | 7 | 2 | 3 | 2.50x (kapp) |\n",
		"| install | kapp | 5.000 | 4.000–6.000 | 7 | 2 | 3 |  |\n",
		"| diff | berth | 1.000 | 1.000–1.000 | 7 | 2 | 3 |  |\n",
	} {
		if !strings.Contains(table, row) {
			t.Errorf("no row %q in\n%s", row, table)
		}
	}
}
