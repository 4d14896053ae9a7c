package plan

import (
	"fmt"

	apiresource "k8s.io/apimachinery/pkg/api/resource"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/inventory"
)

// Quota is what ResourceQuotas say about the Secrets of the instance's namespace.
type Quota struct {
	// MayLimit is set if there is such a quota, or the user may not look.
	MayLimit bool
	// Name is that of the tightest quota, if one is known, and Room what it leaves.
	Name string
	Room int
}

func secretQuota(namespace string, v *snapshot.View) Quota {
	found, err := v.List(snapshot.Query{Kind: kinds.ResourceQuota, Namespace: namespace})
	tightest := Quota{MayLimit: err != nil}
	for _, quota := range found {
		for _, key := range []string{"secrets", "count/secrets"} {
			hard, err := apiresource.ParseQuantity(fieldset.Text(quota, "spec", "hard", key))
			used, _ := apiresource.ParseQuantity(fieldset.Text(quota, "status", "used", key))
			if room := int(hard.Value() - used.Value()); err == nil && (tightest.Name == "" || room < tightest.Room) {
				tightest = Quota{MayLimit: true, Name: quota.GetName(), Room: room}
			}
		}
	}
	return tightest
}

// SecretsLacking is how many Secrets must go to make room for the run's own, given
// how many its revision takes.
func (p *Plan) SecretsLacking(parts int) int {
	if p.Quota.Name == "" {
		return 0
	}
	if !p.Record.Exists() {
		parts++
	}
	for _, s := range p.Steps {
		if s.Action == result.Created && s.Object.Kind() == kinds.Secret && s.Ref().Namespace == p.Desired.Owner.Namespace {
			parts++
		}
	}
	return parts - p.Quota.Room
}

// CheckQuota refuses a run for which old revisions cannot make room.
func (p *Plan) CheckQuota(parts int) error {
	lacking, trial := p.SecretsLacking(parts), p.Record.Clone()
	trial.Append(inventory.Revision{RollbackTo: p.RollbackTo})
	if lacking -= trial.Free(lacking); lacking > 0 {
		return fmt.Errorf("the ResourceQuota %s in namespace %s has no room for this run's Secrets, which include those that store the revision; raise its limit on Secrets by %d",
			p.Quota.Name, p.Desired.Owner.Namespace, lacking)
	}
	return nil
}
