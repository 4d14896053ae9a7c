package cluster

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"berth.dev/berth/internal/discovery"
)

// Requests go through client-go's REST client and not its dynamic client,
// which parses every response several times and hides the status code.

type response struct {
	body     []byte
	status   int
	warnings []string
	err      error
}

func (c *Client) request(method string, resource discovery.Resource, namespace string) *rest.Request {
	prefix := "/apis/" + resource.Group
	if resource.Group == "" {
		prefix = "/api"
	}
	return c.rest.Verb(method).AbsPath(prefix, resource.Version).
		NamespaceIfScoped(namespace, resource.Namespaced && namespace != "").Resource(resource.Plural)
}

func do(ctx context.Context, req *rest.Request) response {
	result := req.MaxRetries(0).Do(ctx)
	if err := result.Error(); err != nil {
		return response{err: UnwrapURLError(ctx, err)}
	}
	var resp response
	resp.body, resp.err = result.StatusCode(&resp.status).Raw()
	for _, warning := range result.Warnings() {
		resp.warnings = append(resp.warnings, warning.Text)
	}
	return resp
}

func decode[T any](resp response, into *T) error {
	if resp.err != nil {
		return resp.err
	}
	return json.Unmarshal(resp.body, into)
}

func decodeObject(resp response, resource discovery.Resource) (*unstructured.Unstructured, error) {
	var content map[string]any
	if err := decode(resp, &content); err != nil {
		return nil, err
	}
	return typed(content, resource), nil
}

// typed sets the kind, which the items of a list and metadata-only objects lack.
func typed(content map[string]any, resource discovery.Resource) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: content}
	obj.SetGroupVersionKind(resource.GroupVersionKind)
	return obj
}
