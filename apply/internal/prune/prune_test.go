package prune

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/fixture"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// scene is a request about one object, named "a", that the instance has applied.
type scene struct {
	Request
	Candidate
	fixture.Cluster

	live *unstructured.Unstructured
}

type change = func(*scene)

func decide(t *testing.T, kind schema.GroupKind, changes ...change) (Decision, []string) {
	t.Helper()
	s := &scene{live: fixture.Live(kind, "a", "")}
	s.Owner, s.CheckOwned, s.CheckUsers, s.Objects = fixture.Owner, true, true, []*unstructured.Unstructured{s.live}
	s.Entry = inventory.Entry{Ref: object.RefOf(s.live), Version: "v1", UID: "a", Desired: "hash"}
	s.Judges, _ = outcome.NewJudges(nil)
	for _, apply := range changes {
		apply(s)
	}
	s.Candidates = append(s.Candidates, s.Candidate)
	got, err := fixture.For(&s.Cluster, func(v *snapshot.View) (Decisions, error) { return Decide(s.Request, v) })
	if err != nil {
		t.Fatal(err)
	}
	return got.All[len(got.All)-1], got.Notes
}

func absent(s *scene) { s.Objects = nil }
func unreachable(s *scene) {
	s.Unreachable = map[object.Ref]error{s.Entry.Ref: errors.New("not served")}
}
func unlabelled(s *scene) { s.live.SetLabels(nil) }
func foreignOwned(s *scene) {
	s.live.SetLabels(ownership.Instance{Name: "other", Namespace: "prod"}.Labels(nil))
}
func namesake(s *scene)    { s.live.SetUID("other") }
func provisional(s *scene) { s.Entry.Provisional = true }
func markedEntry(s *scene) {
	s.Entry.KeepOnPrune, s.Entry.KeepOnDelete = "in the input", "in the input"
}
func deleting(s *scene)     { s.Deleting = true }
func protectedToo(s *scene) { s.IncludeProtected = true }
func rollback(s *scene)     { s.RollbackTo = 2 }
func disabled(s *scene)     { s.Disabled = true }

func annotate(key, value string) change {
	return func(s *scene) { s.live.SetAnnotations(map[string]string{key: value}) }
}

func with(kind schema.GroupKind, name, fields string) change {
	return func(s *scene) { s.Objects = append(s.Objects, fixture.Live(kind, name, fields)) }
}

func has(key, fields string) change {
	return func(s *scene) { s.live.Object[key] = fixture.Manifest(kinds.Pod, "", key+": "+fields).Object[key] }
}

func forbid(kind schema.GroupKind) change {
	return func(s *scene) {
		s.Refused = map[schema.GroupKind]error{kind: apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))}
	}
}

func named(name string) change { return func(s *scene) { s.live.SetName(name); s.Entry.Name = name } }

func inInput(ref object.Ref) change {
	return func(s *scene) { s.Input = map[object.Ref]*desired.Object{ref: {Ref: ref}} }
}

