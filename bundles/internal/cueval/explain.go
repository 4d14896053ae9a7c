package cueval

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cuelang.org/go/cue"
	cueerrors "cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/literal"
	"cuelang.org/go/cue/token"

	"berth.dev/berth/bundles/internal/secrets"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/redact"
	"berth.dev/berth/object"
)

const (
	maxProblems = 10
	maxMessage  = 300
	maxCauses   = 3
)

// An Explainer turns CUE's errors into a line for each wrong field.
//
// CUE quotes the values that it rejects, and values computed from them. Which
// of those are secret cannot be known of a build that failed, so a string is
// shown only if it stands in a public file that the error points at.
type Explainer struct {
	// File is reported for an error without a position.
	File string
	// Public returns the text of a file that holds no user's values, or else "".
	// Nil means that there is no such file.
	Public func(file string) string
	// Secrets are masked wherever they appear, quoted or not.
	Secrets []string
}

// A Problem is everything that CUE has to say about one field.
type Problem struct {
	Path   []cue.Selector
	Errors []cueerrors.Error
}

// Explain returns an [object.InputError] for each of err's problems.
func (e Explainer) Explain(err error) error {
	return Join(lists.Map(Problems(err), e.Describe))
}

// Join joins the first few distinct errors, and counts the rest.
func Join(errs []error) error {
	seen := map[string]bool{}
	errs = slices.DeleteFunc(errs, func(err error) bool {
		if err == nil || seen[err.Error()] {
			return true
		}
		seen[err.Error()] = true
		return false
	})
	if len(errs) > maxProblems {
		errs = append(errs[:maxProblems], fmt.Errorf("and %d more; fix these first", len(errs)-maxProblems))
	}
	return errors.Join(errs...)
}

// Problems groups err by field. When a disjunction fails, CUE complains about
// each alternative; only the one that matched deepest tells the user anything,
// so a field is left out if one below it has a problem.
func Problems(err error) []Problem {
	var problems []Problem
	index, parents := map[string]int{}, map[string]bool{}
	for _, cause := range cueerrors.Errors(err) {
		path := cause.Path()
		if len(path) == 0 {
			problems = append(problems, Problem{Errors: []cueerrors.Error{cause}})
			continue
		}
		key := strings.Join(path, "\x00")
		if _, seen := index[key]; !seen {
			index[key] = len(problems)
			problems = append(problems, Problem{Path: selectors(path)})
		}
		problems[index[key]].Errors = append(problems[index[key]].Errors, cause)
		for depth := range path {
			parents[strings.Join(path[:depth], "\x00")] = true
		}
	}
	return slices.DeleteFunc(problems, func(problem Problem) bool {
		return len(problem.Path) > 0 && parents[strings.Join(problem.Errors[0].Path(), "\x00")]
	})
}

func selectors(path []string) []cue.Selector {
	parsed := make([]cue.Selector, len(path))
	for i, step := range path {
		if index, err := strconv.Atoi(step); err == nil && index >= 0 {
			parsed[i] = cue.Index(index)
		} else if one := cue.ParsePath(step); one.Err() == nil && len(one.Selectors()) == 1 {
			parsed[i] = one.Selectors()[0]
		} else {
			parsed[i] = cue.Str(step)
		}
	}
	return parsed
}

// Says reports whether one of the problem's messages holds phrase.
func (p Problem) Says(phrase string) bool {
	return slices.ContainsFunc(p.Errors, func(cause cueerrors.Error) bool {
		format, _ := cause.Msg()
		return strings.Contains(format, phrase)
	})
}

// Incomplete reports whether the problem is a value that is missing, not one
// that is wrong.
func (p Problem) Incomplete() bool {
	return p.Says("incomplete") || p.Says("non-concrete") || p.Says("required") || p.Says("invalid interpolation")
}

// Positions returns the places involved.
func (p Problem) Positions() []token.Pos {
	var positions []token.Pos
	for _, cause := range p.Errors {
		positions = append(positions, cueerrors.Positions(cause)...)
	}
	return positions
}

