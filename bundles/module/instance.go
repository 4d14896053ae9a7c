package module

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/format"

	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/object"
)

// An evaluation makes one instance of a program.
type evaluation struct {
	*program
	context *cue.Context
	request Request
	source  object.Source
	// layers are the module's own values and then the user's, weakest first.
	layers []layer
	merged cue.Value
}

func (e *evaluation) instance() (object.Instance, error) {
	if err := e.mergeValues(); err != nil {
		return object.Instance{}, err
	}
	values := fmt.Sprint(e.merged)
	root, err := e.evaluateWith(values)
	if err == nil {
		err = validate(root)
	}
	if err != nil {
		return object.Instance{}, e.explain(err)
	}
	timoni := cueval.At(root, "timoni")
	if err := e.checkLayout(timoni); err != nil {
		return object.Instance{}, err
	}
	objects, objectsErr := e.objects(cueval.At(timoni, "apply"))
	rules, rulesErr := e.healthRules(cueval.At(timoni, "healthChecks"))
	if err := errors.Join(objectsErr, rulesErr); err != nil {
		return object.Instance{}, err
	}
	return object.Instance{
		Name:        e.request.Name,
		Namespace:   e.request.Namespace,
		Source:      e.source,
		Values:      values,
		HealthRules: rules,
		Secrets:     slices.Concat(e.request.Secrets, e.markedSecrets(cueval.At(root, "values"))),
		Objects:     objects,
	}, nil
}

func (e *evaluation) evaluateWith(values string) (cue.Value, error) {
	given := tags{
		name:          e.request.Name,
		namespace:     e.request.Namespace,
		moduleVersion: e.source.Version,
		kubeVersion:   strings.TrimPrefix(cmp.Or(e.request.KubeVersion, os.Getenv("TIMONI_KUBE_VERSION"), offlineKubeVersion), "v"),
	}
	if len(e.layers) == 1 {
		return e.evaluate(e.context, given, "")
	}
	return e.evaluate(e.context, given, valuesText(values))
}

func valuesText(values string) string {
	return "values: " + values
}

func validate(root cue.Value) error {
	if root.Err() != nil {
		return root.Validate()
	}
	for _, name := range []string{"instance", "apply"} {
		if part := cueval.At(root, "timoni", name); part.Exists() {
			if err := part.Validate(cue.Concrete(true), cue.Final()); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkLayout does the work of unifying timoni with #Timoni, which would make
// CUE check the closedness of every object once more.
func (e *evaluation) checkLayout(timoni cue.Value) error {
	if !timoni.Exists() {
		return cueval.Errorf(object.Origin{File: e.request.URL}, "package %s has no field timoni; declare it in timoni.cue", e.pkg)
	}
	errs := cueval.CheckFields(timoni, []string{"apiVersion", "instance", "apply"}, []string{"healthChecks", "kubeMinorVersion"})
	return errors.Join(errs, cueval.CheckAPIVersion(timoni))
}

// healthRules exports the module's checks as CUE text that needs no import of the module.
func (e *evaluation) healthRules(checks cue.Value) ([]object.HealthRules, error) {
	if !checks.Exists() || len(cueval.Names(checks)) == 0 {
		return nil, nil
	}
	file := &ast.File{}
	body := &ast.StructLit{}
	switch syntax := checks.Syntax(cue.InlineImports(true), cue.Attributes(false)).(type) {
	case *ast.File:
		for _, declaration := range syntax.Decls {
			switch declaration.(type) {
			case *ast.Package:
			case *ast.ImportDecl:
				file.Decls = append(file.Decls, declaration)
			default:
				body.Elts = append(body.Elts, declaration)
			}
		}
	case ast.Expr:
		body.Elts = []ast.Decl{&ast.EmbedDecl{Expr: syntax}}
	}
	file.Decls = append(file.Decls, &ast.Field{Label: ast.NewIdent("healthChecks"), Value: body})
	text, err := format.Node(file)
	if err != nil {
		return nil, fmt.Errorf("printing timoni.healthChecks: %w", err)
	}
	// A later status command has only this text, so check now that it compiles by itself.
	exported := cueval.At(cuecontext.New().CompileBytes(text), "healthChecks")
	var errs []error
	for _, name := range cueval.Names(checks) {
		group, _ := cueval.At(checks, name, "group").String()
		if kept, _ := cueval.At(exported, name, "group").String(); group == "" {
			errs = append(errs, cueval.Invalid(cueval.At(checks, name), "give the API group that the check is for"))
		} else if kept != group {
			errs = append(errs, cueval.Invalid(cueval.At(checks, name), "cannot be stored apart from the module; have it refer to fewer of the module's fields"))
		}
	}
	if len(errs) > 0 {
		return nil, cueval.Join(errs)
	}
	return []object.HealthRules{{File: e.name + " timoni.healthChecks", CUE: string(text)}}, nil
}