func TestEveryRule(t *testing.T) {
	const (
		mounts = "spec: {volumes: [{name: v, secret: {secretName: a}}]}"
		owned  = "metadata: {ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: a, uid: a}]%s}"
	)
	secret, set, ns := kinds.Secret, kinds.StatefulSet, kinds.Namespace
	self, inside := object.Ref{Kind: "Secret", Namespace: "prod", Name: "a"}, object.Ref{Kind: "Secret", Namespace: "a", Name: "x"}
	pvc, user, helmKeep := with(kinds.PVC, "data", fmt.Sprintf(owned, "")), with(kinds.Pod, "p", mounts), annotate("helm.sh/resource-policy", "keep")
	failed := has("status", `{conditions: [{type: Failed, status: "True"}]}`)
	wanted := func(ref object.Ref) change { return func(s *scene) { s.Wanted = map[object.Ref]string{ref: "other"} } }
	last := func(s *scene) *unstructured.Unstructured { return s.Objects[len(s.Objects)-1] }
	for name, tt := range map[string]struct {
		kind    schema.GroupKind
		changes []change
		want    Verdict
		reason  string
	}{
		"as applied":                 {secret, nil, Delete, ""},
		"absent":                     {secret, []change{absent}, Gone, "gone already"},
		"unreachable":                {secret, []change{unreachable}, Keep, "not served"},
		"under another group":        {secret, []change{func(s *scene) { s.InputUIDs = map[types.UID]bool{"a": true} }}, Forget, "another API group"},
		"another instance's":         {secret, []change{foreignOwned}, Forget, "belongs to the instance other"},
		"unlabelled":                 {secret, []change{unlabelled}, Forget, "does not carry the labels"},
		"stripped by a webhook":      {secret, []change{unlabelled, func(s *scene) { s.Entry.Desired, s.Entry.Fields = "", "f" }}, Keep, "lost the instance's labels"},
		"joining":                    {secret, []change{unlabelled, func(s *scene) { s.Joining = true }}, Delete, ""},
		"namesake":                   {secret, []change{namesake}, Forget, "another of the same name"},
		"provisional":                {secret, []change{provisional}, Release, "did not pass"},
		"provisional, given up":      {secret, []change{provisional, func(s *scene) { s.GivenUp = true }}, Delete, ""},
		"adopted after the target":   {secret, []change{rollback, func(s *scene) { s.Entry.Adopted = 3 }}, Release, "before berth adopted it"},
		"adopted by the target":      {secret, []change{rollback, func(s *scene) { s.Entry.Adopted = 2 }}, Delete, ""},
		"marked":                     {secret, []change{helmKeep}, Keep, "marked helm.sh/resource-policy: keep"},
		"marked in the inventory":    {secret, []change{markedEntry}, Keep, "marked in the input"},
		"marked only for Helm":       {secret, []change{helmKeep, func(s *scene) { s.Entry.Shielded = true }}, Delete, ""},
		"protected":                  {kinds.PVC, nil, Keep, "--include-protected"},
		"protected, included":        {kinds.PVC, []change{protectedToo}, Delete, ""},
		"skipped by the input":       {secret, []change{inInput(self)}, Keep, "leave it alone"},
		"moves":                      {secret, []change{wanted(self)}, Keep, "moves to the instance other"},
		"failed Job":                 {kinds.Job, []change{failed}, Delete, ""},
		"failed Job in a rollback":   {kinds.Job, []change{failed, rollback}, Keep, "stays for its log"},
		"referred to":                {secret, []change{func(s *scene) { s.Referrers = Referrers{self: "Pod/p"} }}, Keep, "Pod/p in the input"},
		"pruning is off":             {secret, []change{disabled}, Keep, "turned off"},
		"pruning is off in a delete": {secret, []change{disabled, deleting}, Delete, ""},
		"running, generated":         {kinds.Job, []change{has("status", "{active: 1}"), func(s *scene) { s.Entry.Generated = true }}, Keep, "still running"},
		"own Namespace":              {ns, []change{protectedToo, named("prod")}, Keep, "holds the inventory"},
		"empty Namespace":            {ns, []change{protectedToo}, Delete, ""},
		"Namespace of the bundle":    {ns, []change{protectedToo, wanted(inside)}, Keep, "other has objects in it"},
		"Namespace of the input":     {ns, []change{protectedToo, inInput(inside)}, Keep, "would delete Secret/a/x"},
		"Namespace of a kept object": {ns, []change{protectedToo, deleting, named("prod"), with(secret, "a", ""), func(s *scene) {
			s.Candidates = []Candidate{{Entry: inventory.Entry{Ref: self, KeepOnDelete: "mark"}}}
		}}, Keep, "would delete Secret/prod/a"},
		"Namespace of an inventory": {ns, []change{protectedToo, with(secret, inventory.SecretName("other"), ""), func(s *scene) {
			key, value, _ := strings.Cut(inventory.Selector, "=")
			last(s).SetNamespace("a")
			last(s).SetLabels(map[string]string{key: value})
		}}, Keep, "would delete the instance other"},
		"CRD of another instance": {kinds.CRD, []change{protectedToo, named("widgets.example.com"), with(fixture.Widget, "w", ""), func(s *scene) {
			last(s).SetLabels(map[string]string{ownership.InstanceLabel: "other"})
		}}, Keep, "Widget/w of the instance other"},
		"owns a PVC":            {set, []change{pvc}, Keep, "PVC data, which takes --include-protected"},
		"owns a PVC, included":  {set, []change{pvc, protectedToo}, Delete, "deleted with it: data"},
		"owns a PVC, by policy": {set, []change{pvc, has("spec", "{persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}")}, Delete, "deleted with it: data"},
		"owns a marked PVC":     {set, []change{protectedToo, with(kinds.PVC, "data", fmt.Sprintf(owned, ", annotations: {berth.dev/prune: disabled}"))}, Keep, "is to stay"},
		"owns a PVC's owner": {fixture.Widget, []change{pvc, with(set, "a", "metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Widget, uid: w}]}"), func(s *scene) {
			s.live.SetUID("w")
			s.Entry.UID = "w"
		}}, Keep, "PVC data"},
		"PVCs cannot be listed":     {set, []change{forbid(kinds.PVC)}, Delete, "PVCs could not be checked"},
		"used by a pod":             {secret, []change{user}, Keep, "Pod/p still uses it"},
		"used by an ended pod":      {secret, []change{with(kinds.Pod, "p", mounts+", status: {phase: Succeeded}")}, Delete, ""},
		"used by a ReplicaSet":      {secret, []change{with(kinds.ReplicaSet, "r", "spec: {replicas: 1, template: {"+mounts+"}}")}, Keep, "ReplicaSet/r still"},
		"used by an old ReplicaSet": {secret, []change{with(kinds.ReplicaSet, "r", "spec: {replicas: 0, template: {"+mounts+"}}")}, Delete, ""},
		"used by a pod that goes":   {secret, []change{user, func(s *scene) { s.Candidates = []Candidate{{Entry: inventory.Entry{Ref: object.RefOf(last(s))}}} }}, Delete, ""},
		"pods unseen":               {secret, []change{forbid(kinds.Pod)}, Delete, ""},
		"pods unseen in a rollout":  {secret, []change{forbid(kinds.Pod), func(s *scene) { s.Unsettled = "Deployment/web" }}, Keep, "Deployment/web"},
	} {
		t.Run(name, func(t *testing.T) {
			got, notes := decide(t, tt.kind, tt.changes...)
			if said := got.Reason + strings.Join(notes, ""); got.Verdict != tt.want || !strings.Contains(said, tt.reason) || tt.reason == "" && said != "" {
				t.Errorf("got verdict %d (%s), want %d (%s)", got.Verdict, said, tt.want, tt.reason)
			}
		})
	}
}

