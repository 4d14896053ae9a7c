package gate

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/internal/poller"
)

var jobKind = schema.GroupKind{Group: "batch", Kind: "Job"}

// judgeMissing judges an object that is not there. Only a Job may be gone and yet
// have succeeded, since its TTL removes it once it has ended.
func (g *Gate) judgeMissing(e *entry, view poller.View, related *relatedObjects) health.Verdict {
	last := cmp.Or(view.Object(), view.Last)
	if e.Awaited && (last == nil || e.Ref.GroupKind() != jobKind || !e.MayExpire) {
		return notThere(e)
	}
	if e.Ref.GroupKind() != jobKind {
		if last != nil {
			return health.Verdict{State: health.Failed, Reason: "Deleted", Message: "it was deleted while berth was waiting"}
		}
		return missing()
	}
	verdict, known := g.outcomeOfJob(e, last, related)
	e.status.Completed = verdict.State == health.Ready
	switch {
	case known:
		return verdict
	case last == nil:
		return missing()
	}
	return health.Verdict{State: health.Failed, Reason: "OutcomeUnknown", Message: "it was removed before its end was seen, so its outcome is unknown"}
}

// ReasonNotThere is the reason of an awaited object that does not exist.
const ReasonNotThere = "NotThere"

func notThere(e *entry) health.Verdict {
	if e.MayExpire {
		return health.Verdict{State: health.Unverified, Reason: "OutcomeUnknown", Message: "it is not in the cluster, and its TTL may have removed it"}
	}
	verdict := health.Verdict{State: health.Pending, Reason: ReasonNotThere, Message: missing().Message}
	// A name in a file is not mistyped, and its siblings have similar ones.
	if e.Desired == nil {
		verdict.Message += nearest.Hint(e.Ref.Name, lists.Map(e.Stream.Lookup(poller.All(), nil).Objects, (*unstructured.Unstructured).GetName))
	}
	return verdict
}

func missing() health.Verdict {
	return health.Verdict{State: health.Failed, Reason: "NotFound", Message: "it is not in the cluster"}
}

func (g *Gate) outcomeOfJob(e *entry, last *unstructured.Unstructured, related *relatedObjects) (verdict health.Verdict, known bool) {
	completed := health.Verdict{State: health.Ready, Reason: "Completed", Message: "completed, and since removed"}
	if e.Completed || e.status.Completed {
		return completed, true
	}
	if e.status.Verdict.State == health.Failed && e.status.Live != nil {
		return e.status.Verdict, true
	}
	if last != nil {
		undeleted := last.DeepCopy()
		undeleted.SetDeletionTimestamp(nil)
		if verdict := g.config.Judge.Judge(undeleted); verdict.State == health.Ready || verdict.State == health.Failed {
			return verdict, true
		}
	}
	if e.UID == "" {
		return health.Verdict{}, false
	}
	events, _ := related.lookup(eventKind, e.Ref.Namespace, selection{fields: "involvedObject.kind=Job"}, poller.About(e.UID))
	for _, event := range events {
		reason, _, _ := unstructured.NestedString(event.Object, "reason")
		message, _, _ := unstructured.NestedString(event.Object, "message")
		switch reason {
		case "Completed":
			return completed, true
		case "BackoffLimitExceeded", "DeadlineExceeded", "PodFailurePolicy", "FailedIndexes", "MaxFailedIndexesExceeded":
			return health.Verdict{State: health.Failed, Reason: reason, Message: message}, true
		}
	}
	return health.Verdict{}, false
}
