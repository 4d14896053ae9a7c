package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/object"
)

const reasonNotApplied = "RevisionNotApplied"

// delivery is what an object that has a controller apply other objects says of that work.
type delivery struct {
	// origins has an entry for each source, which is equal for two deliveries that get the same revisions from it.
	origins []string
	// sources fetch what is applied, and dependencies must be ready first.
	sources, dependencies []object.Ref
	// applied and attempted hold the names of the last revision that went through, and of the last that was tried.
	applied, attempted []string
	// written says that the members are as the present spec and the attempted revision want them.
	written bool
	// members are those in this cluster.
	members []object.Ref
	// problems are those that the controller reports, and delays matter only while a revision is awaited.
	problems, delays []finding
}

var deliveryReaders = map[schema.GroupKind]func(*unstructured.Unstructured, Situation) delivery{
	{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}: readKustomization,
	{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}:        readHelmRelease,
	{Group: "argoproj.io", Kind: "Application"}:                   readApplication,
}

// HasRevision reports whether [Situation.Revision] bears on a kind: it does on a Flux
// Kustomization or HelmRelease, and on an Argo CD Application.
func HasRevision(kind schema.GroupKind) bool { return deliveryReaders[kind] != nil }

// deliveryWalk is the state of one descent through nested deliveries.
type deliveryWalk struct {
	// visited ends cycles: the Kustomization that installs Flux lists itself.
	visited map[object.Ref]bool
	// origins are those of the delivery that the descent began at, and unread the members at any depth that cannot be read.
	origins []string
	unread  []object.Ref
}

// getsRevisionOf reports whether a nested delivery has every source of the first. It may have more, such as a chart.
func (d delivery) getsRevisionOf(w *deliveryWalk) bool {
	return len(w.origins) > 0 && !slices.ContainsFunc(w.origins, func(origin string) bool { return !slices.Contains(d.origins, origin) })
}

// assessDelivery follows a Flux or Argo CD object to its sources and members.
func (j *Judge) assessDelivery(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	ref := object.RefOf(obj)
	read := deliveryReaders[ref.GroupKind()]
	if read == nil || obj.GetDeletionTimestamp() != nil || j.ruleFor(ref.GroupKind()) != nil && s.Revision == nil {
		return v
	}
	d := read(obj, s)
	if s.walk == nil {
		s.walk = &deliveryWalk{visited: map[object.Ref]bool{ref: true}, origins: d.origins}
	} else if !d.getsRevisionOf(s.walk) {
		s.Revision = nil
	}
	tried, arrived := s.Revision.isAmong(d.attempted), s.Revision.isAmong(d.applied)
	if !arrived && (v.State != Failed || !tried) {
		v = Verdict{State: Pending, Reason: reasonNotApplied, Rule: v.Rule, Message: fmt.Sprintf("revision %s is not applied; the last one applied is %s",
			s.Revision.Wanted, cmp.Or(strings.Join(slices.DeleteFunc(d.applied, func(name string) bool { return name == "" }), ", "), "none"))}
	}
	if quiet, ok := inQuietPeriod(v, s); ok {
		return quiet
	}

	found := sourceFindings(d.sources, s)
	if v.State == Paused || s.Revision != nil && arrived {
		// Nothing more has to be fetched.
		for _, f := range found {
			v.Warnings = append(v.Warnings, f.Kind+"/"+f.Name+": "+f.Message)
		}
		found = nil
	}
	if !arrived {
		found = append(found, d.delays...)
	}
	blocked := j.memberFindings(d.dependencies, s)
	unreadBefore := len(s.walk.unread)
	members := j.memberFindings(d.members, s)
	unread := s.walk.unread[unreadBefore:]
	// What an earlier revision or spec broke may be mended by the one that is on its way.
	if !tried || !d.written {
		members = capSeverity(transient, members)
	}
	if !tried {
		d.problems = capSeverity(transient, d.problems)
	}
	if v.State == Paused {
		d.problems = nil
	}
	found = slices.Concat(found, d.problems, capSeverity(transient, blocked), members)
	return withDeliveryFindings(v, found, unread, s)
}

