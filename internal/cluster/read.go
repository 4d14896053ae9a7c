package cluster

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	kjson "sigs.k8s.io/json"

	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/discovery"
)

const (
	pageSize = 2000

	acceptMetadata     = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	acceptMetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// Query selects objects of one kind. No namespace means all of them.
type Query struct {
	Resource     discovery.Resource
	Namespace    string
	Labels       string
	Fields       string
	MetadataOnly bool
}

// Get returns an object, or nil if it does not exist.
func (c *Client) Get(ctx context.Context, resource discovery.Resource, namespace, name string) (*unstructured.Unstructured, error) {
	obj, err := decodeObject(do(ctx, c.request(http.MethodGet, resource, namespace).Name(name)), resource)
	if apierr.IsAbsent(err) {
		return nil, nil //nolint:nilnil // absence is an answer
	}
	if err != nil {
		return nil, err
	}
	return c.read(obj), nil
}

// List returns the selected objects and the version to watch them from.
func (c *Client) List(ctx context.Context, query Query) (objs []*unstructured.Unstructured, version string, err error) {
	limit, next := strconv.Itoa(pageSize), ""
	for {
		var page struct {
			Metadata metav1.ListMeta  `json:"metadata"`
			Items    []map[string]any `json:"items"`
		}
		err := decode(do(ctx, withParams(c.selecting(query, acceptMetadataList), "limit", limit, "continue", next)), &page)
		if next != "" && apierrors.IsResourceExpired(err) {
			// The continue token has expired, so list again without pagination.
			objs, limit, next = nil, "", ""
			continue
		}
		if err != nil {
			return nil, "", err
		}
		for _, item := range page.Items {
			objs = append(objs, c.read(typed(item, query.Resource)))
		}
		if next = page.Metadata.Continue; next == "" {
			return objs, page.Metadata.ResourceVersion, nil
		}
	}
}

// Watch passes each change after version to handle, bookmarks included, until
// the server ends the watch, which is no error.
func (c *Client) Watch(ctx context.Context, query Query, version string, handle func(watch.EventType, *unstructured.Unstructured)) error {
	req := withParams(c.selecting(query, acceptMetadata), "watch", "true", "allowWatchBookmarks", "true", "resourceVersion", version)
	body, err := req.MaxRetries(0).Stream(streaming(ctx))
	if err != nil {
		return UnwrapURLError(ctx, err)
	}
	defer func() { _ = body.Close() }()
	decoder := kjson.NewDecoderCaseSensitivePreserveInts(body)
	for {
		var event struct {
			Type   watch.EventType `json:"type"`
			Object map[string]any  `json:"object"`
		}
		switch err := decoder.Decode(&event); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case event.Type == watch.Error:
			return apierrors.FromObject(&unstructured.Unstructured{Object: event.Object})
		}
		handle(event.Type, c.read(typed(event.Object, query.Resource)))
	}
}

func (c *Client) read(obj *unstructured.Unstructured) *unstructured.Unstructured {
	c.fieldSets.Share(obj)
	if c.onSecret != nil && obj.Object["data"] != nil && obj.GroupVersionKind() == discovery.Secrets.GroupVersionKind {
		c.onSecret(obj)
	}
	return obj
}

func (c *Client) selecting(query Query, metadataFormat string) *rest.Request {
	req := withParams(c.request(http.MethodGet, query.Resource, query.Namespace), "labelSelector", query.Labels, "fieldSelector", query.Fields)
	if query.MetadataOnly {
		req.SetHeader("Accept", metadataFormat)
	}
	return req
}

// withParams adds name and value pairs, leaving out those with no value.
func withParams(req *rest.Request, pairs ...string) *rest.Request {
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			req.Param(pairs[i], pairs[i+1])
		}
	}
	return req
}

// NameIs returns the field selector for one name.
func NameIs(name string) string { return fields.OneTermEqualSelector("metadata.name", name).String() }
