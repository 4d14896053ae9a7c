package userfile

import (
	"crypto/rand"
	"io"
	"strings"
	"testing"
)

func TestReadNamesTheFileAndTheCause(t *testing.T) {
	for _, c := range []struct {
		path  string
		stdin io.Reader
		want  string
	}{
		{Stdin, rand.Reader, "stdin: larger than the limit of 16 MiB"},
		{Stdin, nil, "stdin: standard input cannot be used here"},
		{"gone.cue", nil, "gone.cue: no such file or directory; check the path"},
		{".", nil, ".: is a directory"},
	} {
		if _, err := Read(c.path, c.stdin); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.path, err, c.want)
		}
	}
}
