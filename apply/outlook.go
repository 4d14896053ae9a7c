package apply

import (
	"errors"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// outlook says which refusals this run's own changes may remove.
type outlook struct {
	changed     map[*item]bool
	definitions map[schema.GroupKind]bool
	// firstStage is the earliest stage with a change.
	firstStage stage
	// admission: the run changes what the server accepts, or the backend of a
	// webhook that it holds.
	admission, webhookBackend bool
	afterOthers, pruneFirst   bool
}

func (d *deploy) newOutlook(changed []*item, afterOthers bool) *outlook {
	o := &outlook{
		changed: map[*item]bool{}, definitions: map[schema.GroupKind]bool{},
		admission: d.changesAdmission, afterOthers: afterOthers,
		pruneFirst: d.opts.PruneFirst && slices.ContainsFunc(d.stale, func(it *item) bool { return it.action == Pruned }),
	}
	if afterOthers {
		maps.Copy(o.definitions, d.redefined)
	}
	for i, it := range changed {
		o.changed[it] = true
		if i == 0 || it.stage().compare(o.firstStage) < 0 {
			o.firstStage = it.stage()
		}
		if it.ref.GroupKind() == crdKind {
			o.definitions[kindDefinedBy(it.desired.Unstructured)] = true
		}
	}
	o.webhookBackend = slices.ContainsFunc(d.items, func(it *item) bool {
		return (isWebhookConfiguration(it.ref.GroupKind()) || it.ref.GroupKind() == crdKind) && it.node.restsOn(o.changed)
	})
	return o
}

// obstacle returns why a refusal is put off, or "" if it stands.
func (o *outlook) obstacle(it *item, err error) string {
	if err == nil || errors.As(err, new(*ownError)) || isAccessDenial(err) || isOutage(err) {
		return ""
	}
	circumstantial := isAdmissionDenial(err) || isWebhookDown(err) || apierrors.IsNotFound(err)
	switch {
	case o.definitions[it.ref.GroupKind()]:
		return "this run changes its CRD"
	case o.afterOthers && circumstantial:
		return "an earlier instance of the bundle changes the cluster"
	case o.pruneFirst && (isTaken(err) || isAdmissionDenial(err)):
		return "what is in its way is pruned first"
	case !circumstantial || isMissingNamespace(err):
		return ""
	case o.admission, o.webhookBackend && isWebhookDown(err):
		return "this run changes what the server admits"
	case o.firstStage.compare(it.stage()) < 0:
		return "this run changes an earlier wave"
	}
	for _, edge := range it.node.needs {
		if needed := edge.on.item; o.changed[needed] && (edge.declared || blames(err, needed)) {
			return "this run changes " + needed.ref.String()
		}
	}
	return ""
}

// blames reports whether a refusal may come from the lack of an object, or from its old form.
func blames(err error, needed *item) bool {
	switch kind := needed.ref.GroupKind(); {
	case kind.Group == rbacGroup && says(err, "attempting to grant"), kind == namespaceKind && says(err, "violates PodSecurity"):
		return true
	case !says(err, needed.ref.Name):
		return false
	}
	return says(errors.New(strings.ToLower(err.Error())), "not found", "was found", "not exist", "doesn't exist", "missing")
}
