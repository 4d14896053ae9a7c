package kustomize

import "testing"

func TestWithoutCredentials(t *testing.T) {
	for text, want := range map[string]string{
		"from 'https://u:p@example.com/r.git?ref=v1': no": "from 'https://example.com/r.git?ref=v1': no",
		"lstat /a/https:/token@example.com/r":             "lstat /a/https:/example.com/r",
		`Get "https://example.com/a.yaml?token=t": no`:    `Get "https://example.com/a.yaml": no`,
	} {
		if got := withoutCredentials(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
