package cluster

import (
	"context"
	"encoding/json"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/discovery"
)

// WriteOptions qualify an apply, a create or a patch.
type WriteOptions struct {
	Manager string
	DryRun  bool
	// Force takes fields from other managers. Only an apply can.
	Force bool
}

// Written is the server's answer to a write.
type Written struct {
	Object *unstructured.Unstructured
	// Created says that the object did not exist before.
	Created  bool
	Warnings []string
}

// Apply sends obj by server-side apply.
func (c *Client) Apply(ctx context.Context, resource discovery.Resource, obj *unstructured.Unstructured, opts WriteOptions) (Written, error) {
	req := c.request(http.MethodPatch, resource, obj.GetNamespace()).Name(obj.GetName())
	if opts.Force {
		req.Param("force", "true")
	}
	written, err := write(ctx, req, resource, string(types.ApplyYAMLPatchType), obj.Object, opts)
	if err == nil {
		c.fieldSets.Share(written.Object)
	}
	return written, err
}

// Create sends obj as a new object.
func (c *Client) Create(ctx context.Context, resource discovery.Resource, obj *unstructured.Unstructured, opts WriteOptions) (Written, error) {
	req := c.request(http.MethodPost, resource, obj.GetNamespace()).Param("fieldValidation", metav1.FieldValidationStrict)
	return write(ctx, req, resource, "application/json", obj.Object, opts)
}

// Patch sends a patch, which is JSON text, for the object that target names.
func (c *Client) Patch(ctx context.Context, resource discovery.Resource, target *unstructured.Unstructured, kind types.PatchType, patch json.RawMessage, opts WriteOptions) (Written, error) {
	return write(ctx, c.request(http.MethodPatch, resource, target.GetNamespace()).Name(target.GetName()), resource, string(kind), patch, opts)
}

func write[T any](ctx context.Context, req *rest.Request, resource discovery.Resource, contentType string, content T, opts WriteOptions) (Written, error) {
	body, err := json.Marshal(content)
	if err != nil {
		return Written{}, err
	}
	if opts.DryRun {
		req.Param("dryRun", metav1.DryRunAll)
	}
	resp := do(ctx, req.Param("fieldManager", opts.Manager).SetHeader("Content-Type", contentType).Body(body))
	obj, err := decodeObject(resp, resource)
	return Written{Object: obj, Created: resp.status == http.StatusCreated, Warnings: resp.warnings}, err
}

// Delete deletes an object and reports whether it is gone already. It is not
// while finalizers or a grace period hold it.
func (c *Client) Delete(ctx context.Context, resource discovery.Resource, namespace, name string, opts metav1.DeleteOptions) (gone bool, err error) {
	body, err := json.Marshal(opts)
	if err != nil {
		return false, err
	}
	// The answer is a Status or the object, as the kind chooses.
	var answer struct {
		Metadata struct {
			DeletionTimestamp *metav1.Time `json:"deletionTimestamp"`
		} `json:"metadata"`
	}
	req := c.request(http.MethodDelete, resource, namespace).Name(name).SetHeader("Content-Type", "application/json").Body(body)
	err = decode(do(ctx, req), &answer)
	if apierr.IsAbsent(err) {
		return true, nil
	}
	return err == nil && answer.Metadata.DeletionTimestamp == nil, err
}
