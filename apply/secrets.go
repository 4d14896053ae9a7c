package apply

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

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
// from, since a diff or a status can quote their secrets. A revision whose
// manifests were never stored is passed over.
func (j *job) shareDeployed(ctx context.Context) {
	latest := j.record.Latest()
	if j.opts.OnInput == nil || latest == nil || !j.record.Exists() || !mayHoldSecrets(j.record) {
		return
	}
	revisions := []*inventory.Revision{latest}
	if passed := j.record.LastPassed(latest.Number); passed != nil && !latest.Outcome.Passed() {
		revisions = append(revisions, passed)
	}
	for _, revision := range revisions {
		if instance, err := j.store.Instance(ctx, j.record, *revision); err == nil {
			j.shareSecrets(instance)
		}
	}
}

func mayHoldSecrets(record *inventory.Record) bool {
	return record.Latest().Source.Kind == object.Module ||
		slices.ContainsFunc(record.Contents.Entries, func(entry inventory.Entry) bool { return entry.GroupKind() == secretKind })
}
