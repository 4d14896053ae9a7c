package health

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/object"
)

// Situation is what is known about an object beyond its own fields. Every time
// in it is on the API server's clock, so it compares with times in objects.
type Situation struct {
	Now time.Time
	// Written is when this run created or changed the object; zero if it did not.
	Written time.Time
	// Before is the object as it was before that write; nil if there was none.
	Before *unstructured.Unstructured
	// Progress is the last time that an object or a replica of the run became ready, or else the start
	// of the wait. It is zero in a one-time check, such as berth status, which has only the objects'
	// own timestamps.
	Progress time.Time
	// Passed is when the run before this one found everything ready; zero if it did not.
	Passed time.Time
	// Supplied, if set, reports the objects that the run itself writes. They never count as missing.
	Supplied func(object.Ref) bool
	// Grace is how long a cause that rarely heals is given before it is final.
	Grace time.Duration
	// Settle is how long a container that this run started, and that has no
	// readiness probe, must stay up.
	Settle time.Duration
	// Expired means that the timeout has passed and this is the last check.
	Expired bool
	// Resource is the plural name of the object's kind, as discovery gives it.
	Resource string
	// NoStatusSubresource means that discovery lists no status subresource for that resource. It avoids
	// a wait when the user may not read the CRD.
	NoStatusSubresource bool
	Cluster             Cluster
	// Instance, if set, gives the objects that are deployed together with this one.
	Instance Instance
	// LostBackends is set for a Service that a change of the input has disconnected, in this run
	// or in an earlier one that did not pass. It comes from [LostBackends].
	LostBackends *Backends
	// Expanding is set for a StatefulSet whose volumeClaimTemplates have grown, so that its PVCs are judged too.
	Expanding bool
	// Revision, if set, holds an object of a kind that [HasRevision] until it has applied that revision.
	Revision *Revision

	walk *deliveryWalk
}

// Instance gives what the caller knows of the other objects of a run. Asking costs no request.
type Instance interface {
	// Index returns the objects as in the input or, if there is none, as in the cluster.
	Index() *Index
	// Applied returns an object as last seen, and its state. The state is empty until the object
	// has been applied. The caller judges the asking object again when either changes.
	Applied(ref object.Ref) (live *unstructured.Unstructured, state State)
}

func (s Situation) index() *Index {
	if s.Instance == nil {
		return &Index{}
	}
	return s.Instance.Index()
}

func (s Situation) applied(ref object.Ref) (*unstructured.Unstructured, State) {
	if s.Instance == nil {
		return nil, ""
	}
	return s.Instance.Applied(ref)
}

// unconfirmed is false for an object that is unchanged since a run that passed. Checks that cost
// a request are skipped for it.
func (s Situation) unconfirmed() bool { return !s.Written.IsZero() || s.Passed.IsZero() }

// Cluster gives the objects related to the one being judged. The caller lists and
// watches each kind asked for, so a rule asks only for what it needs. The results
// are shared and must not be changed.
//
// known is false when there is no answer: the user may not read it,
// or it has not arrived yet. The caller tells the two apart, and does not act
// on a verdict that was reached while an answer was on its way.
type Cluster interface {
	// Get returns one object, or nil if it does not exist.
	Get(ref object.Ref) (obj *unstructured.Unstructured, known bool)
	// Names returns the names of all objects of a kind in a namespace.
	Names(kind schema.GroupKind, namespace string) (names []string, known bool)
	// List returns all objects of a kind in a namespace. It is the costly way
	// to ask: a change to any of them has the object judged again.
	List(kind schema.GroupKind, namespace string) (objs []*unstructured.Unstructured, known bool)
	// Owned returns the objects of a kind that name owner among their owners.
	Owned(kind schema.GroupKind, namespace string, owner types.UID) (objs []*unstructured.Unstructured, known bool)
	// Events returns the core Warning events about one object, oldest first.
	Events(namespace string, about types.UID) (events []*unstructured.Unstructured, known bool)
}

// noCluster knows nothing, for judging an object by itself.
type noCluster struct{}

func (noCluster) Get(object.Ref) (*unstructured.Unstructured, bool) { return nil, false }
func (noCluster) Names(schema.GroupKind, string) ([]string, bool)   { return nil, false }

func (noCluster) List(schema.GroupKind, string) ([]*unstructured.Unstructured, bool) {
	return nil, false
}

func (noCluster) Owned(schema.GroupKind, string, types.UID) ([]*unstructured.Unstructured, bool) {
	return nil, false
}

func (noCluster) Events(string, types.UID) ([]*unstructured.Unstructured, bool) { return nil, false }
