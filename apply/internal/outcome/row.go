// Package outcome holds what became of each object, and sums that up for the
// result and the inventory.
package outcome

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/result"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// Row is what became of one object.
type Row struct {
	Ref        object.Ref
	APIVersion string
	// Desired is unset for an object that is not in the input.
	Desired object.Object
	// Entry is what the inventory is to say, unless the object leaves it.
	Entry  inventory.Entry
	Leaves bool
	// Hidden keeps an object that nobody expected to find out of the result.
	Hidden bool

	Action   result.Action
	Note     string
	Warnings []string
	Drift    *result.Drift
	Diff     *result.Diff

	Verdict health.Verdict
	// Live is the object as the gate last saw it.
	Live *unstructured.Unstructured
	// ReadErr is why the verdict, which is as of AsOf, is not up to date.
	ReadErr               error
	AsOf, Written, Passed time.Time
}

// SetVerdict gives the row a verdict that does not come from the gate.
func (r *Row) SetVerdict(state health.State, reason, message string) {
	r.Verdict = health.Verdict{State: state, Reason: reason, Message: message}
}

// Fails reports whether the object fails the gate.
func (r *Row) Fails(strict bool) bool {
	return r.Verdict.State == health.Failed || strict && r.Verdict.State == health.Unverified
}

// Result returns the row as it is reported at a given time.
func (r *Row) Result(now time.Time) result.Object {
	reported := result.Object{
		APIVersion: r.APIVersion, Kind: r.Ref.Kind, Namespace: r.Ref.Namespace, Name: r.Ref.Name,
		Action: r.Action, Verdict: r.Verdict, Note: r.Note, Drift: r.Drift, Diff: r.Diff,
	}
	if len(r.Warnings) > 0 {
		reported.Warnings = slices.Concat(r.Warnings, reported.Warnings)
	}
	if r.ReadErr != nil {
		reported.Stale = &result.Staleness{Error: r.ReadErr.Error()}
		if !r.AsOf.IsZero() {
			reported.Stale.AgeSeconds = Seconds(now.Sub(r.AsOf))
		}
	}
	if r.Desired.Origin.File != "" {
		reported.Origin = new(r.Desired.Origin)
	}
	if obj := cmp.Or(r.Live, r.Desired.Unstructured); obj != nil {
		reported.Images = object.Images(obj)
	}
	if !r.Written.IsZero() && r.Passed.After(r.Written) {
		reported.Seconds = Seconds(r.Passed.Sub(r.Written))
	}
	return reported
}

// Seconds rounds a duration down to milliseconds.
func Seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

// Entries returns what the inventory is to list.
func Entries(rows []*Row) []inventory.Entry {
	return lists.Map(lists.Filter(rows, func(r *Row) bool { return !r.Leaves }), func(r *Row) inventory.Entry { return r.Entry })
}

// FirstLine returns an error as the message of a verdict.
func FirstLine(err error) string {
	var input *object.InputError
	if errors.As(err, &input) {
		err = input.Err
	}
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
