package module

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"cuelang.org/go/cue"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/object"
)

// objects returns the objects of the apply sets, in order.
func (e *evaluation) objects(apply cue.Value) ([]object.Object, error) {
	sets, err := apply.Fields()
	if err != nil {
		return nil, cueval.Invalid(apply, "want a struct of lists of objects")
	}
	var objects []object.Object
	var errs []error
	for set := 0; sets.Next(); set++ {
		items, err := sets.Value().List()
		if err != nil {
			errs = append(errs, cueval.Invalid(sets.Value(), "want a list of objects"))
			continue
		}
		for items.Next() {
			origin := e.originOfObject(items.Value())
			found, err := objectsIn(items.Value())
			if err != nil {
				errs = append(errs, cueval.Errorf(origin, "timoni.apply.%s[%s]: %w", sets.Selector(), items.Selector(), err))
			}
			for _, content := range found {
				objects = append(objects, object.Object{Unstructured: content, Origin: origin, Set: set})
			}
		}
	}
	return objects, cueval.Join(errs)
}

// originOfObject returns the template of an object: the first of its main fields
// that is written outside the vendored schemas.
func (e *evaluation) originOfObject(item cue.Value) object.Origin {
	for _, name := range []string{"kind", "spec", "data", "metadata"} {
		position := cueval.At(item, name).Pos()
		if position.IsValid() && !strings.HasPrefix(position.Filename(), filepath.Join(e.root, "cue.mod")) {
			return e.originInModule(position)
		}
	}
	return object.Origin{File: e.request.URL}
}

func objectsIn(item cue.Value) ([]*unstructured.Unstructured, error) {
	data, err := decode(item)
	if err != nil {
		return nil, err
	}
	return flatten(data)
}

// flatten unpacks Lists, and drops nulls and kustomize's own configuration.
func flatten(data any) ([]*unstructured.Unstructured, error) {
	if data == nil {
		return nil, nil
	}
	content, ok := data.(map[string]any)
	if !ok {
		return nil, errors.New("want a Kubernetes object or null")
	}
	obj := &unstructured.Unstructured{Object: content}
	if items, isList := content["items"].([]any); isList && strings.HasSuffix(obj.GetKind(), "List") {
		var objects []*unstructured.Unstructured
		for _, item := range items {
			found, err := flatten(item)
			if err != nil {
				return nil, err
			}
			objects = append(objects, found...)
		}
		return objects, nil
	}
	if kind := obj.GroupVersionKind(); kind.Group == "kustomize.config.k8s.io" && kind.Kind == "Kustomization" {
		return nil, nil
	}
	if err := checkMetadata(obj); err != nil {
		return nil, err
	}
	return []*unstructured.Unstructured{obj}, nil
}

func checkMetadata(obj *unstructured.Unstructured) error {
	if obj.GetAPIVersion() == "" || obj.GetKind() == "" || obj.GetName() == "" {
		return errors.New("an object needs apiVersion, kind and metadata.name")
	}
	metadata := field.NewPath("metadata")
	problems := metavalidation.ValidateLabels(obj.GetLabels(), metadata.Child("labels"))
	problems = append(problems, apivalidation.ValidateAnnotations(obj.GetAnnotations(), metadata.Child("annotations"))...)
	if obj.GroupVersionKind().Group != "rbac.authorization.k8s.io" {
		for _, rule := range validation.IsDNS1123Subdomain(obj.GetName()) {
			problems = append(problems, field.Invalid(metadata.Child("name"), nil, rule))
		}
	}
	if namespace := obj.GetNamespace(); namespace != "" {
		for _, rule := range validation.IsDNS1123Label(namespace) {
			problems = append(problems, field.Invalid(metadata.Child("namespace"), nil, rule))
		}
	}
	if len(problems) > 0 {
		return fmt.Errorf("%s %q: %s: %s", obj.GetKind(), obj.GetName(), problems[0].Field, problems[0].Detail)
	}
	return nil
}

// decode returns concrete CUE as the data of an unstructured object. As in
// timoni, bytes become their text, not base64, and 2.0 becomes 2.
func decode(value cue.Value) (any, error) {
	value, _ = value.Default()
	switch value.Kind() {
	case cue.NullKind:
		return nil, nil
	case cue.BoolKind:
		return value.Bool()
	case cue.StringKind:
		return value.String()
	case cue.BytesKind:
		data, err := value.Bytes()
		return string([]rune(string(data))), err
	case cue.StructKind:
		return decodeStruct(value)
	case cue.ListKind:
		return decodeList(value)
	default:
		return decodeNumber(value)
	}
}

func decodeStruct(value cue.Value) (any, error) {
	content := map[string]any{}
	fields, err := value.Fields()
	for err == nil && fields.Next() {
		content[fields.Selector().Unquoted()], err = decode(fields.Value())
	}
	return content, err
}

func decodeList(value cue.Value) (any, error) {
	content := []any{}
	items, err := value.List()
	for err == nil && items.Next() {
		var item any
		item, err = decode(items.Value())
		content = append(content, item)
	}
	return content, err
}

func decodeNumber(value cue.Value) (any, error) {
	if value.Kind() == cue.IntKind {
		if whole, err := value.Int64(); err == nil {
			return whole, nil
		}
	}
	number, err := value.Float64()
	if err != nil {
		return nil, fmt.Errorf("%s is a number that JSON cannot hold", value.Path())
	}
	if number == math.Trunc(number) && math.Abs(number) < math.MaxInt64 {
		return int64(number), nil
	}
	return number, nil
}
