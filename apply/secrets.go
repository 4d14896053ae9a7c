package apply

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

const historyTimeout = 5 * time.Second

// learnSecrets has every Secret that the server sends shown to onSecret, and
// kept out of the messages that go into records.
func (c *Cluster) learnSecrets(onSecret func(*unstructured.Unstructured)) {
	c.client.OnSecret(func(secret *unstructured.Unstructured) {
		// The records of deploy tools are large, and packed beyond recognition.
		if kind := text(secret, "type"); strings.HasPrefix(kind, "berth.dev/") || strings.HasPrefix(kind, "helm.sh/") {
			return
		}
		c.seen.AddSecret(secret)
		if onSecret != nil {
			onSecret(secret)
		}
	})
}

// shareDeployed shows Options.OnInput the inputs that the live objects may come
// from, since a diff or a status can quote their secrets.
func (j *job) shareDeployed(ctx context.Context) {
	latest := j.record.Latest()
	if j.opts.OnInput == nil || latest == nil || !j.record.Exists() || !mayHoldSecrets(j.record) {
		return
	}
	revisions := []inventory.Revision{*latest}
	if passed := j.record.LastPassed(latest.Number); passed != nil && !latest.Outcome.Passed() {
		revisions = append(revisions, *passed)
	}
	j.shareRevisions(ctx, revisions)
}

// shareHistory does the same for every kept revision, since a pod may still use a
// password that was rotated long ago. It is called before anything that a pod or a
// webhook has said is shown, so a run without trouble pays nothing for it.
func (j *job) shareHistory() {
	if j.record == nil || !j.record.Exists() && j.lease == nil {
		return
	}
	j.historyShared.Do(func() {
		ctx, cancel := context.WithTimeout(j.life, historyTimeout)
		defer cancel()
		j.shareRevisions(cluster.With(ctx, cluster.Treatment{Unlimited: true, Once: true}), j.record.Revisions)
	})
}

// shareRevisions passes over a revision whose manifests were never stored.
func (j *job) shareRevisions(ctx context.Context, revisions []inventory.Revision) {
	var sharing sync.Mutex
	_ = each(revisions, func(revision inventory.Revision) error {
		instance, err := j.store.Instance(ctx, j.record, revision)
		if err == nil {
			sharing.Lock()
			defer sharing.Unlock()
			j.seen.AddInstance(instance)
			j.shareSecrets(instance)
		}
		return err
	})
}

func mayHoldSecrets(record *inventory.Record) bool {
	return record.Latest().Source.Kind == object.Module ||
		slices.ContainsFunc(record.Contents.Entries, func(entry inventory.Entry) bool { return entry.GroupKind() == secretKind })
}
