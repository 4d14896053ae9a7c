// Package inventory keeps what berth knows about an instance in Secrets of the
// instance's namespace: its objects, its revisions and its lock. The format is
// described in docs/storage.md.
package inventory

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/object"
)

// Record is an instance as stored.
type Record struct {
	Name      string `json:"-"`
	Namespace string `json:"-"`
	Bundle    string `json:"bundle,omitempty"`
	// Created is when the instance was first applied.
	Created time.Time `json:"created"`
	// Revisions are oldest first.
	Revisions []Revision `json:"revisions"`
	Contents  Contents   `json:"-"`
	Lock      *Lock      `json:"-"`

	stored storedState
}

// Contents is the part of a record that grows with the instance.
type Contents struct {
	Entries     []Entry              `json:"entries"`
	HealthRules []object.HealthRules `json:"healthRules,omitempty"`
	// Installed says that the instance has passed the gate once, or came from
	// another tool. Every run after that is an upgrade.
	Installed bool `json:"installed,omitempty"`
	// Takeovers are the apps of other tools whose records stay until a run passes.
	Takeovers []Takeover `json:"takeovers,omitempty"`
	// RanPreDelete says that a delete which did not finish got past the pre-delete hooks.
	RanPreDelete bool `json:"ranPreDelete,omitempty"`
}

// Takeover names an app of another tool, as the marks on its objects did.
type Takeover struct {
	Tool      string `json:"tool"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	// SeenIn is the namespace of an object that bore the marks.
	SeenIn string `json:"seenIn,omitempty"`
}

// Entry is one object that the instance has, or may have, in the cluster.
type Entry struct {
	object.Ref

	Version string `json:"version"`
	// UID is empty until the object is known to exist.
	UID types.UID `json:"uid,omitempty"`
	// Desired is the hash of the object as last applied. It is empty from
	// before a write until the write is confirmed.
	Desired string `json:"desired,omitempty"`
	// Fields is the hash of the fields that berth owned after that write, and
	// ResourceVersion a version of the object that had them.
	Fields          string `json:"fields,omitempty"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// Order is the object's depth in the order that the user declared.
	// Deeper objects are deleted first.
	Order int `json:"order,omitempty"`
	// Stale says that the object has left the input and is not pruned yet.
	Stale bool `json:"stale,omitempty"`
	// NoWait says that the user turned waiting off for the object.
	NoWait bool `json:"noWait,omitempty"`
	// Completed says that the object ran to its end, so it is not missed
	// once it has been cleaned up.
	Completed bool `json:"completed,omitempty"`
	// Hook says that the object is applied around an install or an upgrade.
	// Once it is Completed it has no bearing on the instance's state.
	Hook bool `json:"hook,omitempty"`
	// Generated says that berth made up the name from a generateName.
	Generated bool `json:"generated,omitempty"`
	// KeepOnPrune and KeepOnDelete quote a mark that is in the input of a
	// create-only object, and so may not be on the object.
	KeepOnPrune  string `json:"keepOnPrune,omitempty"`
	KeepOnDelete string `json:"keepOnDelete,omitempty"`
	// Done says that the work which Desired describes is over, whatever has the
	// object's name now. It is neither run nor judged until its input changes.
	Done bool `json:"done,omitempty"`
	// OldConfig is set while a workload's pods may hold old values of a ConfigMap or Secret.
	OldConfig *OldConfig `json:"oldConfig,omitempty"`
	// LostBackends is set while a change has cut a Service off from its workloads.
	LostBackends *Backends `json:"lostBackends,omitempty"`
	// Kept is set while a StatefulSet is being replaced around its pods.
	Kept *Kept `json:"kept,omitempty"`
	// Expanding says that a StatefulSet's PVCs have yet to be seen at their new size.
	Expanding bool `json:"expanding,omitempty"`

	Adoption
}

// OldConfig is what the running pods of a workload have read.
type OldConfig struct {
	// Template is a hash of the pod template. With another one, the pods have been rolled.
	Template string `json:"template"`
	// Values are hashes of what the pods read from each source, by its kind and name.
	Values map[string]string `json:"values"`
	// Reason, if set, says why berth does not restart the pods.
	Reason string `json:"reason,omitempty"`
}

// Backends is what a Service selected before a change.
type Backends struct {
	Selector  map[string]string `json:"selector,omitempty"`
	Workloads []object.Ref      `json:"workloads,omitempty"`
}

// Describes reports whether nobody has written an object since the entry was made.
func (e Entry) Describes(live metav1.Object) bool {
	return e.Fields != "" && live.GetUID() == e.UID && live.GetResourceVersion() == e.ResourceVersion
}

// Adoption is the part of an entry that only an adopted object has.
type Adoption struct {
	// Adopted is the revision that adopted the object. A rollback to an earlier
	// one releases it.
	Adopted int `json:"adopted,omitempty"`
	// Provisional says that no apply has passed with the object in its input.
	// Until one has, it is released in place of being deleted, and gets Marks back.
	Provisional bool   `json:"provisional,omitempty"`
	Marks       *Marks `json:"marks,omitempty"`
	// Inherited says that the object came with an app that the instance takes
	// over whole, so the apply that completes the takeover may prune it.
	Inherited bool `json:"inherited,omitempty"`
	// Shielded says that berth has marked the object to be kept, so that the Helm
	// release that goes on without it does not delete it.
	Shielded bool `json:"shielded,omitempty"`
}

// Marks are the labels and annotations by which another tool knew an object.
type Marks struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Outcome is how a run ended, or that it has not.
type Outcome string

