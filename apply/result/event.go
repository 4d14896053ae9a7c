package result

import "time"

// Phase is a step of an operation.
type Phase string

// The steps, in their usual order. Writing and waiting overlap: Waiting begins
// when the last object is written.
const (
	Planning Phase = "planning"
	Locking  Phase = "locking"
	Applying Phase = "applying"
	Waiting  Phase = "waiting"
	Pruning  Phase = "pruning"
	Deleting Phase = "deleting"
	Done     Phase = "done"
	// Watching is the one phase of a watch. It begins anew with each run on the instance.
	Watching Phase = "watching"
)

// Event is progress in an operation. Exactly one of Phase, Object and Note is set.
// Events are delivered one at a time, so a receiver must not block.
type Event struct {
	Time      time.Time
	Instance  string
	Namespace string
	// Cluster is set, as in Result, by a caller that runs on several clusters.
	Cluster string
	// Phase is set when a step begins, with the number of objects in the operation.
	Phase Phase
	Total int
	// Object is set when an object's action, state or cause has changed.
	Object *Object
	// Note is something to say once, such as a webhook that is being retried.
	Note string
}
