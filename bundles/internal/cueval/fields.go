package cueval

import (
	"errors"
	"slices"
	"strings"

	"cuelang.org/go/cue"

	"berth.dev/berth/internal/nearest"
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
