package schemas

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"
	"k8s.io/client-go/kubernetes/scheme"
)

// goStructs holds the structs of the built-in kinds by IMPORT-PATH.NAME.
var goStructs = sync.OnceValue(func() map[string]reflect.Type {
	structs := map[string]reflect.Type{}
	var visit func(t reflect.Type)
	visit = func(t reflect.Type) {
		switch t.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			visit(t.Elem())
		case reflect.Struct:
			if name := t.PkgPath() + "." + t.Name(); structs[name] == nil {
				structs[name] = t
				for field := range t.Fields() {
					visit(field.Type)
				}
			}
		default:
		}
	}
	for _, t := range scheme.Scheme.AllKnownTypes() {
		visit(t)
	}
	return structs
})

func jsonNames(t reflect.Type) []string {
	var names []string
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		} else if field.Anonymous && field.Type.Kind() == reflect.Struct {
			names = append(names, jsonNames(field.Type)...)
		}
	}
	return names
}

// orderAsInGo puts the fields of each definition in the order of its Go struct,
// where OpenAPI sorts them by name. A schema's order reaches the text that a
// module marshals, and so its checksums, which must not change with the tool
// that vendored the schemas.
func orderAsInGo(importPath string, file *ast.File) {
	for _, declaration := range file.Decls {
		definition, ok := declaration.(*ast.Field)
		if !ok {
			continue
		}
		fields, isStruct := definition.Value.(*ast.StructLit)
		goStruct := goStructs()[importPath+"."+strings.TrimPrefix(labelOf(definition), "#")]
		if !isStruct || goStruct == nil {
			continue
		}
		names := jsonNames(goStruct)
		rank := func(field ast.Decl) int {
			if i := slices.Index(names, labelOf(field)); i >= 0 {
				return i
			}
			return len(names)
		}
		slices.SortStableFunc(fields.Elts, func(a, b ast.Decl) int { return rank(a) - rank(b) })
		for _, field := range fields.Elts {
			ast.SetRelPos(field, token.Newline)
		}
	}
}

func labelOf(declaration ast.Decl) string {
	field, ok := declaration.(*ast.Field)
	if !ok {
		return ""
	}
	label, _, _ := ast.LabelName(field.Label)
	return label
}
