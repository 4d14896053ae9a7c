package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"berth.dev/berth/e2e/rig"
)

// jobRunning is a Job that runs an image once. spec is further fields, each with a comma after it.
func jobRunning(image, metadata, spec string) string {
	return fmt.Sprintf(`---
apiVersion: batch/v1
kind: Job
metadata: {%s}
spec: {%s backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: app, image: %q}]}}}
`, metadata, spec, image)
}

// jobLedger knows every Job that a namespace has had since the ledger was
// opened, deleted ones too. It calls a Job by its image, which says what work it
// does whatever name it was given.
type jobLedger struct {
	t       *testing.T
	e       *rig.Env
	events  <-chan watch.Event
	entries []*ledgerEntry
	byUID   map[types.UID]*ledgerEntry
}

type ledgerEntry struct {
	image     string
	completed bool
}

func openJobLedger(t *testing.T, e *rig.Env) *jobLedger {
	t.Helper()
	jobs := e.Cluster.Client.BatchV1().Jobs(e.Namespace)
	list, err := jobs.List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	watcher, err := jobs.Watch(t.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion, TimeoutSeconds: new(int64(24 * 60 * 60))})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(watcher.Stop)
	return &jobLedger{t: t, e: e, events: watcher.ResultChan(), byUID: map[types.UID]*ledgerEntry{}}
}

// catchUp reads all that has happened so far. Events come in order, so that is
// everything before the deletion of a Job of its own, which never runs.
func (l *jobLedger) catchUp() {
	l.t.Helper()
	const bookmark = "ledger-bookmark"
	l.e.Apply("test", jobRunning("none", "name: "+bookmark, "suspend: true,"))
	l.e.Delete("job/" + bookmark)
	for timeout := time.After(rig.Patience); ; {
		select {
		case <-timeout:
			l.t.Fatal("the watch of Jobs has stalled")
		case event := <-l.events:
			job, ok := event.Object.(*batchv1.Job)
			switch {
			case !ok:
				l.t.Fatalf("the watch of Jobs has ended: %+v", event)
			case job.Name != bookmark:
				l.note(event.Type, job)
			case event.Type == watch.Deleted:
				return
			}
		}
	}
}

func (l *jobLedger) note(change watch.EventType, job *batchv1.Job) {
	if change == watch.Added {
		l.byUID[job.UID] = &ledgerEntry{image: job.Spec.Template.Spec.Containers[0].Image}
		l.entries = append(l.entries, l.byUID[job.UID])
	}
	if entry := l.byUID[job.UID]; entry != nil && job.Status.Succeeded > 0 {
		entry.completed = true
	}
}

// expectCreated checks which Jobs have been created, and in what order.
func (l *jobLedger) expectCreated(images ...string) {
	l.t.Helper()
	l.catchUp()
	var created []string
	for _, entry := range l.entries {
		created = append(created, entry.image)
	}
	if !slices.Equal(created, images) {
		l.t.Fatalf("the Jobs that were created ran %q, want %q", created, images)
	}
}

// completions counts the Jobs that have completed, by image.
func (l *jobLedger) completions() map[string]int {
	l.t.Helper()
	l.catchUp()
	counts := map[string]int{}
	for _, entry := range l.entries {
		if entry.completed {
			counts[entry.image]++
		}
	}
	return counts
}
