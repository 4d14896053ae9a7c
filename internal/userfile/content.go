package userfile

import (
	"bytes"
	"errors"
	"regexp"
	"strings"
	"sync"
)

// ErrEncrypted and ErrMasked complete a sentence that begins with a field's name.
var (
	ErrEncrypted = errors.New("is encrypted with sops; decrypt it first, as with sops --decrypt")
	ErrMasked    = errors.New("is the mask *** that berth prints in place of a secret; put the real value back")
)

// IsEncrypted reports whether text is or holds a value that sops has encrypted.
// A script that only looks for the prefix does not count.
func IsEncrypted(text string) bool {
	const prefix = "ENC[AES256_GCM,"
	return strings.HasPrefix(text, prefix) || strings.Contains(text, prefix+"data:")
}

// IsMasked reports whether text is what berth prints for a secret value, or for
// a URL with a secret password.
func IsMasked(text string) bool {
	return text == "***" || strings.Contains(text, "://") && strings.Contains(text, ":***@") && !strings.ContainsAny(text, " \n")
}

// errorMessage matches the start of a command's or a server's error that
// happens to be valid YAML or JSON.
var errorMessage = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(\{\s*)?"?((errors?|fatal|panic|[45]\d\d)(["\s][^\n]*)?:|` +
		`[\w .-]+"?:[^\n]*\b(not found|no such|denied|failed to|cannot|could not|unable to|unauthorized|forbidden|bad credentials)\b)`)
})

// CheckOutput refuses what a failed command leaves in the file that its output
// was redirected to: nothing, or an error message. Taking that for an empty
// input would prune what the file held. Call it for text that yields no object;
// a comment at the start marks a file that is meant to be so.
func CheckOutput(text []byte) error {
	const advice = "check the command that wrote it; if it is meant to hold nothing, delete it or begin it with a comment"
	text = bytes.TrimSpace(text)
	switch string(bytes.Trim(text, "- \t\r\n")) {
	case "", "null", "{}", "[]":
		return errors.New("the file is empty; " + advice)
	}
	if errorMessage().Match(text[:min(len(text), 1024)]) {
		return errors.New("the file holds an error message; " + advice)
	}
	return nil
}
