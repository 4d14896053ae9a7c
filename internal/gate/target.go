package gate

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/object"
)

// Target is an object to judge.
type Target struct {
	Ref    object.Ref
	Stream *poller.Stream
	// Desired is the object as in the input, if there is one.
	Desired *unstructured.Unstructured
	// Unwritten asks whether Desired may be written yet. It needs no Stream.
	Unwritten bool
	// UID, when known, tells the object from another of the same name.
	UID types.UID
	// Written and Before are those of [health.Situation].
	Written time.Time
	Before  *unstructured.Unstructured
	// Completed says that the inventory lists the object as completed.
	Completed bool
	// MustFinish holds a Pod until it has run to its end, as a Job is held.
	MustFinish bool
	// KnownConflict says that another manager is known to want a field of the object.
	KnownConflict bool
	// NoWait, if set, is the reason why the object is not waited for.
	NoWait string
	// Timeout, if set, fails the object when it is pending for that long.
	Timeout time.Duration
	// DependencyChanged says that the run changed something the object depends on, so
	// a failure from before gets the grace period to clear.
	DependencyChanged bool
	// LostBackends and Expanding are those of [health.Situation].
	LostBackends *health.Backends
	Expanding    bool
	// Revision is that of [health.Situation].
	Revision *health.Revision
	// Awaited says that someone else is to create the object, so it is pending while it is not there.
	// MayExpire says that it is a Job with a TTL, which may have come and gone.
	Awaited, MayExpire bool
	// Compare, if set, says whether the live object is the one that is meant. The
	// object is judged only once that passes, and is no surer than that verdict.
	Compare func(live *unstructured.Unstructured, cluster health.Cluster) health.Verdict
}

// Status is how a target stands.
type Status struct {
	Ref     object.Ref
	Verdict health.Verdict
	// Live is the object as last seen, or nil.
	Live *unstructured.Unstructured
	// ReadErr is why the verdict, which is as of AsOf, is not up to date.
	ReadErr error
	AsOf    time.Time
	// Completed says that the object has run to its end and passed.
	Completed bool
	// Conflict, which is among the verdict's warnings too, names managers that
	// keep taking a field from each other.
	Conflict string
}
