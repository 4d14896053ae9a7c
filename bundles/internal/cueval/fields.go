package cueval

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/token"

	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/internal/userfile"
	"berth.dev/berth/object"
)

// CheckFields reports the required fields that a struct lacks, and those it has
// that are neither required nor optional.
func CheckFields(value cue.Value, required, optional []string) error {
	fields, err := value.Fields()
	if err != nil {
		return Invalid(value, "want a struct, got %s", value.IncompleteKind())
	}
	known := slices.Concat(required, optional)
	var errs []error
	var meant []string
	for fields.Next() {
		name := fields.Selector().Unquoted()
		if slices.Contains(known, name) {
			continue
		}
		hint := nearest.Hint(name, known)
		if hint == "" {
			hint = "; the fields are " + strings.Join(known, ", ")
		}
		meant = append(meant, nearest.Name(name, known))
		errs = append(errs, Invalid(fields.Value(), "unknown field%s", hint))
	}
	for _, name := range required {
		if !At(value, name).Exists() && !slices.Contains(meant, name) {
			errs = append(errs, Invalid(value, "the field %s is missing; add it", name))
		}
	}
	return errors.Join(errs...)
}

// CheckAPIVersion reports an apiVersion field that is not timoni's.
func CheckAPIVersion(value cue.Value) error {
	field := At(value, "apiVersion")
	if version, _ := field.String(); field.Exists() && version != "v1alpha1" {
		return Invalid(field, `must be "v1alpha1"`)
	}
	return nil
}

// Invalid returns an error in value, with its position and path.
func Invalid(value cue.Value, format string, args ...any) error {
	return Errorf(OriginOf(value), "%s: "+format, append([]any{value.Path()}, args...)...)
}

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
