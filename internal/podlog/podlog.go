// Package podlog reads a container's log with the values of its pod's Secrets taken out.
package podlog

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/redact"
	"berth.dev/berth/object"
)

// maxLine is well above the 16 KiB at which container runtimes split lines.
const maxLine = 1 << 20

var pods = cluster.Resource{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Pod"), Plural: "pods", Namespaced: true}

// ErrGone says that a pod was deleted, and its logs with it.
var ErrGone = errors.New("the pod is gone")

// Reader reads logs. It is safe for concurrent use.
type Reader struct {
	client    *cluster.Client
	unchecked bool
}

// NewReader returns a reader. Unless unchecked is set, it refuses the log of a
// pod whose Secrets it cannot read, since it could not take them out.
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
		return fmt.Errorf("the pod's Secrets cannot be read, so they could not be kept out of its log: %w", err)
	}
	log, err := r.client.Core().Log(ctx, namespace, pod, opts)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	lines := bufio.NewScanner(log)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		emit(redactor.String(strings.TrimSuffix(lines.Text(), "\r")))
	}
	return lines.Err()
}

func (r *Reader) learnSecrets(ctx context.Context, redactor *redact.Redactor, namespace, name string) error {
	pod, err := r.client.Get(ctx, pods, namespace, name)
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
		secret, err := r.client.Get(ctx, cluster.Secrets, namespace, reference.Name)
		if secret != nil {
			redactor.AddSecret(secret)
		} else if firstErr == nil {
			firstErr = err
		}
	}
	return firstErr
}
