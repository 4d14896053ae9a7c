// Package review sums up the changes of a plan, so that a later run can tell whether
// it would make the same. It goes by no more than a diff shows, so its digest lets
// nobody test a guess at a secret value.
package review

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/apply/internal/prune"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/diff"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/redact"
	"berth.dev/berth/object"
)

// replicas is the field that scaling changes, as [diff.Fields] has it.
const replicas = `/"spec"/"replicas"`

// Plan is what a review has seen of one instance.
type Plan struct {
	owner   ownership.Instance
	changes []change
}

// change is what a run does to one object. Its exported fields make the digest.
type change struct {
	Ref    object.Ref
	Action result.Action
	// Input stands for the new values. The dry run's would not do, since the server
	// allocates addresses and ports anew each time.
	Input map[string]any
	// Old holds the live values of the fields that change, and "" for those that are added.
	Old diff.Fields
	// Live tells the object from a namesake, and a Secret from itself with other values.
	Live string

	// untried says that the server could not yet show the change.
	untried bool
}

// Of sums up a complete plan that was made with [plan.Options.Review].
func Of(p *plan.Plan) Plan {
	secrets := redact.New()
	secrets.AddInstance(p.Desired.Instance, p.Desired.Instance.Credentials...)
	for _, s := range p.Steps {
		if s.Action.Changes() {
			secrets.AddSecret(s.Live)
		}
	}
	reviewed := Plan{owner: p.Desired.Owner}
	for _, s := range lists.Filter(p.Steps, plan.Step.Applies) {
		c := inputOf(s.Object, s.Action, secrets)
		if c.untried = s.Deferred; s.Object.IsHook() {
			// Whether its predecessor has been cleaned up yet makes no difference.
			c.Action = result.Created
		} else if s.Live != nil {
			c.Live, c.Old = identify(s.Live), oldValues(s.Live, s.Preview, secrets)
		}
		if onlyScaled := s.Action == result.Configured && len(c.Old) == 0 && s.Entry.Desired == s.Object.Hash; !onlyScaled {
			reviewed.changes = append(reviewed.changes, c)
		}
	}
	for _, o := range p.Desired.Postponed {
		c := inputOf(o, result.Created, secrets)
		c.untried = true
		reviewed.changes = append(reviewed.changes, c)
	}
	for _, o := range p.Desired.Skipped {
		// A later delete runs these from the revision that this run stores.
		if o.Policy.Hook.Commands&(annotations.PreDelete|annotations.PostDelete) != 0 && p.Desired.Instance.Source.Kind == object.Chart {
			reviewed.changes = append(reviewed.changes, inputOf(o, result.Skipped, secrets))
		}
	}
	for _, d := range p.Removals.All {
		if d.Verdict != prune.Delete {
			continue
		}
		own := fieldset.Extract(d.Live, func(w fieldset.Write) bool { return w.Manager == ownership.FieldManager })
		reviewed.changes = append(reviewed.changes, change{Ref: d.Entry.Ref, Action: result.Pruned, Live: identify(d.Live), Old: oldValues(own, nil, secrets)})
	}
	return reviewed
}

func inputOf(o *desired.Object, action result.Action, secrets *redact.Redactor) change {
	input := o.DeepCopy()
	for _, path := range o.Random {
		fieldset.Path(path).Set(input.Object, redact.Hidden)
	}
	if o.Generated {
		input.SetName(o.GetGenerateName())
	}
	ref := o.Ref
	ref.Name = input.GetName()
	return change{Ref: ref, Action: action, Input: diff.Masked(secrets.MaskAll(input))}
}

func identify(live *unstructured.Unstructured) string {
	if redact.IsSecret(live) {
		return string(live.GetUID()) + " " + live.GetResourceVersion()
	}
	return string(live.GetUID())
}

func oldValues(live, preview *unstructured.Unstructured, secrets *redact.Redactor) diff.Fields {
	from, to := diff.FieldsOf(live, preview)
	old := diff.Fields{}
	for _, path := range slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(to)) {
		if from[path] != to[path] && path != replicas {
			old[path] = secrets.String(from[path])
		}
	}
	return old
}

func (c change) String() string {
	// Maps and what came from JSON always encode.
	text, _ := json.Marshal(c)
	return string(text)
}

// Digest does not depend on the order of the input.
func (p Plan) Digest() string {
	lines := slices.Sorted(slices.Values(lists.Map(p.changes, change.String)))
	sum := sha256.Sum256(fmt.Append(nil, p.owner.Namespace, "/", p.owner.Name, "\n", strings.Join(lines, "\n")))
	return hex.EncodeToString(sum[:])
}

// Check refuses plans that do not have the expected digest.
func Check(expected string, plans ...Plan) error {
	if expected == result.PlanOf(lists.Map(plans, func(p Plan) *result.Result { return &result.Result{Plan: p.Digest()} })) {
		return nil
	}
	return refusal(plans...)
}

// CheckAgain refuses a plan that was made anew during the run and has other changes
// than p. What the server could not show at first is held to its action alone.
func (p Plan) CheckAgain(again Plan) error {
	// The namespace of an object whose kind was unknown may have been settled since.
	key := func(c change) string { return fmt.Sprint(c.Ref.GroupKind(), c.Ref.Name, c.Action) }
	untried := map[string]bool{}
	for _, c := range p.changes {
		untried[key(c)] = untried[key(c)] || c.untried
	}
	lines := func(of Plan) []string {
		return slices.Sorted(slices.Values(lists.Map(of.changes, func(c change) string {
			if untried[key(c)] {
				return key(c)
			}
			return c.String()
		})))
	}
	if slices.Equal(lines(p), lines(again)) {
		return nil
	}
	return refusal(again)
}

// refusal names a few of the changes, deletions first.
func refusal(plans ...Plan) error {
	const most = 8
	verbs := map[result.Action]string{result.Created: "create", result.Configured: "configure", result.Recreated: "recreate", result.Adopted: "adopt", result.Pruned: "prune", result.Skipped: "store the delete hook"}
	var deletions, others []string
	for _, p := range plans {
		for _, c := range p.changes {
			if text := verbs[c.Action] + " " + c.Ref.Kind + "/" + c.Ref.Name; c.Action == result.Pruned {
				deletions = append(deletions, text)
			} else {
				others = append(others, text)
			}
		}
	}
	all := slices.Concat(deletions, others)
	if len(all) > most {
		all = append(all[:most], fmt.Sprintf("and make %d more changes", len(all)-most))
	}
	return fmt.Errorf("%w: this run would %s; the input, the flags or the cluster have changed, so review a new diff and pass its plan",
		result.ErrPlanChanged, cmp.Or(strings.Join(all, ", "), "change nothing"))
}
