package snapshot

import (
	"cmp"
	"errors"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/object"
)

// ErrPending is the answer to a question that has yet to be put to the server.
// A decision returns it like any error, and is run again with the answer.
var ErrPending = errors.New("the answer has not been read yet")

// Needs is what a decision has asked for and the snapshot lacks.
type Needs struct {
	// Listed are to be looked for by the instance's label, at the version given.
	Listed map[object.Ref]string
	// Proven are to be read by name, and Whole with more than their metadata.
	Proven, Whole map[object.Ref]bool
	Queries       map[Query]bool
	DryRuns       []*DryRun
}

// Verb is the kind of write that a dry run tries.
type Verb int

// The verbs.
const (
	Apply Verb = iota
	ForceApply
	Create
	// Replace puts the body in the place of the whole object.
	Replace
)

// DryRun is a write for the server to try, and then its outcome.
type DryRun struct {
	Verb     Verb
	Resource discovery.Resource
	Body     *unstructured.Unstructured

	Object *unstructured.Unstructured
	// Created says that the object does not exist.
	Created  bool
	Warnings []string
	Err      error
}

// View is one decision's access to a snapshot. It is not safe for concurrent use.
type View struct {
	APIs *discovery.APIs

	snapshot *Snapshot
	needs    *Needs
	// dryRuns are kept out of the snapshot, since their outcomes are large.
	dryRuns []*DryRun
}

// View returns a new view.
func (s *Snapshot) View() *View { return &View{APIs: s.APIs, snapshot: s} }

// Pending reports whether the decision has asked for something that is not known.
// Whatever it returns is then discarded.
func (v *View) Pending() bool { return v.needs != nil }

// TakeNeeds returns what is to be read, or nil, and starts over.
func (v *View) TakeNeeds() *Needs {
	needs := v.needs
	v.needs = nil
	return needs
}

func (v *View) need() *Needs {
	if v.needs == nil {
		v.needs = &Needs{Listed: map[object.Ref]string{}, Proven: map[object.Ref]bool{}, Whole: map[object.Ref]bool{}, Queries: map[Query]bool{}}
	}
	return v.needs
}

// Listed looks for an object among those with the instance's label, which takes
// one list for each kind and namespace.
func (v *View) Listed(ref object.Ref, version string) Object {
	known := v.snapshot.Object(ref)
	if known.Presence == Unread {
		v.need().Listed[ref] = version
	}
	return known
}

// Proven is Listed, but asks by name for an object that the list does not show.
func (v *View) Proven(ref object.Ref, version string) Object {
	known := v.Listed(ref, version)
	if known.Presence == Unlisted || known.Presence == Unserved {
		v.need().Proven[ref] = true
	}
	return known
}

// Whole is Listed, but with all of the object.
func (v *View) Whole(ref object.Ref, version string) Object {
	known := v.Listed(ref, version)
	if known.Presence == MetadataOnly {
		v.need().Whole[ref] = true
	}
	return known
}

// List returns the objects that a query selects. A kind that is not served has none.
func (v *View) List(query Query) ([]*unstructured.Unstructured, error) {
	answer, known := v.snapshot.Answer(query)
	if !known {
		v.need().Queries[query] = true
		return nil, ErrPending
	}
	return answer.Objects, answer.Err
}

// ListAll is List for several queries, which are asked at once.
func (v *View) ListAll(queries ...Query) ([]*unstructured.Unstructured, error) {
	var (
		all   []*unstructured.Unstructured
		first error
	)
	for _, query := range queries {
		objs, err := v.List(query)
		all, first = append(all, objs...), cmp.Or(first, err)
	}
	return all, first
}

// Get returns any object, or nil if it does not exist.
func (v *View) Get(ref object.Ref, version string) (*unstructured.Unstructured, error) {
	objs, err := v.List(Query{Kind: ref.GroupKind(), Version: version, Namespace: ref.Namespace, Name: ref.Name})
	if len(objs) == 0 {
		return nil, err
	}
	return objs[0], nil
}

// Try returns the outcome of a dry run, which must not be changed.
func (v *View) Try(verb Verb, resource discovery.Resource, body *unstructured.Unstructured) DryRun {
	for _, known := range v.dryRuns {
		if known.Verb == verb && (known.Body == body || reflect.DeepEqual(known.Body, body)) {
			return *known
		}
	}
	request := &DryRun{Verb: verb, Resource: resource, Body: body, Err: ErrPending}
	v.dryRuns, v.need().DryRuns = append(v.dryRuns, request), append(v.need().DryRuns, request)
	return *request
}
