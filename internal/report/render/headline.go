package render

import (
	"cmp"
	"fmt"

	"berth.dev/berth/apply"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/health"
)

// Subject names an instance, as in "prod/shop on eu". Namespace and cluster may be empty.
func Subject(instance, namespace, cluster string) string {
	return OneLine(Join(" on ", Join("/", namespace, instance), cluster))
}

// headlineOf answers in one line whether the instance is ready.
func headlineOf(r *apply.Result) string {
	subject := Subject(r.Instance, when(r.Bundle != "", r.Namespace), r.Cluster)
	if isDry(r) {
		return OneLine(Join(": ", subject, plannedTally(r)) + when(r.Operation != apply.OpDiff, " (dry run)"))
	}
	timed := r.Operation != apply.OpHealth && r.Operation != result.OpWhy && (r.Operation != apply.OpStatus || r.Seconds >= 1)
	outcome := Join(" ", subject, outcomeOf(r), when(timed, "after "+Elapsed(r.Seconds)))
	return OneLine(Join(": ", outcome, tally(r)) + recordOf(r) + unreadKinds(r))
}

func isDry(r *apply.Result) bool { return r.DryRun || r.Operation == apply.OpDiff }

// succeeded reports whether the operation did all that was asked of it.
func succeeded(r *apply.Result) bool {
	return r.Error == "" && r.State != health.Failed && r.State != health.Pending
}

func outcomeOf(r *apply.Result) string {
	switch {
	case r.Error != "":
		return Join(" ", string(r.Operation), "stopped")
	case r.Operation == apply.OpDelete:
		return when(!succeeded(r), "not ") + "deleted"
	case r.Operation == apply.OpTest && len(r.Objects) == 0:
		return "has no tests"
	case r.Operation == apply.OpTest:
		return "tests " + when(!succeeded(r), "not ") + "passed"
	case r.Operation == apply.OpRollback:
		return "rolled back, " + readiness(r)
	}
	return readiness(r)
}

// readiness does not call an instance ready that has passed with no ready object.
func readiness(r *apply.Result) string {
	switch counts, _ := count(r); {
	case !succeeded(r):
		return "not ready"
	case r.State == health.Unverified, counts[health.Ready] == 0 && counts[health.Unverified] > 0:
		return "unverified"
	case counts[health.Ready] == 0 && counts[health.Paused] > 0:
		return "paused"
	}
	return "ready"
}

func tally(r *apply.Result) string {
	counts, actions := count(r)
	if r.Operation == apply.OpDelete {
		return Join(", ", counts.String(), counted(actions[apply.Pruned], "deleted"), counted(actions[apply.Kept], "kept"))
	}
	// One that was skipped and has a state is counted under that.
	skipped := filter(r, func(o *apply.ObjectResult) bool { return o.Action == apply.Skipped && o.State == "" })
	return Join(", ", counts.String(), counted(len(skipped), "skipped"))
}

func plannedTally(r *apply.Result) string {
	counts, actions := count(r)
	var changes []string
	for _, action := range changingActions() {
		changes = append(changes, counted(actions[action], actionLabel(r, action)))
	}
	return Join(", ",
		when(r.Error != "", "stopped"),
		counted(counts[health.Failed], "failed"),
		cmp.Or(Join(", ", changes...), when(succeeded(r), "no changes")),
		counted(actions[apply.Kept], "kept"),
		counted(actions[apply.Skipped], "skipped"),
		counted(actions[apply.Unchanged], "unchanged"))
}

func count(r *apply.Result) (Counts, map[apply.Action]int) {
	counts, actions := Counts{}, map[apply.Action]int{}
	for i := range r.Objects {
		counts[r.Objects[i].State]++
		if !isStillDeleting(&r.Objects[i]) {
			actions[r.Objects[i].Action]++
		}
	}
	return counts, actions
}

// isStillDeleting reports whether the object's deletion has not gone through.
func isStillDeleting(o *apply.ObjectResult) bool { return o.Action == apply.Pruned && Blocks(o) }

func changingActions() []apply.Action {
	return []apply.Action{apply.Created, apply.Configured, apply.Recreated, apply.Adopted, apply.Pruned}
}

// actionLabel never uses the past tense for what a dry run only planned.
func actionLabel(r *apply.Result, action apply.Action) string {
	done, planned := string(action), map[apply.Action]string{
		apply.Created: "create", apply.Configured: "configure", apply.Recreated: "recreate",
		apply.Adopted: "adopt", apply.Pruned: "prune",
	}[action]
	if action == apply.Pruned && r.Operation == apply.OpDelete {
		done, planned = "deleted", "delete"
	}
	if isDry(r) && planned != "" {
		return "to " + planned
	}
	return done
}

func recordOf(r *apply.Result) string {
	if r.Revision == 0 || r.Operation == apply.OpDelete || r.Operation == apply.OpTest {
		return ""
	}
	if r.Operation != apply.OpStatus && r.Error != "" && !r.Recorded && len(r.Objects) == 0 {
		// A run that was refused made no revision, so this is the previous one.
		return parenthesised(fmt.Sprintf("still at revision %d", r.Revision))
	}
	return parenthesised(fmt.Sprintf("revision %d", r.Revision),
		when(r.Operation != apply.OpStatus, when(!r.Recorded, "not ")+"recorded"))
}
