package apply

import (
	"context"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/logs"
	"berth.dev/berth/apply/internal/read"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/parallel"
	"berth.dev/berth/internal/podlog"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// LogOptions say which logs are wanted.
type LogOptions struct {
	// Follow goes on until the context ends, with the pods and the restarts
	// that come later too. Options.Timeout then bounds only the start.
	Follow bool
	// Tail, unless negative, is how many of the lines already written are shown
	// for each container.
	Tail int64
	// OnLine receives the lines one at a time. An error ends the call.
	OnLine func(pod, container, line string) error
}

// Logs reads the logs of an instance's pods: those that its objects own, at
// any depth. The values of a pod's Secrets are taken out, and Options.OnInput
// is shown the instance's own, past and present.
func (c *Cluster) Logs(ctx context.Context, namespace, name string, wanted LogOptions, opts Options) error {
	timed, s, end := c.begin(ctx, opts, name)
	defer end()
	op := s.newOperation(OpStatus, namespace, name)
	if err := op.openAny(timed); err != nil {
		return err
	}
	go op.shareHistory()
	// An app may read its Secrets through the API, and not through its pod.
	secrets := lists.Filter(op.journal.Record.Contents.Entries, func(entry inventory.Entry) bool { return entry.GroupKind() == kinds.Secret })
	if err := parallel.Each(secrets, func(entry inventory.Entry) error {
		live, err := c.client.Get(timed, discovery.Secrets, entry.Namespace, entry.Name)
		if live != nil {
			s.shareSecrets(object.Instance{Objects: []object.Object{{Unstructured: live}}})
		} else if !apierr.IsAccessDenial(err) {
			return read.Error(timed, entry.String(), err)
		}
		return nil
	}); err != nil {
		return err
	}
	op.shareHistory()
	return logs.Show(ctx, timed, logs.Config{
		Poller: op.poller, APIs: op.apis, Pods: podlog.NewReader(c.client, opts.UncheckedLogs), Reporter: op.reporter, Record: op.journal.Record,
		Follow: wanted.Follow, Tail: wanted.Tail, OnLine: wanted.OnLine,
	})
}
