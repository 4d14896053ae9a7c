// Package githistory asks the user's git how two commits are related.
package githistory

import (
	"context"
	"os/exec"
	"regexp"
	"sync"
)

var commitPattern = regexp.MustCompile(`^[0-9a-fA-F]{7,64}$`)

// Containing returns a function that reports whether the repository at dir shows that a commit
// has revision in its history. Without git, a repository or either commit, it shows no such thing.
// A tag counts for its own commit alone: in a rollback to it, the release that still runs contains it too.
func Containing(ctx context.Context, dir, revision string) func(commit string) bool {
	isAncestor := func(older, newer string) bool {
		git := exec.CommandContext(ctx, "git", "merge-base", "--is-ancestor", "--end-of-options", older, newer) //nolint:gosec // neither can be an option
		git.Dir = dir
		return git.Run() == nil
	}
	var mu sync.Mutex
	answers := map[string]bool{}
	return func(commit string) bool {
		mu.Lock()
		defer mu.Unlock()
		if _, asked := answers[commit]; !asked {
			answers[commit] = isAncestor(revision, commit) && (commitPattern.MatchString(revision) || isAncestor(commit, revision))
		}
		return answers[commit]
	}
}
