package cueval

import (
	"fmt"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/token"

	"berth.dev/berth/internal/userfile"
	"berth.dev/berth/object"
)

// At returns the value under the given field names.
func At(value cue.Value, names ...string) cue.Value {
	for _, name := range names {
		value = value.LookupPath(cue.MakePath(cue.Str(name)))
	}
	return value
}

// Descend follows path as far as value has it, and returns the value there and
// the number of steps taken.
func Descend(value cue.Value, path []cue.Selector) (cue.Value, int) {
	for depth, selector := range path {
		child := value.LookupPath(cue.MakePath(selector))
		if !child.Exists() {
			return value, depth
		}
		value = child
	}
	return value, len(path)
}

// Names returns the names of a struct's fields, optional ones included.
func Names(value cue.Value) []string {
	var names []string
	for fields, err := value.Fields(cue.Optional(true)); err == nil && fields.Next(); {
		names = append(names, fields.Selector().Unquoted())
	}
	return names
}

const rankEnd = "\x00"

// Ranked returns a name to parse a file under. CUE orders the fields of unified
// files by the files' names; this makes it go by rank. [OriginAt] undoes it.
func Ranked(rank int, name string) string {
	return fmt.Sprintf("%06d%s%s", rank, rankEnd, name)
}

// OriginOf returns the place where value was written.
func OriginOf(value cue.Value) object.Origin {
	return OriginAt(value.Pos())
}

// OriginAt returns a position, relative to the working directory if below it.
func OriginAt(position token.Pos) object.Origin {
	file := position.Filename()
	if _, name, ranked := strings.Cut(file, rankEnd); ranked {
		file = name
	}
	return object.Origin{File: userfile.ShortPath(file), Line: position.Line()}
}
