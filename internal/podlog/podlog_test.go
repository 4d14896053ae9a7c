package podlog

import (
	"slices"
	"strings"
	"testing"
)

func TestLongLinesDoNotEndALog(t *testing.T) {
	long, last := strings.Repeat("x", 2<<20), strings.Repeat("z", 4096)
	var got []string
	err := readLines(strings.NewReader("a\r\n\n"+long+"\n"+strings.Repeat("y", maxLine+1)+"\n"+last), func(line string) { got = append(got, line) })
	if want := []string{"a", "", long, "(berth left out a line of more than 16 MiB)", last}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %.50q, %v", got, err)
	}
}