func TestOnlyAMissingPermissionExcusesTheCheckForPVCs(t *testing.T) {
	broken := apierrors.NewInternalError(errors.New("conversion webhook for example.com/v1 failed"))
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
	web := fixture.Live(kinds.Deployment, "web", "")
	pvc := fixture.Live(kinds.PVC, "data", "metadata: {ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, uid: s}, {apiVersion: example.com/v1, kind: Widget, uid: w}]}")
	for name, tt := range map[string]struct {
		refused map[schema.GroupKind]error
		want    error
	}{
		"PVCs":                     {map[schema.GroupKind]error{kinds.PVC: broken}, broken},
		"an owner":                 {map[schema.GroupKind]error{fixture.Widget: broken}, broken},
		"an owner, after a denial": {map[schema.GroupKind]error{kinds.StatefulSet: forbidden, fixture.Widget: broken}, broken},
		"a denial alone":           {map[schema.GroupKind]error{fixture.Widget: forbidden}, nil},
	} {
		request := Request{Owner: fixture.Owner, CheckOwned: true, Candidates: []Candidate{{Entry: inventory.Entry{Ref: object.RefOf(web)}}}}
		cluster := &fixture.Cluster{Objects: []*unstructured.Unstructured{web, pvc}, Refused: tt.refused}
		if _, err := fixture.For(cluster, func(v *snapshot.View) (Decisions, error) { return Decide(request, v) }); !errors.Is(err, tt.want) {
			t.Errorf("%s: got the error %v, want %v", name, err, tt.want)
		}
	}
}

