// Package rbac works out which permissions a run needs, and asks the server for them.
package rbac

import (
	"berth.dev/berth/apply/internal/adopt"
	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/apply/internal/prune"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// Permission is one verb on one object, as a request for it is authorized.
type Permission struct{ verb, group, plural, namespace, name string }

// For returns the permission for a verb on an object.
func For(verb string, resource discovery.Resource, ref object.Ref) Permission {
	p := Permission{verb: verb, group: ref.Group, plural: resource.Plural, namespace: ref.Namespace, name: ref.Name}
	if ref.GroupKind() == kinds.Namespace {
		// The server authorizes a request for a Namespace within that namespace.
		p.namespace = ref.Name
	}
	return p
}

// ForInventory returns permissions on an instance's inventory.
func ForInventory(owner ownership.Instance, verbs ...string) []Permission {
	return lists.Map(verbs, func(verb string) Permission {
		ref := object.Ref{Kind: kinds.Secret.Kind, Namespace: owner.Namespace}
		// The request that creates an object has no name in its path.
		if verb != "create" {
			ref.Name = inventory.SecretName(owner.Name)
		}
		return For(verb, discovery.Secrets, ref)
	})
}

// ForRemovals returns what it takes to carry out decisions.
func ForRemovals(decisions prune.Decisions) []Permission {
	var needed []Permission
	for _, d := range decisions.All {
		if d.Verdict == prune.Delete {
			needed = append(needed, For("delete", d.Resource, d.Entry.Ref))
		}
		if d.Verdict == prune.Release || d.Joining {
			needed = append(needed, For("patch", d.Resource, d.Entry.Ref))
		}
	}
	return needed
}

// Untried returns the permissions that a run needs and that no dry run puts to the test.
// Those in a namespace that the run creates are left out: on some platforms they come with it.
func Untried(p *plan.Plan) []Permission {
	if p.Options.DryRun {
		return nil
	}
	needed := ForRemovals(p.Removals)
	for _, s := range p.Steps {
		if s.Restart != nil && s.Restart.Only && !s.Restart.ByReloader {
			needed = append(needed, For("patch", s.Object.Resource, s.Ref()))
		}
		if hook := s.Object.Policy.Hook; s.Action == result.Recreated || s.Action.Changes() && (hook.DeleteOnSuccess || hook.DeleteOnFailure) {
			needed = append(needed, For("delete", s.Object.Resource, s.Ref()))
		}
	}
	for _, ref := range p.Takeover.Records {
		needed = append(needed, For("delete", adopt.RecordResource(ref), ref))
	}
	if len(needed) > 0 || p.ChangesObjects() {
		needed = append(needed, ForInventory(p.Desired.Owner, "create", "update")...)
	}
	return lists.Filter(needed, func(one Permission) bool { return !p.NewNamespaces[one.namespace] })
}

// ForInput returns what it takes to apply an input of which nothing is known to exist.
func ForInput(set *desired.Set, dryRun bool) []Permission {
	return ForSteps(&plan.Plan{
		Input: plan.Input{Desired: set, Options: plan.Options{DryRun: dryRun}},
		Steps: lists.Map(set.Objects, func(o *desired.Object) plan.Step { return plan.Step{Object: o} }),
	})
}

// ForSteps returns what it takes to write a plan's objects.
func ForSteps(p *plan.Plan) []Permission {
	var needed []Permission
	for _, s := range p.Steps {
		o := s.Object
		if s.Live == nil {
			needed = append(needed, For("get", o.Resource, o.Ref), For("create", o.Resource, o.Ref))
		}
		if s.Action != result.Unchanged {
			needed = append(needed, For("patch", o.Resource, o.Ref))
		}
	}
	if !p.Options.DryRun && !p.NewNamespaces[p.Desired.Owner.Namespace] {
		needed = append(needed, ForInventory(p.Desired.Owner, "create", "update")...)
	}
	return needed
}

// ForEntries returns the permissions for a verb on the objects of an inventory.
func ForEntries(verb string, entries []inventory.Entry, apis *discovery.APIs) []Permission {
	var needed []Permission
	for _, entry := range entries {
		if resource, served := apis.Any(entry.GroupKind(), entry.Version); served {
			needed = append(needed, For(verb, resource, entry.Ref))
		}
	}
	return needed
}
