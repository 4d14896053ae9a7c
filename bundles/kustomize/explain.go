package kustomize

import (
	"regexp"
	"strings"
)

// explain returns the text of an error from kustomize without the parts that
// quote input: whole patches, generators' literals, values, and URLs' credentials.
func explain(err error) string {
	message := err.Error()
	for _, quoting := range []string{
		"(?s) with config: `.*`",
		`(?s) \[patch: ".*"\]`,
		`(?is)[\s,:]*node contents:.*`,
		"(?s) `[^`]*`",
		`(?s): map\[(string|interface ?\{\})\]interface ?\{\}\{.*`,
		`(?s) in object \{.*`,
	} {
		message = regexp.MustCompile(quoting).ReplaceAllString(message, "")
	}
	if before, _, ok := strings.Cut(message, "literal sources "); ok {
		message = before + "a generator has a literal that is not KEY=VALUE"
	}
	return withoutCredentials(strings.TrimSpace(message))
}

// withoutCredentials removes the user and password of each URL in text, and any
// query but one that only picks a Git ref.
func withoutCredentials(text string) string {
	text = regexp.MustCompile(`(?i)(https?:/+)[^/\s]*@`).ReplaceAllString(text, "$1")
	return regexp.MustCompile(`(?i)https?:/[^\s?]*\?[^\s'"]*`).ReplaceAllStringFunc(text, func(url string) string {
		if base, query, _ := strings.Cut(url, "?"); !strings.HasPrefix(query, "ref=") || strings.Contains(query, "&") {
			return base
		}
		return url
	})
}
