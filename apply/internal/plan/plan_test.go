package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/fixture"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/health"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// scene starts as an instance whose one revision applied this input and passed.
// The live objects and the entries are in the order of the input.
type scene struct {
	Input
	fixture.Cluster
}

type (
	change  = func(*scene)
	objects = []*unstructured.Unstructured
)

func newScene(t *testing.T, input objects, changes ...change) *scene {
	t.Helper()
	instance := object.Instance{Name: fixture.Owner.Name, Namespace: fixture.Owner.Namespace}
	for _, obj := range input {
		instance.Objects = append(instance.Objects, object.Object{Unstructured: obj})
	}
	set, err := desired.Resolve(instance, desired.Scope{APIs: fixture.APIs()})
	if err != nil {
		t.Fatal(err)
	}
	s := &scene{Input: Input{Desired: set, Record: &inventory.Record{}, Options: Options{Wait: true, Prune: true}}}
	s.Judges, _ = outcome.NewJudges(nil)
	s.Record.Revisions, s.Record.Contents.Installed = []inventory.Revision{{Number: 1, Outcome: inventory.Ready, Digest: set.Digest}}, true
	for _, o := range set.Objects {
		s.applied(o.DeepCopy(), o.Hash).Hook = o.IsHook()
	}
	s.Objects = append(s.Objects, fixture.Manifest(kinds.Namespace, fixture.Owner.Namespace, ""))
	for _, apply := range changes {
		apply(s)
	}
	return s
}

func (s *scene) applied(live *unstructured.Unstructured, hash string) *inventory.Entry {
	live.SetUID(types.UID(live.GetName()))
	live.SetResourceVersion("1")
	entries := &s.Record.Contents.Entries
	s.Objects = append(s.Objects, live)
	*entries = append(*entries, inventory.Entry{Ref: object.RefOf(live), Version: "v1", UID: live.GetUID(), ResourceVersion: "1", Desired: hash, Fields: "fields"})
	return &(*entries)[len(*entries)-1]
}

func (s *scene) entry() *inventory.Entry { return &s.Record.Contents.Entries[0] }

func (s *scene) draft() (*Plan, error) {
	return fixture.For(&s.Cluster, func(v *snapshot.View) (*Plan, error) { return Draft(s.Input, v) })
}

func (s *scene) plan() (*Plan, error) {
	draft, err := s.draft()
	if err != nil {
		return nil, err
	}
	steps, errs := slices.Clone(draft.Steps), slices.Clone(draft.Refusals)
	for i, step := range steps {
		if step.Action.Changes() {
			steps[i], err = draft.Tolerate(fixture.For(&s.Cluster, func(v *snapshot.View) (Step, error) { return draft.Validator().Validate(step, v) }))
			errs = append(errs, err)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return fixture.For(&s.Cluster, func(v *snapshot.View) (*Plan, error) { return draft.Complete(steps, v) })
}

func firstRun(s *scene)   { s.Record = &inventory.Record{} }
func gone(s *scene)       { s.Objects = s.Objects[len(s.Objects)-1:] }
func edited(s *scene)     { s.entry().Desired, s.Record.Revisions[0].Digest = "old", "old" }
func unlabelled(s *scene) { s.Objects[0].SetLabels(nil) }
func completed(s *scene)  { s.entry().Completed = true }
func rollback(s *scene)   { s.RollbackTo = 1 }
func force(s *scene)      { s.Options.Force = true }

func ended(how inventory.Outcome) change { return func(s *scene) { s.Record.Latest().Outcome = how } }

func condition(name string) change {
	return func(s *scene) {
		s.Objects[0].Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": name, "status": "True"}}}
	}
}

func refuses(verb snapshot.Verb, err error) change {
	return func(s *scene) {
		if s.DryRuns == nil {
			s.DryRuns = map[snapshot.Verb]error{}
		}
		s.DryRuns[verb] = err
	}
}

func one(kind schema.GroupKind, annotations string) objects {
	return objects{fixture.Manifest(kind, "a", "metadata: {annotations: {"+annotations+"}}")}
}

func summary(p *Plan) string {
	var parts []string
	for _, row := range p.Report(p.Rows()) {
		parts = append(parts, fmt.Sprintf("%s %s", row.Ref.Name, row.Action))
	}
	if slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Deferred }) {
		parts = append(parts, "deferred")
	}
	if p.NeedsRevision() {
		parts = append(parts, "revision")
	}
	return strings.Join(parts, ", ")
}

// plans maps a case to the summary of its plan, or to "error: " and a part of its error.
type plans map[string]struct {
	input   objects
	changes []change
	want    string
}

