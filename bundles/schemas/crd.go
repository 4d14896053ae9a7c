package schemas

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"
	"cuelang.org/go/encoding/jsonschema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"berth.dev/berth/object"
)

// crdSpec is the part of a CustomResourceDefinition that says what its objects look like.
type crdSpec struct {
	Group, Scope string
	Names        struct{ Kind, Singular string }
	Versions     []struct {
		Name   string
		Schema struct{ OpenAPIV3Schema *spec.Schema }
	}
}

// FromCRDs returns a package GROUP/SINGULAR/VERSION for each version of the CRDs
// among objects. It defines #KIND and #KINDSpec, without the status.
func FromCRDs(objects []object.Object) ([]Package, error) {
	var (
		packages []Package
		errs     []error
	)
	for _, obj := range objects {
		if obj.GroupVersionKind().GroupKind().String() != "CustomResourceDefinition.apiextensions.k8s.io" {
			continue
		}
		versions, err := fromCRD(obj)
		if err != nil {
			errs = append(errs, &object.InputError{Origin: obj.Origin, Err: fmt.Errorf("CustomResourceDefinition/%s: %w", obj.GetName(), err)})
		}
		packages = append(packages, versions...)
	}
	if len(packages)+len(errs) == 0 {
		return nil, errors.New("the input holds no CustomResourceDefinition; give the manifests that install the CRDs")
	}
	return packages, errors.Join(errs...)
}

func fromCRD(obj object.Object) ([]Package, error) {
	var crd crdSpec
	text, err := json.Marshal(obj.Object["spec"])
	if err == nil {
		err = json.Unmarshal(text, &crd)
	}
	if err != nil {
		return nil, fmt.Errorf("the spec is malformed: %w", err)
	}
	if len(crd.Versions) == 0 {
		return nil, errors.New("it has no spec.versions; use a CRD of apiextensions.k8s.io/v1")
	}
	var packages []Package
	for _, version := range crd.Versions {
		steps := []string{crd.Group, cmp.Or(crd.Names.Singular, strings.ToLower(crd.Names.Kind)), version.Name}
		if slices.ContainsFunc(steps, func(step string) bool { return len(validation.IsDNS1123Subdomain(step)) > 0 }) {
			return nil, errors.New("its group, singular name and versions must be DNS names")
		}
		if !ast.IsValidIdent(version.Name) || !ast.IsValidIdent("#"+crd.Names.Kind) || crd.Names.Kind == "" {
			return nil, fmt.Errorf("the kind %q and the version %q must be names that CUE allows", crd.Names.Kind, version.Name)
		}
		if version.Schema.OpenAPIV3Schema == nil {
			return nil, fmt.Errorf("version %s has no schema.openAPIV3Schema; use a CRD of apiextensions.k8s.io/v1", version.Name)
		}
		pkg, err := crd.convertVersion(strings.Join(steps, "/"), version.Name, *version.Schema.OpenAPIV3Schema)
		if err != nil {
			return nil, fmt.Errorf("the schema of version %s: %w", version.Name, err)
		}
		packages = append(packages, pkg)
	}
	return packages, nil
}

func (crd crdSpec) convertVersion(importPath, version string, root spec.Schema) (Package, error) {
	eachSchema(&root, leaveToServer)
	kind, definitions := crd.Names.Kind, spec.Definitions{}
	own := crd.identity(version)
	if specSchema, ok := root.Properties["spec"]; ok {
		definitions[kind+"Spec"] = specSchema
		marker := token.OPTION
		if slices.Contains(root.Required, "spec") {
			marker = token.NOT
		}
		own += fmt.Sprintf("spec%s: #%sSpec\n", marker, kind)
	}
	rest := spec.Schema{SchemaProps: spec.SchemaProps{Type: []string{"object"}, Description: root.Description, Properties: root.Properties}, VendorExtensible: root.VendorExtensible}
	isTakenOut := func(name string) bool {
		return slices.Contains([]string{"apiVersion", "kind", "metadata", "spec", "status"}, name)
	}
	maps.DeleteFunc(rest.Properties, func(name string, _ spec.Schema) bool { return isTakenOut(name) })
	rest.Required = slices.DeleteFunc(root.Required, isTakenOut)
	if len(rest.Properties) > 0 {
		definitions[kind] = rest
	} else if open, _ := root.Extensions.GetBool("x-kubernetes-preserve-unknown-fields"); open {
		own += "...\n"
	}
	file, err := convert(importPath, definitions, jsonschema.VersionKubernetesCRD)
	if err != nil {
		return Package{}, err
	}
	// A second declaration of a definition adds its fields to the first.
	header, err := parser.ParseFile("", "\n\n#"+kind+": {\n"+own+"}")
	if err != nil {
		return Package{}, err
	}
	ast.SetRelPos(header.Decls[0], token.NewSection)
	file.Decls = slices.Insert(file.Decls, len(file.Preamble()), header.Decls...)
	return printPackage(importPath, "crd", file)
}

// leaveToServer takes out of a schema what only the server should act on.
func leaveToServer(s *spec.Schema) {
	// A default in CUE would be sent, and berth would own a field that the user never set.
	s.Required = slices.DeleteFunc(s.Required, func(name string) bool { return s.Properties[name].Default != nil })
	s.Default = nil
	// In a CRD these only relate fields that are declared beside them. CUE would
	// take any misspelt field in a struct that has one.
	s.OneOf, s.AnyOf, s.AllOf, s.Not = nil, nil, nil, nil
}

// identity returns the CUE for the fields that every object has.
func (crd crdSpec) identity(version string) string {
	namespace := token.OPTION
	if crd.Scope == "Namespaced" {
		namespace = token.NOT
	}
	return fmt.Sprintf(`apiVersion: %q
kind: %q
metadata!: {
	name!: string
	namespace%s: string
	labels?: [string]: string
	annotations?: [string]: string
	finalizers?: [...string]
	ownerReferences?: [...{...}]
}
`, crd.Group+"/"+version, crd.Names.Kind, namespace)
}
