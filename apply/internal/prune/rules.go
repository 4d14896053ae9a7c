package prune

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/inventory"
	"berth.dev/berth/inventory/foreign"
)

// judge applies the rules that need nothing but the object and the input.
func (r Request) judge(d *Decision) (Verdict, string) {
	switch {
	case d.Err != nil:
		d.Blocked = true
		return Keep, d.Err.Error()
	case d.Presence == snapshot.Absent:
		return Gone, "it was gone already"
	case d.Live == nil:
		// It has yet to be read, so this verdict is discarded.
		return Delete, ""
	case r.InputUIDs[d.Live.GetUID()]:
		// One object can be served under two groups, and so have two references.
		return Forget, "it is in the input under another API group"
	}
	if verdict, reason := r.judgeOwnership(d); verdict != Delete {
		return verdict, reason
	}
	policy := policyOf(d.Entry, d.Live)
	if mark := r.keepMark(policy); mark != "" {
		d.Next = d.deleteCommand()
		return Keep, "it is marked " + mark
	}
	if kinds.IsProtected(d.Entry.GroupKind()) && !r.IncludeProtected && !policy.Unprotected {
		d.Next = d.deleteCommand()
		return Keep, "a " + d.Entry.Kind + " is deleted only with --include-protected"
	}
	if reason := r.stillWanted(d); reason != "" && !r.Deleting {
		return Keep, reason
	}
	return Delete, ""
}

func (r Request) judgeOwnership(d *Decision) (Verdict, string) {
	entry, sameUID, unlabelled := d.Entry, d.Entry.UID == d.Live.GetUID(), ownership.IsUnlabelled(d.Live)
	owned := r.Owner.Owns(d.Live) || d.Joining && unlabelled && sameUID
	switch {
	case !owned && !unlabelled:
		return Forget, "it now belongs to " + ownership.Of(d.Live).String()
	case !owned && sameUID && entry.Desired == "" && entry.Fields != "":
		d.Blocked = true
		return Keep, "it lost the instance's labels in a write that did not succeed, as to a mutating webhook; apply again or delete it yourself"
	case !owned:
		return Forget, "it does not carry the labels of this instance"
	case entry.Desired != "" && entry.UID != "" && !sameUID:
		// After a write that was never confirmed, the other object may be that write's.
		return Forget, "it is not the object that berth applied, but another of the same name"
	case entry.Provisional && !d.GivenUp:
		return Release, "it was adopted by a run that did not pass, so it is released and not deleted"
	case r.RollbackTo != 0 && entry.Adopted > r.RollbackTo:
		return Release, "it was there before berth adopted it, so it is released and not deleted"
	}
	return Delete, ""
}

// policyOf reads the marks on the live object, so one added by hand counts.
func policyOf(entry inventory.Entry, live *unstructured.Unstructured) annotations.Policy {
	if shield := (fieldset.Path{"metadata", "annotations", foreign.HelmResourcePolicy}); entry.Shielded && !fieldset.Owns(live, ownership.FieldManager, shield) {
		live = live.DeepCopy()
		shield.Set(live.Object, nil)
	}
	policy := annotations.Of(live)
	policy.KeepOnPrune, policy.KeepOnDelete = cmp.Or(policy.KeepOnPrune, entry.KeepOnPrune), cmp.Or(policy.KeepOnDelete, entry.KeepOnDelete)
	return policy
}

func (r Request) keepMark(policy annotations.Policy) string {
	if r.Deleting {
		return policy.KeepOnDelete
	}
	return policy.KeepOnPrune
}

// stillWanted returns why the user has not plainly given the object up, or "".
func (r Request) stillWanted(d *Decision) string {
	ref, kind := d.Entry.Ref, d.Entry.GroupKind()
	switch {
	case r.Input[ref] != nil:
		return "its annotations say to leave it alone"
	case r.Wanted[ref] != "" && r.Wanted[ref] != r.Owner.Name:
		return "it moves to the instance " + r.Wanted[ref]
	case r.RollbackTo != 0 && (kind == kinds.Job || kind == kinds.Pod && d.Entry.Hook) && r.Judges.HasFailed(d.Live):
		return "it has failed, and stays for its log; the next apply prunes it"
	case r.Referrers.of(ref) != "":
		return r.Referrers.of(ref) + " in the input refers to it"
	case r.Disabled:
		return "pruning is turned off"
	case ref == kinds.NamespaceRef(r.Owner.Namespace):
		return "it holds the inventory of the instance"
	case kind == kinds.Namespace && r.otherInstanceIn(ref.Name) != "":
		return "the instance " + r.otherInstanceIn(ref.Name) + " has objects in it"
	case d.Entry.Generated && d.Presence == snapshot.Whole && r.Judges.IsRunning(d.Live):
		return "it is still running"
	}
	return ""
}

// otherInstanceIn names another instance of the bundle with objects in a namespace, or "".
func (r Request) otherInstanceIn(namespace string) (first string) {
	for ref, name := range r.Wanted {
		if ref.Namespace == namespace && name != r.Owner.Name && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

func (d *Decision) deleteCommand() []string {
	command := []string{"kubectl"}
	if d.Entry.Namespace != "" {
		command = append(command, "-n", d.Entry.Namespace)
	}
	return append(command, "delete", strings.TrimSuffix(d.Resource.CRDName(), "."), d.Entry.Name)
}
