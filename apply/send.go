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
		"oc", "k9s", "curl", "Mozilla", "dashboard", "headlamp", "node-fetch", "Lens", "GoogleCloudConsole",
		"before-first-apply", "helm", "kapp", "timoni",
	}, strings.TrimSuffix(manager, ".exe"))
}

// send applies the item's body.
func (d *deploy) send(ctx context.Context, it *item, dryRun bool) (cluster.Written, error) {
	result, err := d.applySettlingConflicts(ctx, it, dryRun)
	if !needsStrategyCleared(it, err) {
		return result, err
	}
	if dryRun {
		return d.tryStrategyChange(ctx, it)
	}
	if err := d.clearStrategy(ctx, it); err != nil {
		return result, err
	}
	return d.applySettlingConflicts(ctx, it, false)
}

func (d *deploy) applySettlingConflicts(ctx context.Context, it *item, dryRun bool) (cluster.Written, error) {
	// A write asks anew, since a controller may have come by after the dry run.
	force := it.force
	for {
		result, err := d.client.Apply(ctx, it.resource, it.body, cluster.WriteOptions{Manager: fieldManager, DryRun: dryRun, Force: force})
		conflicts := conflictsIn(err)
		if len(conflicts) == 0 || force || dryRun && it.live == nil {
			return result, err
		}
		if it.sharesPullSecrets {
			conflicts = slices.DeleteFunc(conflicts, func(c conflict) bool { return c.field == ".imagePullSecrets" })
		}
		if _, sends := replicasPath.Get(it.body.Object); sends && !dryRun && slices.ContainsFunc(conflicts, conflict.isOverScaling) {
			if scaled, err := d.isAutoscaled(ctx, it); err != nil {
				return result, err
			} else if scaled {
				// It has moved the count since the plan was made.
				it.editBody(replicasPath, nil)
				it.unsteady = true
				continue
			}
		}
		if contested := contestedIn(conflicts); contested != "" && !d.opts.ForceConflicts {
			return result, it.decline("%s; take the field out of the input, list it in the annotation berth.dev/ignore, or pass --force-conflicts", contested+d.fightOver(ctx, it))
		}
		force = true
	}
}

func (c conflict) isOverScaling() bool { return c.field == ".spec.replicas" && !yields(c.manager) }

// contestedIn names the fields that a controller would take back.
func contestedIn(conflicts []conflict) string {
	var contested []string
	for _, c := range conflicts {
		// The autoscaler that set the count is gone, or the count would not have been sent.
		formerAutoscaler := c.isOverScaling() && (c.manager == "kube-controller-manager" || c.manager == "keda")
		if !yields(c.manager) && !formerAutoscaler {
			contested = append(contested, fmt.Sprintf("%s is managed by %q", c.field, c.manager))
		}
	}
	return strings.Join(contested, ", ")
}
