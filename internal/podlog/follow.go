package podlog

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/internal/cluster"
)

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
