package object

import (
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Object is a desired object as its source gave it.
type Object struct {
	*unstructured.Unstructured

	Origin Origin
	// Set orders objects: those of a lower set are ready before a higher one
	// is written. A module's apply sets count from 0; manifests are all in 0.
	Set int
	// Random holds the paths of the fields that would differ if the input were
	// loaded again, as do those that a chart has just drawn a value for.
	Random [][]string
	// LineOf, when the source offers it, gives the line of the field at path
	// (map keys and list indexes), or of the nearest parent that is there.
	LineOf func(path ...string) int
}

// OriginOf returns the place where the field at path was written, or the
// object's own when the source cannot tell.
func (o Object) OriginOf(path ...string) Origin {
	if o.LineOf == nil {
		return o.Origin
	}
	return Origin{File: o.Origin.File, Line: o.LineOf(path...)}
}

// Errorf returns an [InputError] about the object, at the place where it was written.
func (o Object) Errorf(format string, args ...any) error {
	return &InputError{Origin: o.Origin, Err: fmt.Errorf("%s: %w", RefOf(o.Unstructured), fmt.Errorf(format, args...))}
}

// Origin is a place in the user's input. Line counts from 1; 0 means unknown.
type Origin struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
}

// String returns "file:line", or the file alone.
func (o Origin) String() string {
	if o.Line == 0 {
		return o.File
	}
	return o.File + ":" + strconv.Itoa(o.Line)
}

// InputError is a mistake at a place in the user's input. Several are reported
// together through [errors.Join].
type InputError struct {
	Origin Origin
	Err    error
}

func (e *InputError) Error() string {
	if e.Origin.File == "" {
		return e.Err.Error()
	}
	return e.Origin.String() + ": " + e.Err.Error()
}

func (e *InputError) Unwrap() error { return e.Err }
