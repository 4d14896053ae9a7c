package lint

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"berth.dev/berth/object"
)

// fieldError returns an error about the field of obj at path.
func fieldError(obj object.Object, path []string, format string, args ...any) *object.InputError {
	origin := obj.Origin
	if len(path) > 0 {
		origin = obj.OriginOf(path...)
	}
	return &object.InputError{Origin: origin, Err: fmt.Errorf("%s: %w", nameOf(obj), fmt.Errorf(format, args...))}
}

func nameOf(obj object.Object) string {
	ref := object.RefOf(obj.Unstructured)
	if ref.Name == "" {
		ref.Name = obj.GetGenerateName()
	}
	// Quoting keeps control characters out of the message.
	quoted := strconv.Quote(ref.String())
	return quoted[1 : len(quoted)-1]
}

// typeName says what a value is without showing it.
func typeName(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case string:
		return "text"
	case bool:
		return "a boolean"
	case map[string]any:
		return "a map"
	case []any:
		return "a list"
	default:
		return "a number"
	}
}

// sortByLine orders errors that were found in the random order of a map.
func sortByLine(errs []error) {
	line := func(err error) int {
		if input, ok := errors.AsType[*object.InputError](err); ok {
			return input.Origin.Line
		}
		return 0
	}
	slices.SortFunc(errs, func(a, b error) int {
		return cmp.Or(cmp.Compare(line(a), line(b)), cmp.Compare(a.Error(), b.Error()))
	})
}
