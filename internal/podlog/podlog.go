// Package podlog reads a container's log with the values of its pod's Secrets masked.
package podlog

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/redact"
	"berth.dev/berth/object"
)

// maxLine is above the 10 MiB at which the kubelet rotates a log by default.
const maxLine = 16 << 20

// ErrGone says that a pod was deleted, and its logs with it.
var ErrGone = errors.New("the pod is gone")

// Reader reads logs. It is safe for concurrent use.
type Reader struct {
	client    *cluster.Client
	unchecked bool
}

// NewReader returns a reader. Unless unchecked is set, it refuses to read the log of a pod whose
// Secrets it cannot read, since it could not mask them.
func NewReader(client *cluster.Client, unchecked bool) *Reader {
	return &Reader{client: client, unchecked: unchecked}
}

// Read passes each line of a log to emit.
func (r *Reader) Read(ctx context.Context, namespace, pod string, opts corev1.PodLogOptions, emit func(string)) error {
	redactor := redact.New()
	switch err := r.learnSecrets(ctx, redactor, namespace, pod); {
	case errors.Is(err, ErrGone):
		return err
	case err != nil && !r.unchecked:
		return fmt.Errorf("the pod's Secrets cannot be read, so they cannot be masked in its log: %w", err)
	}
	log, err := r.client.Log(ctx, namespace, pod, opts)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	return readLines(log, func(line string) { emit(redactor.String(line)) })
}

// readLines leaves out a line that is too long. Cutting it could split a
// secret, which the redactor would then not find.
func readLines(log io.Reader, emit func(string)) error {
	reader := bufio.NewReader(log)
	var line []byte
	for {
		part, more, err := reader.ReadLine()
		if len(line) <= maxLine {
			line = append(line, part...)
		}
		switch {
		case more:
			continue
		case len(line) > maxLine:
			emit(fmt.Sprintf("(berth left out a line of more than %d MiB)", maxLine>>20))
		case err == nil || len(line) > 0:
			emit(string(line))
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		line = line[:0]
	}
}

func (r *Reader) learnSecrets(ctx context.Context, redactor *redact.Redactor, namespace, name string) error {
	pod, err := r.client.Get(ctx, discovery.Pods, namespace, name)
	if err != nil {
		return err
	}
	if pod == nil {
		return ErrGone
	}
	var firstErr error
	seen := map[string]bool{}
	for _, reference := range object.References(pod) {
		if reference.GroupKind() != (schema.GroupKind{Kind: "Secret"}) || seen[reference.Name] {
			continue
		}
		seen[reference.Name] = true
		secret, err := r.client.Get(ctx, discovery.Secrets, namespace, reference.Name)
		redactor.AddSecret(secret)
		firstErr = cmp.Or(firstErr, err)
	}
	return firstErr
}

// Follow passes each line of a container's log to emit as it is written. If the stream breaks while
// running reports true, as when a proxy closes an idle one, it resumes after the last line.
func (r *Reader) Follow(ctx context.Context, namespace, pod string, opts corev1.PodLogOptions, running func() bool, emit func(string)) error {
	opts.Follow, opts.Timestamps = true, true
	var last time.Time
	for breaks := 1; ; breaks++ {
		shown := last
		err := r.Read(ctx, namespace, pod, opts, func(line string) {
			stamp, text, _ := strings.Cut(line, " ")
			written, err := time.Parse(time.RFC3339Nano, stamp)
			switch {
			case err != nil:
				emit(line) // the kubelet's own remarks have no time
			case written.After(shown):
				last, breaks = written, 1
				emit(text)
			}
		})
		if err != nil && last.IsZero() {
			return err
		}
		// The pause also gives the watch time to report that the container has ended.
		if cluster.Sleep(ctx, max(cluster.Backoff(breaks), time.Second)) != nil || !running() {
			return nil //nolint:nilerr // the log has ended
		}
		if !last.IsZero() {
			opts.TailLines, opts.SinceTime = nil, &metav1.Time{Time: last}
		}
	}
}

// Source is one run of one container, which has a log of its own.
type Source struct {
	Namespace, Pod, Container string
	UID                       types.UID
	Restarts                  int32
}

// Sources returns the latest run of each container that has started, init containers first, and those
// of them that are still running.
func Sources(pod *unstructured.Unstructured) (all, running []Source) {
	var status corev1.PodStatus
	content, _ := pod.Object["status"].(map[string]any)
	// The server has checked its shape.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &status)
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		source := Source{Namespace: pod.GetNamespace(), Pod: pod.GetName(), Container: c.Name, UID: pod.GetUID(), Restarts: c.RestartCount}
		if c.State.Running != nil {
			running = append(running, source)
		}
		// Between two runs the kubelet serves the log of the last.
		if c.State.Running != nil || c.State.Terminated != nil || c.LastTerminationState.Terminated != nil {
			all = append(all, source)
		}
	}
	return all, running
}
