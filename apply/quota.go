package apply

import (
	"context"
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/inventory"
)

// secretQuota is what ResourceQuotas say about the Secrets of the instance's namespace.
type secretQuota struct {
	// mayLimit is set if there is such a quota, or the user may not look.
	mayLimit bool
	// name is that of the tightest quota, if one is known, and room what it leaves.
	name string
	room int
}

func (d *deploy) readQuota(ctx context.Context, writes bool) error {
	if !writes || d.newNamespaces[d.namespace] {
		return nil
	}
	quotas, _ := d.catalog.Any(schema.GroupKind{Kind: "ResourceQuota"}, "v1")
	found, _, err := d.client.List(ctx, cluster.Query{Resource: quotas, Namespace: d.namespace})
	d.quota = secretQuota{mayLimit: err != nil, room: math.MaxInt}
	for _, quota := range found {
		for _, key := range []string{"secrets", "count/secrets"} {
			hard, err := resource.ParseQuantity(text(quota, "spec", "hard", key))
			used, _ := resource.ParseQuantity(text(quota, "status", "used", key))
			if room := int(hard.Value() - used.Value()); err == nil && room < d.quota.room {
				d.quota = secretQuota{mayLimit: true, name: quota.GetName(), room: room}
			}
		}
	}
	return nil
}

// secretsLacking is how many Secrets must go to make room for the run's own.
func (d *deploy) secretsLacking(parts int) int {
	if d.quota.name == "" {
		return 0
	}
	if !d.record.Exists() {
		parts++
	}
	created := filter(d.items, func(it *item) bool {
		return it.action == Created && it.ref.GroupKind() == secretKind && it.ref.Namespace == d.namespace
	})
	return parts + len(created) - d.quota.room
}

func (d *deploy) checkQuota() error {
	if d.quota.name == "" || !d.needsRevision() {
		return nil
	}
	packed, err := d.packed()
	if err != nil {
		return err
	}
	lacking, trial := d.secretsLacking(packed.Blob.Parts), d.record.Clone()
	trial.Append(inventory.Revision{RollbackTo: d.rollbackTo})
	if lacking -= trial.Free(lacking); lacking > 0 {
		return fmt.Errorf("the ResourceQuota %s in namespace %s has no room for this run's Secrets, which include those that store the revision; raise its limit on Secrets by %d", d.quota.name, d.namespace, lacking)
	}
	return nil
}

// storeWithinQuota stores manifests, and has old revisions make room if a quota is full.
func (d *deploy) storeWithinQuota(ctx context.Context, packed inventory.Packed, freed bool) error {
	// A quota learns of a deletion a moment later.
	const recount = 5 * time.Second
	for since := time.Now(); ; {
		err := d.storeManifests(ctx, packed)
		if !says(err, "exceeded quota") {
			return err
		}
		if !freed || time.Since(since) > recount {
			if freed, _ = d.lease.DropRevision(ctx, d.record); !freed {
				return fmt.Errorf("%w; raise the quota on Secrets", err)
			}
			since = time.Now()
		}
		if cluster.Sleep(ctx, cluster.Backoff(1)) != nil {
			return err
		}
	}
}
