package module

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"

	"berth.dev/berth/object"
)

const (
	setFlag       = "--set"
	setStringFlag = "--set-string"
)

// An assignment is one key=value of --set.
type assignment struct {
	key   string
	path  []cue.Selector
	value ast.Expr
}

// assign lays each assignment in text over the values so far.
func (e *evaluation) assign(flag, text string) error {
	assignments, err := parseAssignments(text, flag == setFlag)
	if err != nil {
		return &object.InputError{Origin: object.Origin{File: flag}, Err: err}
	}
	for _, one := range assignments {
		origin := object.Origin{File: flag + " " + one.key}
		expr, err := nest(e.merged, one.path, one.value)
		if err != nil {
			return &object.InputError{Origin: origin, Err: err}
		}
		e.addLayer(layer{values: e.context.BuildExpr(expr), flag: flag, locate: func([]cue.Selector) object.Origin { return origin }})
	}
	return nil
}

// nest returns what puts value at path when laid over base.
func nest(base cue.Value, path []cue.Selector, value ast.Expr) (ast.Expr, error) {
	if len(path) == 0 {
		return value, nil
	}
	inner, err := nest(base.LookupPath(cue.MakePath(path[0])), path[1:], value)
	if err != nil {
		return nil, err
	}
	if path[0].LabelType() == cue.StringLabel {
		return ast.NewStruct(ast.NewString(path[0].Unquoted()), inner), nil
	}
	var items []ast.Expr
	if base.IncompleteKind() == cue.ListKind {
		for list, err := base.List(); err == nil && list.Next(); {
			items = append(items, ast.NewIdent("_"))
		}
	}
	switch index := path[0].Index(); {
	case index < len(items):
		items[index] = inner
	case index == len(items):
		items = append(items, inner)
	default:
		return nil, fmt.Errorf("index %d leaves a gap; the next item of the list is %d", index, len(items))
	}
	return ast.NewList(items...), nil
}

// parseAssignments reads a.b=1,c[0]=x,d={x,y}. A backslash makes the next
// character plain. Errors quote keys but never values, which may be secret.
func parseAssignments(text string, typed bool) ([]assignment, error) {
	var assignments []assignment
	for more := true; more; {
		key, rest, found := cut(text, '=')
		if _, _, stray := cut(key, ','); !found || stray {
			return nil, errors.New(`want key=value; write \, for a comma inside a value`)
		}
		path, err := parseKey(key)
		if err != nil {
			return nil, err
		}
		var value ast.Expr
		if strings.HasPrefix(rest, "{") {
			items, after, closed := cut(rest[1:], '}')
			if text, more = strings.CutPrefix(after, ","); !closed || !more && after != "" {
				return nil, fmt.Errorf(`%s: a list is written {a,b}; write a plain brace as \{`, key)
			}
			value = parseList(items, typed)
		} else {
			rest, text, more = cut(rest, ',')
			value = parseScalar(unescape(rest), typed)
		}
		assignments = append(assignments, assignment{key, path, value})
	}
	return assignments, nil
}

func parseKey(key string) ([]cue.Selector, error) {
	wellFormed := regexp.MustCompile(`(?s)^((?:[^\\\[]|\\.)+)((?:\[[0-9]{1,6}\])*)$`)
	var path []cue.Selector
	for _, step := range split(key, '.') {
		parts := wellFormed.FindStringSubmatch(step)
		if parts == nil {
			return nil, fmt.Errorf(`%q is not a valid key; write a.b or a[0].b, and \. for a dot inside a name`, key)
		}
		path = append(path, cue.Str(strings.ToValidUTF8(unescape(parts[1]), "\uFFFD")))
		for digits := range strings.FieldsFuncSeq(parts[2], func(r rune) bool { return r == '[' || r == ']' }) {
			index, _ := strconv.Atoi(digits) // the pattern allows nothing else
			path = append(path, cue.Index(index))
		}
	}
	return path, nil
}

func parseList(text string, typed bool) ast.Expr {
	list := ast.NewList()
	if text != "" {
		for _, item := range split(text, ',') {
			list.Elts = append(list.Elts, parseScalar(unescape(item), typed))
		}
	}
	return list
}

// parseScalar takes text for a number only if it is how that number prints, so
// that 007 and 1.20 stay what they are.
func parseScalar(text string, typed bool) ast.Expr {
	if !typed {
		return ast.NewString(text)
	}
	if text == "null" {
		return ast.NewNull()
	}
	if text == "true" || text == "false" {
		return ast.NewBool(text == "true")
	}
	digits, negative := strings.CutPrefix(text, "-")
	if !regexp.MustCompile(`^(0|[1-9][0-9]{0,17})(\.[0-9]*[1-9])?$`).MatchString(digits) || text == "-0" {
		return ast.NewString(text)
	}
	number := ast.NewLit(token.INT, digits)
	if strings.Contains(digits, ".") {
		number.Kind = token.FLOAT
	}
	if negative {
		return &ast.UnaryExpr{Op: token.SUB, X: number}
	}
	return number
}

// cut is [strings.Cut] at the first separator that is not escaped.
func cut(text string, separator byte) (before, after string, found bool) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case separator:
			return text[:i], text[i+1:], true
		}
	}
	return text, "", false
}

func split(text string, separator byte) []string {
	var parts []string
	for more := true; more; {
		var part string
		part, text, more = cut(text, separator)
		parts = append(parts, part)
	}
	return parts
}

func unescape(text string) string {
	return regexp.MustCompile(`(?s)\\(.)`).ReplaceAllString(text, "$1")
}
