package gate

import (
	"slices"
	"strings"
	"testing"
)

func TestExcerptKeepsTheErrorAboveAStackTrace(t *testing.T) {
	noise := strings.Repeat("error: retrying\nserving\n", 20)
	for name, tt := range map[string]struct{ log, want string }{
		"Go":        {"panic: no config\n\n" + strings.Repeat("goroutine 1 [running]:\nmain.failed(0x1)\n\t/src/error.go:9 +0x1\n", 200), "panic: no config"},
		"JVM":       {"Exception in thread \"main\" A\n" + strings.Repeat("\tat a.Error.b(E.java:1)\n", 30) + "Caused by: no host\n" + strings.Repeat("\tat c.d(E.java:1)\n", 30), "Caused by: no host"},
		"Node.js":   {"TypeError: x is undefined\n" + strings.Repeat("    at run (/app/error.js:1:2)\n", 30), "TypeError: x is undefined"},
		"Python":    {"KeyError: 'URL'\n" + strings.Repeat("  File \"a.py\", line 1\n    raise Error()\n", 30) + "SystemExit", "KeyError: 'URL'"},
		"any words": {"the licence ran out\n" + strings.Repeat("\tfrom app.rb:1\n", 30), "the licence ran out"},
		"shutdown":  {"FATAL: disk full\n" + noise, "FATAL: disk full"},
	} {
		var x excerpt
		all := strings.Split(strings.TrimSpace(noise+tt.log), "\n")
		for _, line := range all {
			x.add(line)
		}
		got := x.lines()
		if !slices.Contains(got, tt.want) || got[len(got)-1] != all[len(all)-1] || len(got) > tailLines+2*ranks*linesPerRank {
			t.Errorf("%s: want %q and the last line in:\n%s", name, tt.want, strings.Join(got, "\n"))
		}
	}
}

func TestExcerptCountsWhatItLeavesOut(t *testing.T) {
	var x excerpt
	for line := range strings.FieldsSeq("start error a b 0 1 2 3 4 5 6 7 8 9") {
		x.add(line)
		x.add(" ")
	}
	if got := strings.Join(x.lines(), ","); got != "error,[2 more],0,1,2,3,4,5,6,7,8,9" {
		t.Errorf("got %s", got)
	}
}
