// Package cuerules compiles users' health rules, written in CUE in the format
// of timoni's healthChecks.
package cuerules

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	cueerrors "cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/token"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/cuelimit"
	"berth.dev/berth/object"
)

//go:embed schema.cue
var schemaCUE string

// Compile returns the rules of sets in the order in which a judge must ask
// them: an earlier set first, and within a set a kind before a whole group.
// Validation errors are reported as [object.InputError].
func Compile(sets []object.HealthRules) ([]health.Rule, error) {
	var rules []health.Rule
	var errs []error
	for _, set := range sets {
		compiled, err := bounded(func() ([]*rule, error) { return compileSet(set) })
		if errors.Is(err, cuelimit.ErrLimit) {
			return nil, inputErrorAt(set.File, token.NoPos, err)
		}
		errs = append(errs, err)
		for _, r := range compiled {
			rules = append(rules, r)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return rules, nil
}

func compileSet(set object.HealthRules) ([]*rule, error) {
	ctx, shared := cuecontext.New(), &evaluator{}
	checks, err := checksOf(ctx, set)
	if err != nil {
		return nil, err
	}
	entries, err := checks.Fields()
	if err != nil {
		return nil, inputErrorAt(set.File, checks.Pos(), errors.New("healthChecks must be a struct of named checks"))
	}
	var rules []*rule
	names := map[schema.GroupKind]string{}
	for entries.Next() {
		r := &rule{name: entries.Selector().Unquoted(), check: entries.Value(), file: set.File, context: ctx, evaluator: shared}
		if r.kind, err = targetOf(r.check); err != nil {
			return nil, inputErrorAt(set.File, r.check.Pos(), fmt.Errorf("health check %q: %w", r.name, err))
		}
		if other, taken := names[r.kind]; taken {
			return nil, inputErrorAt(set.File, r.check.Pos(), fmt.Errorf("health checks %q and %q cover the same objects; remove one", other, r.name))
		}
		names[r.kind] = r.name
		rules = append(rules, r)
	}
	slices.SortStableFunc(rules, func(a, b *rule) int { return cmp.Compare(b.kind.Kind, a.kind.Kind) })
	return rules, nil
}

func checksOf(ctx *cue.Context, set object.HealthRules) (cue.Value, error) {
	definitions := ctx.CompileString(schemaCUE)
	file := ctx.CompileString(set.CUE, cue.Filename(set.File), cue.Scope(definitions))
	if err := file.Validate(); err != nil {
		return cue.Value{}, located(set.File, err)
	}
	checks := file.LookupPath(cue.ParsePath("healthChecks"))
	if !checks.Exists() {
		return cue.Value{}, inputErrorAt(set.File, token.NoPos, errors.New("there is no top-level field healthChecks; put the checks under it"))
	}
	return checks, nil
}

// targetOf checks a check's shape and returns what it covers.
func targetOf(check cue.Value) (kind schema.GroupKind, err error) {
	if kind.Group, err = field(check, "group").String(); err != nil {
		return kind, errors.New(`set group to the API group of the kind, or to "" for the core group`)
	}
	if strings.Contains(kind.Group, "/") {
		return kind, fmt.Errorf("group %q holds a version; leave that out, as a check covers every version", kind.Group)
	}
	if value := field(check, "kind"); value.Exists() {
		if kind.Kind, err = value.String(); err != nil {
			return kind, errors.New("set kind to a string, or leave it out to cover the whole group")
		}
	}
	if !field(check, "current").Exists() {
		return kind, errors.New("set current to an expression that is true when the object is ready")
	}
	for _, q := range questions() {
		if value := field(check, q.field); value.IsConcrete() && value.Err() == nil && value.Kind() != cue.BoolKind {
			return kind, fmt.Errorf("%s must be true or false, not %s", q.field, value.Kind())
		}
	}
	return kind, nil
}

func field(v cue.Value, name string) cue.Value { return v.LookupPath(cue.MakePath(cue.Str(name))) }

func inputErrorAt(file string, pos token.Pos, err error) error {
	origin := object.Origin{File: file}
	if pos.Filename() == file {
		origin.Line = pos.Line()
	}
	return &object.InputError{Origin: origin, Err: err}
}

// located returns the first of CUE's errors, at its first place in file.
func located(file string, err error) error {
	first := cueerrors.Errors(err)[0]
	positions := cueerrors.Positions(first)
	if i := slices.IndexFunc(positions, func(pos token.Pos) bool { return pos.Filename() == file }); i >= 0 {
		return inputErrorAt(file, positions[i], first)
	}
	return inputErrorAt(file, token.NoPos, first)
}
