package module

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/literal"
	"cuelang.org/go/cue/token"

	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/object"
)

// ErrValueRequired says that the module needs a value which was not given.
var ErrValueRequired = errors.New("a value is required")

// A diagnosis traces CUE's errors back to what the user wrote. CUE sees only the
// merged values, and reports each error again wherever the value is used.
type diagnosis struct {
	*evaluation
	explainer cueval.Explainer
	// schema is the module's values without the user's.
	schema func() cue.Value
}

func (e *evaluation) explain(err error) error {
	d := diagnosis{evaluation: e}
	d.explainer = cueval.Explainer{
		File:    e.request.URL,
		Public:  e.publicText,
		Secrets: e.givenSecrets(),
	}
	d.schema = sync.OnceValue(func() cue.Value {
		root, _ := e.evaluateWith("{}") // an error here only costs hints
		return cueval.At(root, "values")
	})

	// An error in a given value causes errors in derived values and then in
	// templates, so only the first of these groups is reported.
	var inGiven, inDerived, others []error
	seen := map[string]bool{}
	for _, problem := range cueval.Problems(err) {
		path, ok := belowValues(problem.Path)
		if !ok {
			others = append(others, d.templateError(problem))
		} else if key := cue.MakePath(path...).String(); !seen[key] {
			seen[key] = true
			if _, written := d.lastLayerSetting(path); written || problem.Says("required") {
				inGiven = append(inGiven, d.valueError(problem, path))
			} else {
				inDerived = append(inDerived, d.valueError(problem, path))
			}
		}
	}
	return cmp.Or(cueval.Join(inGiven), cueval.Join(inDerived), cueval.Join(others))
}

// belowValues returns a path relative to the values, or to the config, which by
// convention is the values and the tags.
func belowValues(path []cue.Selector) ([]cue.Selector, bool) {
	for _, prefix := range []string{"values", "timoni.instance.config"} {
		if depth := strings.Count(prefix, ".") + 1; len(path) > depth && cue.MakePath(path[:depth]...).String() == prefix {
			return path[depth:], true
		}
	}
	return nil, false
}

func (d diagnosis) valueError(problem cueval.Problem, path []cue.Selector) error {
	name := valueName(path)
	writer, written := d.lastLayerSetting(path)
	declared := d.declaration(problem)
	switch {
	case !written && problem.Incomplete():
		return cueval.Errorf(d.nearestWritten(path), "%s: %w%s", name, ErrValueRequired, declared)
	case !written:
		return cueval.Errorf(d.nearestWritten(path), "%s: %s%s", name, d.explainer.Message(problem), declared)
	case problem.Says("field not allowed"):
		return cueval.Errorf(writer.locate(path), "%s: unknown field%s", name, d.suggestField(path))
	}
	given, _ := cueval.Descend(writer.values, path)
	wanted := constraints(problem, given)
	if len(wanted) == 0 {
		return cueval.Errorf(writer.locate(path), "%s: %s%s", name, d.explainer.Message(problem), declared)
	}
	constraint := d.explainer.Mask(problem, strings.Join(wanted, " | "))
	return cueval.Errorf(writer.locate(path), "%s: the %s given does not satisfy %s%s%s",
		name, given.IncompleteKind(), constraint, declared, suggestValue(writer, given, constraint))
}

// templateError describes a problem in a template. If one of the user's values is
// involved, the error points at that value.
func (d diagnosis) templateError(problem cueval.Problem) error {
	for _, position := range problem.Positions() {
		if position.Filename() != d.valuesFile() || len(d.layers) == 1 {
			continue
		}
		path := pathAt(d.packageClause()+valuesText(fmt.Sprint(d.merged)), position)
		if writer, written := d.lastLayerSetting(path); written && len(path) > 0 {
			return cueval.Errorf(writer.locate(path), "%s does not fit %s: %s%s",
				valueName(path), cue.MakePath(problem.Path...), d.explainer.Message(problem), d.declaration(problem))
		}
	}
	return d.explainer.Describe(problem)
}

func valueName(path []cue.Selector) string {
	return cue.MakePath(slices.Concat([]cue.Selector{cue.Str("values")}, path)...).String()
}

// lastLayerSetting returns the last layer that sets path.
func (e *evaluation) lastLayerSetting(path []cue.Selector) (layer, bool) {
	for _, candidate := range slices.Backward(e.layers) {
		if found, depth := cueval.Descend(candidate.values, path); depth == len(path) && found.IncompleteKind() != cue.TopKind {
			return candidate, true
		}
	}
	return layer{}, false
}