func (tests plans) run(t *testing.T) {
	t.Helper()
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			p, err := newScene(t, tt.input, tt.changes...).plan()
			if part, refused := strings.CutPrefix(tt.want, "error: "); refused || err != nil {
				if !refused || err == nil || !strings.Contains(err.Error(), part) {
					t.Errorf("got the error %v, want %s", err, tt.want)
				}
			} else if got := summary(p); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestActionsAndRevisions(t *testing.T) {
	config := one(kinds.ConfigMap, "")
	obsolete := func(kind schema.GroupKind) change {
		return func(s *scene) { s.applied(fixture.Live(kind, "old", ""), "hash") }
	}
	replaced := []change{firstRun, gone, obsolete(kinds.Deployment)}
	plans{
		"new":             {config, []change{firstRun, gone}, "a created, revision"},
		"unchanged":       {config, nil, "a unchanged"},
		"edited":          {config, []change{edited}, "a configured, revision"},
		"deleted by hand": {config, []change{gone}, "a created, revision"},
		"changed by hand": {config, []change{func(s *scene) {
			s.Objects[0].SetResourceVersion("2")
			s.Objects[0].SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "berth", Operation: "Apply", FieldsV1: &metav1.FieldsV1{Raw: []byte(`{"f:kind":{}}`)}}})
		}}, "a configured, revision"},
		"being deleted":         {config, []change{func(s *scene) { s.Objects[0].SetDeletionTimestamp(new(metav1.Unix(1, 0))) }}, "a recreated, revision"},
		"create-only":           {one(kinds.Secret, "berth.dev/create-only: enabled"), []change{edited}, "a unchanged, revision"},
		"always replaced":       {one(kinds.Secret, "kapp.k14s.io/update-strategy: always-replace"), []change{edited}, "a recreated, revision"},
		"CRD in a rollback":     {one(kinds.CRD, ""), []change{edited, rollback}, "a unchanged, revision"},
		"not berth's":           {config, []change{firstRun, unlabelled}, "error: not managed by berth"},
		"adopted":               {config, []change{firstRun, unlabelled, func(s *scene) { s.Options.OverwriteOwnership = true }}, "a adopted, revision"},
		"after a failure":       {config, []change{ended(inventory.Failed)}, "a unchanged"},
		"after a timeout":       {config, []change{ended(inventory.Pending)}, "a unchanged"},
		"after an interruption": {config, []change{ended(inventory.Interrupted)}, "a unchanged, revision"},
		"with a lapsed lock":    {config, []change{func(s *scene) { s.Record.Lock = &inventory.Lock{} }}, "a unchanged, revision"},
		"provisional":           {config, []change{func(s *scene) { s.entry().Provisional = true }}, "a unchanged, revision"},
		"pruned":                {config, []change{obsolete(kinds.Secret)}, "a unchanged, old pruned, revision"},
		"kept":                  {config, []change{obsolete(kinds.PVC)}, "a unchanged, old kept"},
		"another app's input":   {config, replaced, "error: pass --prune-all"},
		"meant to replace all":  {config, append(replaced, func(s *scene) { s.Options.PruneAll = true }), "a created, old pruned, revision"},
	}.run(t)
}

func TestDryRunsReviseSteps(t *testing.T) {
	config := one(kinds.ConfigMap, "")
	invalid := func(why string) error {
		return apierrors.NewInvalid(kinds.ConfigMap, "a", field.ErrorList{field.Invalid(field.NewPath("data"), "x", why)})
	}
	conflict := func(manager string) change {
		return refuses(snapshot.Apply, apierrors.NewApplyConflict([]metav1.StatusCause{
			{Type: metav1.CauseTypeFieldManagerConflict, Field: ".data", Message: fmt.Sprintf("conflict with %q", manager)},
		}, "conflict"))
	}
	immutable := refuses(snapshot.Apply, invalid("field is immutable"))
	taken := refuses(snapshot.Create, apierrors.NewAlreadyExists(schema.GroupResource{}, "a"))
	plans{
		"invalid":                   {config, []change{edited, refuses(snapshot.Apply, invalid("too long"))}, "error: too long"},
		"immutable":                 {config, []change{edited, immutable}, "error: pass --force"},
		"immutable, forced":         {config, []change{edited, immutable, force, taken}, "a recreated, revision"},
		"invalid replacement":       {config, []change{edited, immutable, force, refuses(snapshot.Create, invalid("too long"))}, "error: too long"},
		"immutable PVC":             {one(kinds.PVC, ""), []change{edited, immutable, force}, "error: never recreates"},
		"immutable in a rollback":   {config, []change{edited, immutable, rollback}, "a skipped, revision"},
		"conflict with a person":    {config, []change{edited, conflict("kubectl-edit")}, "a configured, revision"},
		"conflict with an operator": {config, []change{edited, conflict("operator")}, `error: .data is managed by "operator"`},
		"conflict, forced":          {config, []change{edited, conflict("operator"), func(s *scene) { s.Options.ForceConflicts = true }}, "a configured, revision"},
		"new namespace":             {config, []change{firstRun, func(s *scene) { s.Objects = nil }}, "a created, deferred, revision"},
	}.run(t)
}