func TestAPVCProtectsItsOwnersAtAnyDepth(t *testing.T) {
	ownedBy := func(uid string) string {
		return "metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Widget, uid: " + uid + "}]}"
	}
	// The object owns w8 and is owned by w1, so the chain is also a cycle.
	changes := []change{with(kinds.PVC, "data", ownedBy("w1")), with(fixture.Widget, "w8", ownedBy("a")), func(s *scene) {
		s.live.SetOwnerReferences(s.Objects[1].GetOwnerReferences())
	}}
	for i := 1; i < 8; i++ {
		changes = append(changes, with(fixture.Widget, fmt.Sprint("w", i), ownedBy(fmt.Sprint("w", i+1))))
	}
	if got, _ := decide(t, fixture.Widget, changes...); got.Verdict != Keep || !strings.Contains(got.Reason, "PVC data") {
		t.Errorf("got verdict %d (%s), want it kept for its PVC", got.Verdict, got.Reason)
	}
}

func TestUsersAreCheckedWithoutOwnedPVCs(t *testing.T) {
	for name, deletes := range map[string]bool{"prune": false, "delete": true} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if cause := recover(); cause != nil {
					t.Errorf("Decide panicked: %v", cause)
				}
			}()
			user := with(kinds.Pod, "p", "spec: {volumes: [{name: v, secret: {secretName: a}}]}")
			if got, _ := decide(t, kinds.Secret, user, func(s *scene) { s.Deleting, s.CheckOwned = deletes, false }); got.Verdict != Keep {
				t.Errorf("got verdict %d, want it kept", got.Verdict)
			}
		})
	}
}

func TestNoOptionDeletesWhatIsForeignMarkedProvisionalOrUnproven(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	all := []schema.GroupKind{kinds.Secret, kinds.Job, kinds.StatefulSet, kinds.PVC, kinds.Namespace, kinds.CRD, fixture.Widget}
	bars := []change{foreignOwned, unlabelled, namesake, annotate("berth.dev/prune", "disabled"), markedEntry, provisional, absent, unreachable}
	options := []change{
		deleting, protectedToo, rollback, disabled, annotate("berth.dev/prune", "enabled"),
		func(s *scene) { s.CheckOwned, s.CheckUsers = false, false }, func(s *scene) { s.CheckUsers = false }, func(s *scene) { s.Diff = true }, func(s *scene) { s.Entry.Hook = true },
	}
	deletable := 0
	for round := range 2000 {
		kind := all[random.IntN(len(all))]
		var changes []change
		for _, option := range options {
			if random.IntN(2) == 0 {
				changes = append(changes, option)
			}
		}
		if got, _ := decide(t, kind, changes...); got.Verdict == Delete {
			deletable++
		}
		chosen := random.Perm(len(bars))[:1+random.IntN(2)]
		for _, i := range chosen {
			changes = append(changes, bars[i])
		}
		if got, _ := decide(t, kind, changes...); got.Verdict == Delete {
			t.Fatalf("round %d: a %s is deleted despite the conditions %v", round, kind, chosen)
		}
	}
	if deletable < 1000 {
		t.Errorf("only %d objects would have been deleted otherwise, which proves too little", deletable)
	}
}
