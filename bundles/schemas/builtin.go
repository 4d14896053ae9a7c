package schemas

import (
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"
	"cuelang.org/go/encoding/jsonschema"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// goNames holds what modules use of Kubernetes' Go packages and OpenAPI leaves
// out: constants, such as #ProtocolTCP, and the names of their types. Each
// package is a line "-- IMPORT-PATH" and then CUE. The tests keep it up to date.
//
//go:embed go_names.txt
var goNames string

const (
	metaPackage     = "k8s.io/apimachinery/pkg/apis/meta/v1"
	corePackage     = "k8s.io/api/core/v1"
	resourcePackage = "k8s.io/apimachinery/pkg/api/resource"
	gvkExtension    = "x-kubernetes-group-version-kind"
)

// fromOpenAPI sorts schemas such as io.k8s.api.apps.v1.Deployment into packages.
func fromOpenAPI(all spec.Definitions) ([]Package, error) {
	byPackage := map[string]spec.Definitions{}
	for id, s := range all {
		importPath, name, ok := placeOf(id)
		if !ok {
			continue
		}
		fixKind(&s)
		eachSchema(&s, func(s *spec.Schema) { simplify(s, importPath) })
		if byPackage[importPath] == nil {
			byPackage[importPath] = spec.Definitions{}
		}
		byPackage[importPath][name] = s
	}
	if byPackage[corePackage] == nil || byPackage[metaPackage] == nil {
		return nil, errors.New("the server's OpenAPI v3 lacks the core kinds; use Kubernetes 1.27 or later")
	}
	// OpenAPI writes these two out wherever they are used.
	byPackage[metaPackage]["TypeMeta"] = *new(spec.Schema).Typed("object", "").SetProperty("apiVersion", *spec.StringProperty()).SetProperty("kind", *spec.StringProperty())
	byPackage[corePackage]["ResourceList"] = *spec.MapProperty(spec.RefSchema(importRef(resourcePackage, "Quantity")))

	paths := slices.Sorted(maps.Keys(byPackage))
	packages := make([]Package, len(paths))
	var converting errgroup.Group
	for i, importPath := range paths {
		converting.Go(func() (err error) {
			if packages[i], err = convertBuiltIn(importPath, byPackage[importPath]); err != nil {
				return fmt.Errorf("%s: %w", importPath, err)
			}
			return nil
		})
	}
	return packages, converting.Wait()
}

// placeOf returns the Go package and type that a schema was made from.
func placeOf(id string) (importPath, name string, ok bool) {
	rest, ok := strings.CutPrefix(id, "io.k8s.")
	place := "k8s.io/" + strings.ReplaceAll(rest, ".", "/")
	return path.Dir(place), path.Base(place), ok
}

// fixKind allows only a kind's own apiVersion and kind, but does not fill them in:
// a StatefulSet's volumeClaimTemplates would get them too.
func fixKind(s *spec.Schema) {
	var kinds []schema.GroupVersionKind
	if s.Extensions.GetObject(gvkExtension, &kinds) != nil || len(kinds) != 1 || s.Properties == nil {
		return
	}
	for field, value := range map[string]string{"apiVersion": kinds[0].GroupVersion().String(), "kind": kinds[0].Kind} {
		s.Properties[field] = spec.Schema{SchemaProps: spec.SchemaProps{Enum: []any{value}}}
	}
}

// simplify rewrites what would be slow or wrong in CUE.
func simplify(s *spec.Schema, importPath string) {
	// OpenAPI 3.0 wraps a reference that has a description.
	if len(s.AllOf) == 1 {
		s.Ref, s.AllOf = s.AllOf[0].Ref, nil
	}
	if id := s.Ref.String(); id != "" {
		target, name, _ := placeOf(path.Base(id))
		if s.Ref = spec.MustCreateRef(importRef(target, name)); target == importPath {
			s.Ref = spec.MustCreateRef("#/definitions/" + name)
		}
	}
	// A quantity or a port is one of two plain types.
	if len(s.OneOf) > 0 {
		s.AnyOf, s.OneOf, s.Format = s.OneOf, nil, ""
	}
	// The published enums leave out values that the server takes, such as "" for a toleration's effect.
	if s.Type.Contains("string") {
		s.Enum = nil
	}
	if s.Type.Contains("object") && len(s.Properties) == 0 && s.AdditionalProperties == nil {
		s.AdditionalProperties = &spec.SchemaOrBool{Allows: true}
	}
	// These defaults are only Go's zero values, so the fields stay required.
	s.Default, s.Extensions = nil, nil
	// Modules give bytes where the server wants base64. No JSON type names them, so the type is left open.
	if s.Format == "byte" {
		s.Type, s.Format = nil, ""
	}
}

func convertBuiltIn(importPath string, definitions spec.Definitions) (Package, error) {
	file, err := convert(importPath, definitions, jsonschema.VersionKubernetesAPI)
	if err != nil {
		return Package{}, err
	}
	orderAsInGo(importPath, file)
	_, section, _ := strings.Cut(goNames, "-- "+importPath+"\n")
	section, _, _ = strings.Cut(section, "\n-- ")
	names, err := parser.ParseFile("", section)
	if err != nil {
		return Package{}, err
	}
	spacing := token.NewSection
	for _, declaration := range names.Decls {
		if _, served := definitions[strings.TrimPrefix(labelOf(declaration), "#")]; !served {
			ast.SetRelPos(declaration, spacing)
			file.Decls, spacing = append(file.Decls, declaration), token.Newline
		}
	}
	return printPackage(importPath, "k8s", file)
}
