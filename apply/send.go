package apply

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/internal/cluster"
)

// conflict is a field that another manager has set to another value.
type conflict struct{ field, manager string }

var namesManager = regexp.MustCompile(`conflict with "([^"]*)"`)

func conflictsIn(err error) []conflict {
	var conflicts []conflict
	for _, cause := range causesOf(err) {
		if match := namesManager.FindStringSubmatch(cause.Message); cause.Type == metav1.CauseTypeFieldManagerConflict && match != nil {
			conflicts = append(conflicts, conflict{field: cause.Field, manager: match[1]})
		}
	}
	return conflicts
}

// yields reports whether berth may take a manager's fields unasked. People and
// deploy tools write once; a controller would take the field back.
func yields(manager string) bool {
	return strings.HasPrefix(manager, "kubectl") || strings.HasPrefix(manager, fieldManager) || slices.Contains([]string{
		"oc", "k9s", "curl", "Mozilla", "dashboard", "headlamp", "node-fetch", "Lens",
		"before-first-apply", "helm", "kapp", "timoni",
	}, manager)
}

// send applies the item's body, and settles conflicts over its fields.
func (d *deploy) send(ctx context.Context, it *item, dryRun bool) (cluster.Written, error) {
	for {
		result, err := d.client.Apply(ctx, it.resource, it.body, cluster.WriteOptions{Manager: fieldManager, DryRun: dryRun, Force: it.force})
		conflicts := conflictsIn(err)
		if len(conflicts) == 0 || it.force || dryRun && it.live == nil {
			return result, err
		}
		var contested []string
		for _, c := range conflicts {
			// The autoscaler that set the count is gone, or shape would have left it out.
			formerAutoscaler := c.field == ".spec.replicas" && c.manager == "kube-controller-manager"
			if !yields(c.manager) && !formerAutoscaler {
				contested = append(contested, fmt.Sprintf("%s is managed by %q", c.field, c.manager))
			}
		}
		if len(contested) > 0 && !d.opts.ForceConflicts {
			return result, it.decline("%s; take the field out of the input, list it in the annotation berth.dev/ignore, or pass --force-conflicts",
				strings.Join(contested, ", "))
		}
		it.force = true
	}
}