// The outcomes. Applying stays behind when a run is killed.
const (
	Applying    Outcome = "applying"
	Ready       Outcome = "ready"
	Unverified  Outcome = "unverified"
	Pending     Outcome = "pending"
	Failed      Outcome = "failed"
	Errored     Outcome = "error"
	Interrupted Outcome = "interrupted"
)

// Passed reports whether the run got through the gate.
func (o Outcome) Passed() bool { return o == Ready || o == Unverified }

// Revision is one run that changed the instance.
type Revision struct {
	Number   int           `json:"number"`
	Outcome  Outcome       `json:"outcome"`
	Message  string        `json:"message,omitempty"`
	Source   object.Source `json:"source"`
	Actor    Actor         `json:"actor"`
	Started  time.Time     `json:"started"`
	Finished time.Time     `json:"finished,omitzero"`
	// RollbackTo is the revision whose manifests this one applied again.
	RollbackTo int `json:"rollbackTo,omitempty"`
	// Baseline says that this is no run of berth, but what ran before a takeover.
	Baseline bool `json:"baseline,omitempty"`
	// Completed holds the hashes of the Jobs and Pods that have run to their end.
	Completed []string `json:"completed,omitempty"`
	// RanHooks says that a rollback ran hooks, which may have undone such work.
	RanHooks bool `json:"ranHooks,omitempty"`
	// Digest tells whether another input is the same as this one.
	Digest string `json:"digest"`
	// Manifests is where the input is kept. It may be incomplete if the run was killed.
	Manifests Blob `json:"manifests"`
}

// Actor says who started a run.
type Actor struct {
	Name   string `json:"name"`
	Commit string `json:"commit,omitempty"`
	JobURL string `json:"jobURL,omitempty"`
}

// KeptRevisions is how many of the latest revisions a record holds, besides
// the last one that passed.
const KeptRevisions = 10

// Exists reports whether the record has been stored.
func (r *Record) Exists() bool { return r.stored.meta.ResourceVersion != "" }

// Latest returns the newest revision, or nil.
func (r *Record) Latest() *Revision {
	if len(r.Revisions) == 0 {
		return nil
	}
	return &r.Revisions[len(r.Revisions)-1]
}

// Revision returns the revision with that number, or nil.
func (r *Record) Revision(number int) *Revision {
	for i := range r.Revisions {
		if r.Revisions[i].Number == number {
			return &r.Revisions[i]
		}
	}
	return nil
}

// LastPassed returns the newest revision below a number that passed, or nil.
func (r *Record) LastPassed(below int) *Revision {
	for i, revision := range slices.Backward(r.Revisions) {
		if revision.Number < below && revision.Outcome.Passed() {
			return &r.Revisions[i]
		}
	}
	return nil
}

// SameInput reports whether two revisions applied the same manifests.
func (r Revision) SameInput(other Revision) bool {
	return r.Digest == other.Digest || r.RollbackTo == other.Number || other.RollbackTo == r.Number
}

// LastGood returns the newest revision that is fit to go back to and, unless that
// is nil, matches. One that passed the gate comes before one that was not waited for.
func (r *Record) LastGood(matches func(Revision) bool) (unverified *Revision) {
	for i, revision := range slices.Backward(r.Revisions) {
		switch {
		case !revision.Outcome.Passed() || matches != nil && !matches(revision):
		case revision.Outcome == Ready || revision.Baseline:
			return &r.Revisions[i]
		case unverified == nil:
			unverified = &r.Revisions[i]
		}
	}
	return unverified
}

// Append numbers a revision and adds it, and drops those that are no longer kept.
func (r *Record) Append(revision Revision) {
	if revision.Number = 1; r.Created.IsZero() {
		r.Created = time.Now().UTC()
	}
	if latest := r.Latest(); latest != nil {
		revision.Number = latest.Number + 1
		if latest.Outcome == Applying {
			latest.Outcome, latest.Message = Interrupted, "the run ended without recording its outcome"
		}
	}
	r.Revisions = append(r.Revisions, revision)
	r.drop(func(old Revision) bool { return old.Number <= revision.Number-KeptRevisions })
}

// Free drops old revisions, oldest first, until that many of their Secrets can be
// deleted. It returns how many can, counting those that were obsolete already.
func (r *Record) Free(secrets int) (freed int) {
	for _, blob := range r.stored.loose {
		freed += blob.Parts
	}
	r.drop(func(old Revision) bool {
		if freed >= secrets {
			return false
		}
		freed += old.Manifests.Parts
		return true
	})
	return freed
}

// drop never takes the latest revision, its rollback target, or the revisions
// that a rollback would return to.
func (r *Record) drop(unwanted func(Revision) bool) {
	latest := *r.Latest()
	needed := []int{latest.Number, latest.RollbackTo}
	for _, good := range []*Revision{r.LastPassed(latest.Number), r.LastGood(nil)} {
		if good != nil {
			needed = append(needed, good.Number)
		}
	}
	r.Revisions = slices.DeleteFunc(r.Revisions, func(old Revision) bool {
		if slices.Contains(needed, old.Number) || !unwanted(old) {
			return false
		}
		r.stored.loose = append(slices.Clip(r.stored.loose), old.Manifests)
		return true
	})
}

// Clone returns a copy whose revisions can be changed.
func (r *Record) Clone() *Record {
	clone := *r
	clone.Revisions = slices.Clone(r.Revisions)
	return &clone
}

// Kept is what others have set in a StatefulSet, which its replacement must have
// too if its pods are to stay. The labels and annotations are the pod template's.
type Kept struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Replicas    *int64            `json:"replicas,omitempty"`
}
