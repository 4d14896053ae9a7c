// Package result holds what operations on instances report, as data. Package apply
// has the same types under its own name.
package result

import (
	"time"

	"berth.dev/berth/health"
	"berth.dev/berth/object"
)

// Operation is the operation that a result comes from.
type Operation string

// The operations.
const (
	OpApply    Operation = "apply"
	OpDiff     Operation = "diff"
	OpStatus   Operation = "status"
	OpRollback Operation = "rollback"
	OpDelete   Operation = "delete"
	OpTest     Operation = "test"
	OpHealth   Operation = "health"
	OpWhy      Operation = "why"
	OpWait     Operation = "wait"
)

// Result is the outcome of one operation on one instance. An operation that ends in an
// error has one too, with all that was known by then.
type Result struct {
	Instance  string    `json:"instance"`
	Namespace string    `json:"namespace"`
	Bundle    string    `json:"bundle,omitempty"`
	Cluster   string    `json:"cluster,omitempty"`
	Operation Operation `json:"operation"`
	DryRun    bool      `json:"dryRun,omitempty"`
	// Revision is 0 while the instance has none.
	Revision int `json:"revision"`
	// State is the gate's answer: ready when it passed, else pending or failed.
	// A dry run judges nothing and is unverified.
	State health.State `json:"state"`
	// Error says why the operation could not go on. A gate that does not pass is no error.
	Error string `json:"error"`
	// Recorded says that the inventory holds this outcome.
	Recorded bool           `json:"recorded"`
	Seconds  float64        `json:"seconds"`
	Source   *object.Source `json:"source,omitempty"`
	// Plan is the digest of a diff's changes, for Options.ExpectPlan. See [PlanOf] for a bundle.
	Plan string `json:"plan,omitempty"`
	// LastRun is the recorded outcome, which status shows beside the live state.
	LastRun *Revision `json:"lastRun,omitempty"`
	Objects []Object  `json:"objects"`
	// CriticalPath is the chain of objects that set the total time, first to last.
	CriticalPath []object.Ref `json:"criticalPath,omitempty"`
	// Notes are said once for the whole run, such as detail the user may not read.
	Notes []string `json:"notes,omitempty"`
	// ChartNotes is a chart's NOTES.txt, after a run that changed something and passed.
	ChartNotes string `json:"chartNotes,omitempty"`
	// Unread names the resources that why or wait would have looked at, had the user been allowed to list them.
	Unread []string `json:"unread,omitempty"`
	// Rollback is the outcome of the rollback that followed a failure.
	Rollback *Result `json:"rollback,omitempty"`
}

// Action is what an operation did to an object, or in a dry run would do.
type Action string

// The actions. An object that status or health only looked at has none.
const (
	Created    Action = "created"
	Configured Action = "configured"
	Unchanged  Action = "unchanged"
	Recreated  Action = "recreated"
	Adopted    Action = "adopted"
	Pruned     Action = "pruned"
	Kept       Action = "kept"
	Skipped    Action = "skipped"
)

// Changes reports whether the action writes to the cluster.
func (a Action) Changes() bool {
	return a == Created || a == Configured || a == Recreated || a == Adopted || a == Pruned
}

// Object is one object's part of a result. One that was pruned, kept or
// skipped, or only dry-run, has no state unless something went wrong with it.
type Object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	Action     Action `json:"action,omitempty"`
	health.Verdict
	// Note explains the action: why the object was kept, or not validated.
	Note string `json:"note,omitempty"`
	// Stale is set when the verdict could not be brought up to date.
	Stale  *Staleness     `json:"stale,omitempty"`
	Origin *object.Origin `json:"origin,omitempty"`
	Images []string       `json:"images,omitempty"`
	// Drift is set when the live object no longer holds what was applied.
	Drift *Drift `json:"drift,omitempty"`
	Diff  *Diff  `json:"diff,omitempty"`
	// Seconds runs from the object's write until it passed the gate.
	Seconds float64 `json:"seconds,omitempty"`
}

// Staleness is a failed read, reported beside the last real status.
type Staleness struct {
	Error      string  `json:"error"`
	AgeSeconds float64 `json:"ageSeconds"`
}

// Drift names the field managers that changed an object after berth did, as
// far as the object tells.
type Drift struct {
	By []string `json:"by,omitempty"`
}

// Diff is a change as the server's dry run shows it.
type Diff struct {
	// Unified is a unified diff of YAML: hunks only, with Secret values masked.
	Unified      string `json:"unified"`
	RestartsPods bool   `json:"restartsPods,omitempty"`
}

// Revision is one run in an instance's history.
type Revision struct {
	Number int `json:"revision"`
	// Outcome is applying, ready, unverified, pending, failed, error
	// or interrupted.
	Outcome  string        `json:"outcome"`
	Message  string        `json:"message,omitempty"`
	Source   object.Source `json:"source"`
	Actor    Actor         `json:"actor"`
	Started  time.Time     `json:"started"`
	Finished time.Time     `json:"finished,omitzero"`
	// RollbackTo is the revision whose manifests this one applied again.
	RollbackTo int `json:"rollbackTo,omitempty"`
}

// Actor says who started a run.
type Actor struct {
	Name   string `json:"name"`
	Commit string `json:"commit,omitempty"`
	JobURL string `json:"jobURL,omitempty"`
}

// Summary is one line of a list of instances.
type Summary struct {
	Instance  string `json:"instance"`
	Namespace string `json:"namespace"`
	Bundle    string `json:"bundle,omitempty"`
	// Tool is berth, or timoni for an instance that is still timoni's.
	Tool string `json:"tool"`
	// State is live; Passing of Objects pass the gate now.
	State   health.State `json:"state"`
	Passing int          `json:"passing"`
	Objects int          `json:"objects"`
	LastRun Revision     `json:"lastRun"`
	Error   string       `json:"error,omitempty"`
}
