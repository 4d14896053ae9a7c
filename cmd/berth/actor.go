package main

import (
	"cmp"
	"os"
	"os/user"

	"berth.dev/berth/apply"
)

// actor says who is running berth, from what the common CI systems offer.
func actor(getenv func(string) string) apply.Actor {
	who := apply.Actor{
		Name:   cmp.Or(getenv("GITHUB_ACTOR"), getenv("GITLAB_USER_LOGIN"), getenv("CIRCLE_USERNAME"), getenv("BUILDKITE_BUILD_CREATOR")),
		Commit: cmp.Or(getenv("GITHUB_SHA"), getenv("CI_COMMIT_SHA"), getenv("CIRCLE_SHA1"), getenv("BUILDKITE_COMMIT"), getenv("GIT_COMMIT")),
		JobURL: cmp.Or(getenv("CI_JOB_URL"), getenv("CIRCLE_BUILD_URL"), getenv("BUILDKITE_BUILD_URL"), getenv("BUILD_URL")),
	}
	if id := getenv("GITHUB_RUN_ID"); id != "" {
		who.JobURL = getenv("GITHUB_SERVER_URL") + "/" + getenv("GITHUB_REPOSITORY") + "/actions/runs/" + id
	}
	if who.Name == "" {
		who.Name = "unknown"
		if current, err := user.Current(); err == nil {
			who.Name = current.Username
		}
		if host, err := os.Hostname(); err == nil {
			who.Name += "@" + host
		}
	}
	return who
}
