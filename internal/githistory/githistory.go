// Package githistory asks the user's git how two commits are related.
package githistory

import (
	"context"
	"os/exec"
	"sync"
)

// Containing returns a function that reports whether the repository at dir shows that a commit
// has revision in its history. Without git, a repository or either commit, it shows no such thing.
func Containing(ctx context.Context, dir, revision string) func(commit string) bool {
	var mu sync.Mutex
	answers := map[string]bool{}
	return func(commit string) bool {
		mu.Lock()
		defer mu.Unlock()
		if _, asked := answers[commit]; !asked {
			git := exec.CommandContext(ctx, "git", "merge-base", "--is-ancestor", "--end-of-options", revision, commit) //nolint:gosec // neither can be an option
			git.Dir = dir
			answers[commit] = git.Run() == nil
		}
		return answers[commit]
	}
}