func TestCompletedWorkIsNotRunAgain(t *testing.T) {
	job, hook := one(kinds.Job, ""), one(kinds.Job, `helm.sh/hook: "pre-install,pre-upgrade"`)
	recorded := func(s *scene) { s.Record.Latest().Completed = []string{s.Desired.Objects[0].Hash} }
	rolledBack := func(ranHooks bool) change {
		return func(s *scene) {
			s.Record.Contents.Entries = nil
			s.Record.Append(inventory.Revision{Outcome: inventory.Ready, Digest: "old", RollbackTo: 9, RanHooks: ranHooks})
		}
	}
	failed := ended(inventory.Failed)
	plans{
		"Job that was cleaned up":    {job, []change{completed, gone}, "a unchanged"},
		"Job deleted before its end": {job, []change{gone}, "a created, revision"},
		"Job that failed":            {job, []change{failed, condition("Failed")}, "a recreated, revision"},
		"Job with a new input":       {job, []change{completed, gone, edited}, "a created, revision"},
		"Job in a rollback":          {job, []change{gone, edited, rollback}, "a skipped, revision"},
		"Job after a rollback":       {job, []change{gone, failed, recorded, rolledBack(false)}, "a skipped, revision"},
		"Job after rollback hooks":   {job, []change{gone, failed, recorded, rolledBack(true)}, "a created, revision"},
		"hook with the same input":   {hook, []change{completed, condition("Complete")}, "a skipped"},
		"hook with a new input":      {hook, []change{completed, condition("Complete"), edited}, "a recreated, revision"},
		"hook in a retry":            {hook, []change{completed, condition("Complete"), failed, recorded}, "a skipped"},
		"hook that failed":           {hook, []change{condition("Failed"), failed}, "a recreated, revision"},
		"hook that was left running": {hook, []change{ended(inventory.Interrupted)}, "a unchanged, revision"},
	}.run(t)
}

func TestHooksAreScheduledByEventWeightAndName(t *testing.T) {
	input := objects{fixture.Manifest(kinds.ConfigMap, "app", "")}
	for name, events := range map[string]string{
		"setup": "pre-install", "b": "pre-upgrade", "a": "pre-upgrade", "z": `pre-upgrade, helm.sh/hook-weight: "-1"`,
		"smoke": `"post-install,post-upgrade"`, "undo": "pre-rollback", "test": "test",
	} {
		input = append(input, fixture.Manifest(kinds.Job, name, "metadata: {annotations: {helm.sh/hook: "+events+"}}"))
	}
	for want, changes := range map[string][]change{
		"setup app smoke": {firstRun}, "z a b app smoke": {edited}, "undo app": {edited, rollback}, "app": nil,
	} {
		p, err := newScene(t, input, append(changes, gone)...).draft()
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, s := range slices.SortedFunc(slices.Values(p.Steps), func(a, b Step) int { return a.Entry.Order - b.Entry.Order }) {
			names = append(names, s.Ref().Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestHookDeletePolicies(t *testing.T) {
	for policy, spentWhen := range map[string]health.State{"hook-succeeded": health.Ready, "hook-failed": health.Failed, "before-hook-creation": ""} {
		s := newScene(t, one(kinds.Job, "helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: "+policy), edited)
		p, err := s.plan()
		if err != nil {
			t.Fatal(err)
		}
		for _, state := range []health.State{health.Ready, health.Failed, health.Pending, health.Unverified} {
			rows := p.Rows().Steps
			rows[0].Live, rows[0].Verdict.State = s.Objects[0], state
			if spent := len(p.SpentHooks(rows)) > 0; spent != (state == spentWhen) || rows[0].Entry.Completed != (state == health.Ready) {
				t.Errorf("%s, %s: deleted = %t, completed = %t", policy, state, spent, rows[0].Entry.Completed)
			}
		}
	}
}
