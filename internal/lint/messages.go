package lint

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	ref.Name = cmp.Or(ref.Name, obj.GetGenerateName())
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

const (
	maxShownValue = 80
	maxShownText  = 400
)

// invalid rewords one cause of a failed validation.
func (e explainer) invalid(cause metav1.StatusCause) []problem {
	if strings.Contains(cause.Message, "some validation rules were not checked") {
		return nil
	}
	message := shorten(withoutDump(cause.Message, e.obj.GetKind() == "Secret"))
	if cause.Field == "" || cause.Field == "<nil>" {
		return []problem{{nil, message}}
	}
	return []problem{{locate(e.obj.Object, cause.Field), cause.Field + ": " + message}}
}

// withoutDump drops VALUE from "Invalid value: VALUE: DETAIL" unless it is a
// short scalar and no secret.
func withoutDump(message string, secret bool) string {
	if secret && strings.Contains(message, "invalid character") {
		return "Invalid value: must be JSON"
	}
	label, rest, ok := strings.Cut(message, " value: ")
	if !ok || strings.Contains(label, ":") {
		return message
	}
	// Values are JSON, or Go syntax on older servers. A CEL rule's message has none.
	composite := regexp.MustCompile(`^(null:|&?[\w.]*[{\[(])`).MatchString(rest)
	end := indexOutside(rest, ':')
	if composite || strings.HasPrefix(rest, `"`) && (secret || end > maxShownValue) {
		return label + " value" + rest[end:]
	}
	return message
}

// shorten keeps the first line: what follows it is a dump or a diff.
func shorten(text string) string {
	text, _, _ = strings.Cut(text, "\n")
	if example, _, ok := strings.Cut(text, ", regex used for validation is"); ok {
		text = example + ")"
	}
	if len(text) > maxShownText {
		// At a space, so that a token stays whole for the redactor to know it.
		text = text[:max(0, strings.LastIndexByte(text[:maxShownText], ' '))] + " ..."
	}
	return text
}
