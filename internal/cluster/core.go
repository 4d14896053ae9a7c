package cluster

import (
	"context"
	"io"

	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// noRetries keeps client-go from repeating a read ten times after the transport has given up on it.
type noRetries struct{ rest.Interface }

func (r noRetries) Get() *rest.Request { return r.Interface.Get().MaxRetries(0) }

// Core returns a typed client for the core group, behind the same limit.
func (c *Client) Core() typedcorev1.CoreV1Interface { return c.core }

// Log opens the log of one of a pod's containers.
func (c *Client) Log(ctx context.Context, namespace, pod string, opts corev1.PodLogOptions) (io.ReadCloser, error) {
	log, err := c.core.Pods(namespace).GetLogs(pod, &opts).Stream(streaming(ctx))
	return log, UnwrapURLError(ctx, err)
}
