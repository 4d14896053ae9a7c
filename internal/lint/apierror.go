package lint

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/lint/errlist"
	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/object"
)

// ExplainRefusal rewords the error of a server-side apply of obj as one short
// [*object.InputError] for each invalid field. crd defines obj's kind, or is nil.
// An error that is not about obj's content only gains the object's name. Either
// way, err stays reachable through [errors.As].
func ExplainRefusal(obj object.Object, err error, crd *unstructured.Unstructured) error {
	if err == nil {
		return nil
	}
	var problems []problem
	if apiErr, ok := errors.AsType[*apierrors.StatusError](err); ok {
		problems = explainer{obj, schemaOf(obj, crd)}.problems(apiErr.ErrStatus)
	}
	if len(problems) == 0 {
		return fmt.Errorf("%s: %w", nameOf(obj), err)
	}
	errs := make([]error, len(problems))
	for i, f := range problems {
		errs[i] = fieldError(obj, f.path, "%w", &reworded{f.text, err})
	}
	sortByLine(errs)
	return errlist.Join(slices.CompactFunc(errs, func(a, b error) bool { return a.Error() == b.Error() }))
}

// reworded keeps a cause reachable without showing it.
type reworded struct {
	text  string
	cause error
}

func (e *reworded) Error() string { return e.text }

func (e *reworded) Unwrap() error { return e.cause }

// problem is one thing that is wrong with the field at path.
type problem struct {
	path []string
	text string
}

type explainer struct {
	obj    object.Object
	schema fieldSchema
}

// problems parses the server's message, since only validation errors have structured causes.
func (e explainer) problems(status metav1.Status) []problem {
	message := status.Message
	if rest, ok := strings.CutPrefix(message, "failed to create typed patch object ("); ok {
		_, rest, _ = strings.Cut(rest, "): ")
		return e.schemaProblems(rest)
	}
	if _, rest, ok := strings.Cut(message, "strict decoding error: "); ok {
		var problems []problem
		for _, match := range regexp.MustCompile(`unknown field "([^"]+)"`).FindAllStringSubmatch(rest, -1) {
			problems = append(problems, e.unknownField(locate(e.obj.Object, match[1])))
		}
		return problems
	}
	if strings.Contains(message, "unable to convert unstructured object") || strings.Contains(message, "cannot be handled as a") {
		return e.undecodable(e.obj.Object, e.schema, nil)
	}
	var problems []problem
	if status.Reason == metav1.StatusReasonInvalid && status.Details != nil {
		for _, cause := range status.Details.Causes {
			problems = append(problems, e.invalid(cause)...)
		}
	}
	return problems
}

// schemaProblems reads the lines "PATH: PROBLEM" of structured-merge-diff.
func (e explainer) schemaProblems(list string) []problem {
	var problems []problem
	for line := range strings.SplitSeq(strings.TrimPrefix(list, "errors:\n  "), "\n  .") {
		where, reason, _ := strings.Cut(line, ": ")
		path := locate(e.obj.Object, where)
		expected, _, mismatch := strings.Cut(reason, ", got ")
		switch {
		case reason == "field not declared in schema":
			problems = append(problems, e.unknownField(path))
		case mismatch && strings.HasPrefix(expected, "expected "):
			problems = append(problems, e.wrongType(path, strings.TrimPrefix(expected, "expected ")))
		case strings.HasPrefix(reason, "duplicate entries for key"):
			problems = append(problems, e.at(path, "has "+shorten(reason)+"; remove one"))
		case strings.HasPrefix(reason, "element "):
			index, reason, _ := strings.Cut(strings.TrimPrefix(reason, "element "), ": ")
			problems = append(problems, e.badItem(extend(path, index), reason))
		case e.obj.GetKind() != "Secret" && reason != "":
			problems = append(problems, e.at(path, shorten(reason)))
		}
	}
	return problems
}

func (e explainer) badItem(path []string, reason string) problem {
	item, ok := valueAt(e.obj.Object, path...).(map[string]any)
	if !ok {
		return e.wrongType(path, "map")
	}
	// A misspelt key field is reported as a missing one.
	if names := e.schema.at(path).names(); len(names) > 0 {
		for _, key := range slices.Sorted(maps.Keys(item)) {
			if !slices.Contains(names, key) {
				return e.unknownField(extend(path, key))
			}
		}
	}
	if _, keys, ok := strings.Cut(reason, "omits "); ok {
		keys, _, _ = strings.Cut(keys, " (")
		return e.at(path, "omits "+keys+"; add what is missing")
	}
	return e.at(path, shorten(reason))
}

func (e explainer) at(path []string, text string) problem {
	return problem{path, strings.TrimSpace(formatPath(e.obj.Object, path) + " " + text)}
}

func (e explainer) unknownField(path []string) problem {
	if len(path) == 0 {
		return problem{nil, "a field is unknown to the server"}
	}
	if slices.Equal(path, []string{"sops"}) {
		return problem{path, "the object is encrypted with sops, and a custom resource is sent as it is; to have it decrypted, encrypt its kind too"}
	}
	parent, name := path[:len(path)-1], path[len(path)-1]
	names := e.schema.at(parent).names()
	advice := nearest.Hint(name, names)
	if slices.Contains(names, name) {
		advice = "; this cluster's version does not have it"
	} else if other := e.likelyParent(parent, name); other != "" {
		advice = fmt.Sprintf("; if it belongs in %s, check its indentation%s", other, strings.Replace(advice, "; did", "; or did", 1))
	}
	return problem{path, "unknown field " + formatPath(e.obj.Object, path) + cmp.Or(advice, "; remove it, or check its indentation")}
}

// likelyParent looks one level up and one down for a place where name is a field.
func (e explainer) likelyParent(parent []string, name string) string {
	var places [][]string
	for up := 1; up <= 2 && up < len(parent); up++ {
		places = append(places, parent[:len(parent)-up])
	}
	siblings, _ := valueAt(e.obj.Object, parent...).(map[string]any)
	for _, sibling := range slices.Sorted(maps.Keys(siblings)) {
		places = append(places, extend(parent, sibling), extend(parent, sibling, "0"))
	}
	for _, place := range places {
		if slices.Contains(e.schema.at(place).names(), name) {
			return formatPath(e.obj.Object, place)
		}
	}
	return ""
}

func (e explainer) wrongType(path []string, expected string) problem {
	word, _, _ := strings.Cut(expected, " ")
	want := map[string]string{
		"string":  "text; put it in quotes",
		"numeric": "a number; write one without quotes",
		"boolean": "a boolean; write true or false without quotes",
		"list":    `a list; start each item with "- "`,
		"map":     "a map; write it as key: value",
	}[word]
	return e.at(path, fmt.Sprintf("is %s, not %s", typeName(valueAt(e.obj.Object, path...)), cmp.Or(want, expected)))
}

// undecodable finds the values that do not fit their Go type, such as a bad
// quantity. The server refuses those without saying where they are.
func (e explainer) undecodable(value any, s fieldSchema, path []string) []problem {
	if expected := s.typeMismatch(value); expected != "" {
		return []problem{e.at(path, "is not "+expected)}
	}
	var problems []problem
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			problems = append(problems, e.undecodable(field, s.child(key), extend(path, key))...)
		}
	case []any:
		for i, item := range value {
			problems = append(problems, e.undecodable(item, s.child("0"), extend(path, strconv.Itoa(i)))...)
		}
	}
	return problems
}
