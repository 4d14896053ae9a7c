package githistory_test

import (
	"os/exec"
	"strings"
	"testing"

	"berth.dev/berth/internal/githistory"
)

func TestOnlyACommitCountsInALaterOne(t *testing.T) {
	script := exec.CommandContext(t.Context(), "sh", "-ec", `git init -q .; for n in 1 2; do
		git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m $n; git tag v$n.0.0; git rev-parse HEAD; done`)
	script.Dir = t.TempDir()
	out, err := script.Output()
	if err != nil {
		t.Fatal(err)
	}
	first, second, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	for _, tt := range []struct {
		revision, commit string
		want             bool
	}{
		{first[:7], second, true},
		{second, first, false},
		{"v1.0.0", first, true},
		{"v1.0.0", second, false},
		{"v2.0.0", first, false},
		{"--help", first, false},
	} {
		if got := githistory.Containing(t.Context(), script.Dir, tt.revision)(tt.commit); got != tt.want {
			t.Errorf("%+v: got %t", tt, got)
		}
	}
}
