package cluster

import (
	"context"
	"io"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
)

// Core is a typed client for the little that berth needs typed. It stands in
// for client-go's, which registers every built-in kind when a program starts.
type Core struct {
	rest       rest.Interface
	parameters runtime.ParameterCodec
}

func newCore(config *rest.Config, shared *http.Client) (*Core, error) {
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	if err := rest.SetKubernetesDefaults(config); err != nil {
		return nil, err
	}
	client, err := rest.RESTClientForConfigAndClient(config, shared)
	return &Core{rest: readsOnce{client}, parameters: runtime.NewParameterCodec(scheme)}, err
}

// readsOnce keeps client-go from repeating a read ten times over after the
// transport has given up on it.
type readsOnce struct{ rest.Interface }

func (r readsOnce) Get() *rest.Request { return r.Interface.Get().MaxRetries(0) }

// Secrets returns a client for the Secrets of a namespace, or of all if it is empty.
func (c *Core) Secrets(namespace string) *gentype.ClientWithList[*corev1.Secret, *corev1.SecretList] {
	return gentype.NewClientWithList(Secrets.Plural, c.rest, c.parameters, namespace,
		func() *corev1.Secret { return &corev1.Secret{} }, func() *corev1.SecretList { return &corev1.SecretList{} },
		gentype.PrefersProtobuf[*corev1.Secret]())
}

// Log opens the log of one of a pod's containers.
func (c *Core) Log(ctx context.Context, namespace, pod string, opts corev1.PodLogOptions) (io.ReadCloser, error) {
	log, err := c.rest.Get().Namespace(namespace).Resource("pods").Name(pod).SubResource("log").
		VersionedParams(&opts, c.parameters).Stream(Streaming(ctx))
	return log, Plain(ctx, err)
}
