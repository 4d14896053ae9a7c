package health

import (
	"regexp"
	"slices"
	"strings"
)

// Revision is the commit or version that a Flux or Argo CD object must have applied.
type Revision struct {
	// Wanted is a commit, a digest, a tag or a chart's version.
	Wanted string
	// ContainedIn, if set, reports whether the history of a commit includes Wanted.
	ContainedIn func(commit string) bool
}

var (
	hashPattern    = regexp.MustCompile(`^[0-9a-f]{7,64}$`)
	versionPattern = regexp.MustCompile(`^v?\d+\.\d+\.\d+`)
)

// isAmong reports whether one of the revisions that a controller reports is the wanted one, or contains it.
func (r *Revision) isAmong(reported []string) bool {
	return r == nil || slices.ContainsFunc(reported, r.matches)
}

func (r *Revision) matches(reported string) bool {
	if reported == "" {
		return false
	}
	name, hash := splitRevision(reported)
	wantedName, wantedHash := splitRevision(r.Wanted)
	switch {
	case wantedHash != "" && hash != "" && (strings.HasPrefix(hash, wantedHash) || strings.HasPrefix(wantedHash, hash)):
		return true
	// A branch keeps its name from one commit to the next, so only a version or a tag counts by name.
	case wantedHash == "" && (versionPattern.MatchString(name) || strings.HasPrefix(name, "refs/tags/")) && plainVersion(name) == plainVersion(wantedName):
		return true
	case reported == r.Wanted && versionPattern.MatchString(reported):
		return true
	}
	return hash != "" && r.ContainedIn != nil && r.ContainedIn(hash)
}

func plainVersion(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(name, "refs/tags/"), "v")
}

// splitRevision reads "main@sha1:HASH", "sha256:HASH", a bare hash, a version, or a chart's
// version to which Flux has added "+HASH".
func splitRevision(revision string) (name, hash string) {
	at := strings.LastIndexAny(revision, ":+")
	if hash = strings.ToLower(revision[at+1:]); !hashPattern.MatchString(hash) {
		return revision, ""
	}
	return revision[:max(strings.LastIndexAny(revision, "@+"), 0)], hash
}