// Describe gives a problem in CUE's own words, shortened and masked.
func (e Explainer) Describe(problem Problem) error {
	message := e.Message(problem)
	if len(problem.Path) > 0 {
		message = cue.MakePath(problem.Path...).String() + ": " + message
	}
	var places []object.Origin
	for _, position := range problem.Positions() {
		if place := OriginAt(position); !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	if len(places) == 0 {
		// The YAML decoder has its positions in the message only.
		place := object.Origin{File: e.File}
		if strings.HasPrefix(message, e.File+":") {
			message = strings.TrimPrefix(message[len(e.File)+1:], " ")
			line, rest, _ := strings.Cut(message, ": ")
			if number, err := strconv.Atoi(line); err == nil {
				place.Line, message = number, rest
			}
		}
		return Errorf(place, "%s", message)
	}
	if len(places) > 1 {
		message += " (see " + places[1].String() + ")"
	}
	return Errorf(places[0], "%s", message)
}

// Message returns the problem's first few messages, without path or position.
func (e Explainer) Message(problem Problem) string {
	var messages []string
	for _, cause := range problem.Errors {
		message := e.Mask(problem, messageOf(cause))
		if !strings.Contains(message, "errors in empty disjunction") && !slices.Contains(messages, message) {
			messages = append(messages, message)
		}
	}
	return cmp.Or(strings.Join(messages[:min(len(messages), maxCauses)], "; "), "matches none of the alternatives")
}

// messageOf returns an error's message and those of its causes.
func messageOf(err error) string {
	var parts []string
	for ; err != nil; err = errors.Unwrap(err) {
		cause, ok := err.(cueerrors.Error) //nolint:errorlint // each link of the chain is read by itself
		if !ok {
			parts = append(parts, err.Error())
			break
		}
		format, args := cause.Msg()
		args = slices.Clone(args)
		for i, arg := range args {
			if text := fmt.Sprint(arg); Brief(text) != text {
				args[i] = Brief(text)
			}
		}
		if part := fmt.Sprintf(format, args...); part != "" && !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ": ")
}

// Brief abbreviates a printed struct or list, and returns other text as it is.
func Brief(printed string) string {
	switch {
	case strings.HasPrefix(printed, "{"):
		return "{...}"
	case strings.HasPrefix(printed, "["):
		return "[...]"
	}
	return printed
}

// Mask makes text about a problem fit to show: on one line, short, and without
// the strings that are not known to be public.
func (e Explainer) Mask(problem Problem, text string) string {
	// A match starts with a word only if the string after it is not a value: a
	// pattern, the name of something missing, or a token that the parser wanted.
	scalars := regexp.MustCompile(`(?s)(?:[=!]~|(?:reference|package|field|for|used:|expected|found|missing|file|character) )?` +
		`(?:#*""".*?"""#*|#+".*?"#+|"(?:[^"\\]|\\.)*"|\B'(?:[^'\\]|\\.)*')|\b[0-9][0-9.]*\b`)
	text = scalars.ReplaceAllStringFunc(text, func(scalar string) string {
		if slices.Contains(e.Secrets, scalar) {
			return masked
		}
		if !strings.ContainsAny(scalar[:1], `#"'`) || e.isPublic(problem, scalar) {
			return scalar
		}
		return masked
	})
	text = regexp.MustCompile(`(found '(?:IDENT|INT|FLOAT)') \S+`).ReplaceAllString(text, "$1")
	if slices.ContainsFunc(problem.Path, func(step cue.Selector) bool { return redact.LooksSecret(step.String()) || step.String() == "value" }) {
		// A password without quotes is read as a reference.
		text = regexp.MustCompile(`reference "[^_#][^"]*" not found`).ReplaceAllString(text, "reference "+masked+" not found; if it is text, put it in quotes")
	}
	text = secrets.Of(e.Secrets...).String(text)
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > maxMessage {
		return string(runes[:maxMessage]) + "..."
	}
	return string(runes)
}

func (e Explainer) isPublic(problem Problem, quoted string) bool {
	text, err := literal.Unquote(quoted)
	if err != nil || slices.Contains(e.Secrets, text) {
		return false
	}
	return text == "" || e.Public != nil && slices.ContainsFunc(problem.Positions(), func(position token.Pos) bool {
		return strings.Contains(e.Public(position.Filename()), `"`+text+`"`)
	})
}
