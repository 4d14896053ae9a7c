package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"berth.dev/berth/internal/gate"
)

// noteWebhookDown says that a refused write is being tried again, and what is
// wrong behind the webhook that refused it.
func (j *job) noteWebhookDown(ctx context.Context, err error) {
	j.tell(webhookIn(err) + " does not answer; trying again until the timeout")
	ctx, cancel := context.WithTimeout(ctx, lastLookTimeout)
	defer cancel()
	var chain []string
	for _, cause := range gate.WebhookCauses(ctx, j.gateConfig(), err.Error()) {
		chain = append(chain, fmt.Sprintf("%s/%s in %s: %s", cause.Kind, cause.Name, cause.Namespace, cause.Message))
	}
	if len(chain) > 0 {
		j.note("behind " + webhookIn(err) + ": " + strings.Join(chain, "; "))
	}
}

// noteWebhookBack keeps an outage that is over out of the final report.
func (j *job) noteWebhookBack(down error) {
	j.notesMu.Lock()
	defer j.notesMu.Unlock()
	j.notes = slices.DeleteFunc(j.notes, func(note string) bool {
		return strings.HasPrefix(note, "behind "+webhookIn(down)+":")
	})
}

// fightOver returns "" or, to end a message about a conflict with, the
// managers that keep taking a field of the item from each other.
func (j *job) fightOver(ctx context.Context, it *item) string {
	if it.live == nil || it.stream == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, lastLookTimeout)
	defer cancel()
	config := j.gateConfig()
	config.Waits = false
	look := gate.New(ctx, config)
	look.Add(gate.Target{Ref: it.ref, Stream: it.stream, NoWait: "only its managers are of interest", Contested: true})
	look.Finish(ctx, false)
	if fight := look.Status(it.ref).Fight; fight != "" {
		return " (" + fight + ")"
	}
	return ""
}