func withDeliveryFindings(v Verdict, found []finding, unread []object.Ref, s Situation) Verdict {
	hidden := slices.IndexFunc(unread, func(ref object.Ref) bool { return HasRevision(ref.GroupKind()) })
	switch {
	case len(found) > 0 && v.State.Passes():
		v.State, v.Reason = Pending, "MemberNotReady"
		v.Message = "its controller reports no problem, but " + found[0].Kind + "/" + found[0].Name + " is not ready"
	case hidden >= 0 && s.Revision != nil && v.State.Passes():
		v.State, v.Reason = Pending, "MembersNotRead"
		v.Message = fmt.Sprintf("%s cannot be read, so it may not have applied revision %s", unread[hidden], s.Revision.Wanted)
	case len(unread) > 0 && v.State == Ready:
		v.State, v.Reason = Unverified, "MembersNotRead"
		v.Message = fmt.Sprintf("its controller reports it ready, but %d of its members cannot be read, such as %s", len(unread), unread[0])
	}
	// The cause quotes the controller, so the message need not.
	if v.Reason != reasonNotApplied && slices.ContainsFunc(found, func(f finding) bool { return f.Message != "" && strings.Contains(v.Message, f.Message) }) {
		v.Message = "not ready"
	}
	return withFindings(v, found, s)
}

// sourceFindings names the Flux sources that are missing or cannot be fetched.
func sourceFindings(sources []object.Ref, s Situation) []finding {
	var found []finding
	for _, ref := range sources {
		s.walk.visited[ref] = true
		source, known := s.Cluster.Get(ref)
		if source == nil {
			if f, missing := missingReference(ref, time.Time{}, s); known && missing {
				found = append(found, f)
			}
			continue
		}
		suspended, _ := valueAt[bool](source, "spec", "suspend")
		fetched := []string{stringOf(source, "status", "artifact", "revision"), stringOf(source, "status", "artifact", "metadata", "org.opencontainers.image.revision")}
		if c, current := fluxCondition(source, "Ready"); suspended && !s.Revision.isAmong(fetched) {
			found = append(found, findingAt(ref, persistent, "Suspended", "is suspended, so it fetches no new revision"))
		} else if current && c.isFalse() && !suspended {
			found = append(found, conditionFinding(ref, c))
		}
	}
	return found
}

func conditionFinding(ref object.Ref, c kubeCondition) finding {
	f := findingAt(ref, persistent, c.Reason, joinParts(cmp.Or(c.Message, c.Reason)))
	f.since = c.Transition.Time
	return f
}

// memberFindings judges each member as the gate would, and returns those that do not pass, each followed by its causes.
func (j *Judge) memberFindings(members []object.Ref, s Situation) (found []finding) {
	for _, ref := range members {
		// The controller waits for these two kinds itself, and few users may read them.
		if s.walk.visited[ref] || !j.NeedsStatus(ref.GroupKind()) || ref.Kind == "CustomResourceDefinition" || ref.Kind == "Namespace" {
			continue
		}
		s.walk.visited[ref] = true
		member, known := s.Cluster.Get(ref)
		switch {
		case !known:
			s.walk.unread = append(s.walk.unread, ref)
		case member != nil:
			found = append(found, j.findingsOfMember(member, s)...)
		case ref.Kind != "Job": // Its TTL may have removed it.
			found = append(found, findingAt(ref, persistent, "NotFound", "it is not in the cluster"))
		}
	}
	return found
}

func (j *Judge) findingsOfMember(member *unstructured.Unstructured, s Situation) []finding {
	ref := object.RefOf(member)
	resource, _ := meta.UnsafeGuessKindToResource(member.GroupVersionKind())
	v := j.Assess(member, Situation{
		Now: s.Now, Progress: latestOf(s.Progress, s.Written), Passed: s.Passed, Grace: s.Grace, Settle: s.Settle, Expired: s.Expired,
		Resource: resource.Resource, Cluster: s.Cluster, Revision: s.Revision, walk: s.walk,
	})
	if v.State.Passes() {
		return nil
	}
	own := findingAt(ref, transient, v.Reason, v.Message)
	if v.State == Failed {
		own.severity = fatal
	}
	if own.recheck, own.healing = v.Recheck, v.Healing; v.Next != nil {
		own.next = v.Next
	}
	// The chain is shortened in the middle, so that the pod at its end is never cut off.
	for HasRevision(ref.GroupKind()) && len(v.Causes) >= maxCauses && v.Causes[0].Container == "" {
		v.Causes = v.Causes[1:]
	}
	found := []finding{own}
	for _, cause := range v.Causes {
		found = append(found, finding{Cause: cause, severity: own.severity, next: own.next})
	}
	return found
}