// nearestWritten returns the place where a value that is not there would go.
func (d diagnosis) nearestWritten(path []cue.Selector) object.Origin {
	for depth := range slices.Backward(path) {
		if writer, written := d.lastLayerSetting(path[:depth]); written && (depth > 0 || writer.flag == "") && len(d.layers) > 1 {
			return writer.locate(path[:depth])
		}
	}
	return object.Origin{File: d.request.URL}
}

// declaration returns " (file:line)" for the module's side of a problem, or "".
func (d diagnosis) declaration(problem cueval.Problem) string {
	positions := slices.DeleteFunc(problem.Positions(), func(position token.Pos) bool { return position.Filename() == d.valuesFile() })
	if len(positions) == 0 {
		return ""
	}
	best := slices.IndexFunc(positions, func(position token.Pos) bool {
		return len(problem.Path) > 0 && d.declares(position, problem.Path[len(problem.Path)-1])
	})
	return " (" + d.originInModule(positions[max(best, 0)]).String() + ")"
}

func (d diagnosis) suggestField(path []cue.Selector) string {
	last := path[len(path)-1]
	if last.LabelType() != cue.StringLabel {
		return "; remove it"
	}
	var known []string
	for _, parent := range schemasAt(d.schema(), path[:len(path)-1]) {
		known = append(known, cueval.Names(parent)...)
	}
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	if hint := nearest.Hint(last.Unquoted(), known); hint != "" {
		return hint
	}
	const listed = 12
	if len(known) == 0 || len(known) > listed {
		return "; remove it, or see the module's schema"
	}
	return "; the fields are " + strings.Join(known, ", ")
}

// schemasAt returns what schema allows at path: one value for each alternative,
// as of null | #Probe.
func schemasAt(schema cue.Value, path []cue.Selector) []cue.Value {
	if !schema.Exists() {
		return nil
	}
	if op, alternatives := schema.Eval().Expr(); op == cue.OrOp {
		var found []cue.Value
		for _, alternative := range alternatives {
			found = append(found, schemasAt(alternative, path)...)
		}
		return found
	}
	if len(path) == 0 {
		return []cue.Value{schema}
	}
	steps := []cue.Selector{path[0], cue.AnyIndex}
	if path[0].LabelType() == cue.StringLabel {
		steps = []cue.Selector{path[0], path[0].Optional(), path[0].Required(), cue.AnyString}
	}
	for _, step := range steps {
		if child := schema.LookupPath(cue.MakePath(step)); child.Exists() {
			return schemasAt(child, path[1:])
		}
	}
	return nil
}

// constraints returns what CUE compared the given value with, or nothing if its
// errors are of another kind.
func constraints(problem cueval.Problem, given cue.Value) []string {
	var literals, rules []string
	own := cueval.Brief(fmt.Sprint(given))
	for _, cause := range problem.Errors {
		format, args := cause.Msg()
		if len(args) < 2 || !strings.HasPrefix(format, "conflicting values") && !strings.HasPrefix(format, "invalid value") {
			continue
		}
		wanted := cueval.Brief(fmt.Sprint(args[1]))
		if strings.HasPrefix(format, "conflicting values") && sameScalar(wanted, own) {
			wanted = cueval.Brief(fmt.Sprint(args[0]))
		}
		switch {
		case slices.Contains(literals, wanted) || slices.Contains(rules, wanted):
		case strings.ContainsAny(wanted[:min(1, len(wanted))], `"-0123456789`) || wanted == "true" || wanted == "false" || wanted == "null":
			literals = append(literals, wanted)
		default:
			rules = append(rules, wanted)
		}
	}
	// A single literal beside a rule is only the default, so leave it out.
	if len(rules) > 0 && len(literals) == 1 {
		return rules
	}
	return append(literals, rules...)
}

// sameScalar compares printed values, which may be quoted in different ways.
func sameScalar(a, b string) bool {
	textA, errA := literal.Unquote(a)
	textB, errB := literal.Unquote(b)
	return a == b || errA == nil && errB == nil && textA == textB
}

func suggestValue(writer layer, given cue.Value, constraint string) string {
	alternatives := strings.Split(constraint, " | ")
	if text, err := given.String(); err == nil {
		var choices []string
		for _, alternative := range alternatives {
			if choice, err := literal.Unquote(alternative); err == nil {
				choices = append(choices, choice)
			}
		}
		return nearest.Hint(text, choices)
	}
	if !slices.Contains(alternatives, "string") || given.Kind()&(cue.NumberKind|cue.BoolKind) == 0 {
		return ""
	}
	if writer.flag == setFlag {
		return "; use " + setStringFlag
	}
	return "; put it in quotes"
}
