// Package snapshot holds what a run has read from the cluster, as plain data.
//
// Decisions see it through a [View]. When they ask for something that has not been
// read, the view notes a need. Package read fetches what is needed and runs the
// decision again, so no decision has a client within reach.
package snapshot

import (
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/object"
)

// Presence is how much is known about an object.
type Presence int

// The degrees of knowledge. Only Absent proves that an object is gone.
const (
	// Unread has not been looked for.
	Unread Presence = iota
	// Unlisted is not among the objects with the instance's label.
	Unlisted
	// Unserved is of a kind that discovery does not show.
	Unserved
	Absent
	// Unreachable may exist, but no path to it is served. Err says why.
	Unreachable
	// Unreadable cannot be read until its conversion webhook answers. Err says so.
	Unreadable
	MetadataOnly
	Whole
)

// Object is what is known about one of an instance's objects.
type Object struct {
	Presence Presence
	// Resource is where it was looked for. It has no Plural if the kind is not served.
	Resource discovery.Resource
	// Live is set for MetadataOnly and Whole. It is shared and must not be changed.
	Live *unstructured.Unstructured
	Err  error
}

// Query selects any objects, the instance's or not. With a Name it is a get.
type Query struct {
	Kind            schema.GroupKind
	Version         string
	Namespace, Name string
	Labels, Fields  string
	MetadataOnly    bool
}

// Answer is the outcome of a query. Err is a refusal that a decision may do without.
type Answer struct {
	Objects []*unstructured.Unstructured
	Err     error
}

// Snapshot is safe for concurrent use.
type Snapshot struct {
	APIs *discovery.APIs

	mu      sync.RWMutex
	objects map[object.Ref]Object
	answers map[Query]Answer
}

// New returns a snapshot in which nothing has been read but discovery.
func New(apis *discovery.APIs) *Snapshot {
	return &Snapshot{APIs: apis, objects: map[object.Ref]Object{}, answers: map[Query]Answer{}}
}

// Object returns what is known about an object.
func (s *Snapshot) Object(ref object.Ref) Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.objects[ref]
}

// SetObject replaces what is known about an object.
func (s *Snapshot) SetObject(ref object.Ref, known Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects[ref] = known
}

// Answer returns the answer to a query, if it has one.
func (s *Snapshot) Answer(query Query) (Answer, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	answer, ok := s.answers[query]
	return answer, ok
}

// SetAnswer stores the answer to a query.
func (s *Snapshot) SetAnswer(query Query, answer Answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers[query] = answer
}

// ForgetAnswers has every query asked again.
func (s *Snapshot) ForgetAnswers() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.answers)
}
