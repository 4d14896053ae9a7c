// Package secrets keeps an input's secret values out of the errors about it.
//
// A source that fails to build returns no instance, so its caller cannot know
// what to redact. Every source therefore passes what a parser, CUE or kustomize
// says through [Known.Redact] before it returns.
package secrets

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"berth.dev/berth/internal/lint/errlist"
	"berth.dev/berth/internal/redact"
	"berth.dev/berth/object"
)

// Known holds the secret values of one input.
type Known struct{ *redact.Redactor }

// Of returns a Known that starts with values.
func Of(values ...string) Known {
	known := Known{redact.New()}
	known.Add(values...)
	return known
}

// Except returns values without the names among them, which output has to show.
// The result is sorted, since it is stored and hashed with the instance.
func Except(values []string, names ...string) []string {
	return sets.List(sets.New(values...).Delete(names...))
}

// AddDocument adds the secrets in a decoded document: a Secret, a List, or a
// strategic merge or JSON patch, which need not name the kind that it is for.
func (k Known) AddDocument(document any) {
	switch document := document.(type) {
	case []any:
		for _, item := range document {
			k.AddDocument(item)
		}
	case map[string]any:
		path, _ := document["path"].(string)
		if strings.HasPrefix(path, "/data") || strings.HasPrefix(path, "/stringData") {
			k.addData(document["value"], document["value"])
		}
		if document["kind"] == "Secret" || document["stringData"] != nil {
			k.addData(document["data"], document["stringData"])
		}
		k.AddDocument(document["items"])
	}
}

func (k Known) addData(encoded, plain any) {
	k.AddSecret(&unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Secret", "data": encoded, "stringData": plain}})
}

// Redact returns err without the known values. An error that held one keeps its
// file and line but loses its cause, through which the value could be read.
func (k Known) Redact(err error) error {
	if err == nil || k.String(err.Error()) == err.Error() {
		return err
	}
	errs := errlist.Split(err)
	for i, one := range errs {
		if located, ok := one.(*object.InputError); ok { //nolint:errorlint // a wrapped error keeps its wrapper's text
			errs[i] = &object.InputError{Origin: located.Origin, Err: k.Redact(located.Err)}
		} else if text := k.String(one.Error()); text != one.Error() {
			errs[i] = errors.New(text)
		}
	}
	return errors.Join(errs...)
}
