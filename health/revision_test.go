package health

import "testing"

func TestRevisionMatches(t *testing.T) {
	const commit, later = "0123456789abcdef0123456789abcdef01234567", "fedcba9876543210fedcba9876543210fedcba98"
	for _, tt := range []struct {
		wanted, reported string
		want             bool
	}{
		{commit, "main@sha1:" + commit, true},
		{commit[:7], commit, true},
		{commit[:4], commit, false},
		{"main@sha1:" + commit, "main@sha1:" + commit, true},
		{commit, "main@sha1:" + later, true},
		{later, "main@sha1:" + commit, false},
		{"main", "main@sha1:" + commit, false},
		{"main", "main", false},
		{"1.x", "1.x@sha1:" + commit, false},
		{"v1.2.3", "v1.2.3@sha1:" + commit, true},
		{"stable", "refs/tags/stable@sha1:" + commit, true},
		{"1.2.3", "v1.2.3", true},
		{"1.2.3", "1.2.30", false},
		{"1.2.3", "1.2.3-rc.1", false},
		{"1.2.3", "1.2.3+" + commit[:12], true},
		{commit, "1.2.3+" + commit[:12], true},
		{"1.2.3+" + later[:12], "1.2.3+" + commit[:12], false},
		{"sha256:" + commit, "latest@sha256:" + commit, true},
		{commit, "", false},
	} {
		r := &Revision{Wanted: tt.wanted, ContainedIn: func(hash string) bool { return tt.wanted == commit && hash == later }}
		if got := r.matches(tt.reported); got != tt.want {
			t.Errorf("wanting %q, %q matches: %t", tt.wanted, tt.reported, got)
		}
	}
}
