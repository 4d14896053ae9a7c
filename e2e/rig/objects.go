package rig

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/util/jsonpath"

	"berth.dev/berth/e2e/harness"
)

// The helpers below name an object as kubectl does: "deployment/web", or
// "widgets.example.com/a" where the kind alone is ambiguous. In names and
// manifests, $NS stands for the namespace.

// cluster is a running cluster with a cache of its kinds.
type cluster struct {
	*harness.Cluster
	mapper meta.ResettableRESTMapper
}

func newCluster(c *harness.Cluster) *cluster {
	return &cluster{c, restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(c.Client.Discovery()))}
}

// mapping gives discovery some time to learn of a CRD that was just created.
func (e *Env) mapping(resource schema.GroupVersionResource) *meta.RESTMapping {
	e.t.Helper()
	mapper := e.cluster.mapper
	for deadline := time.Now().Add(Patience / 8); ; time.Sleep(100 * time.Millisecond) {
		var mapping *meta.RESTMapping
		kind, err := mapper.KindFor(resource)
		if err == nil {
			mapping, err = mapper.RESTMapping(kind.GroupKind(), kind.Version)
		}
		if !meta.IsNoMatchError(err) || time.Now().After(deadline) {
			e.must(err)
			return mapping
		}
		mapper.Reset()
	}
}

func (e *Env) client(resource schema.GroupVersionResource, namespace string) dynamic.ResourceInterface {
	e.t.Helper()
	mapping := e.mapping(resource)
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = ""
	}
	return e.Cluster.Dynamic.Resource(mapping.Resource).Namespace(namespace)
}

func parseKind(kind string) schema.GroupVersionResource {
	return schema.ParseGroupResource(strings.ToLower(kind)).WithVersion("")
}

func (e *Env) locate(ref string) (client dynamic.ResourceInterface, name string) {
	e.t.Helper()
	kind, name, _ := strings.Cut(e.expand(ref), "/")
	return e.client(parseKind(kind), e.Namespace), name
}

// find returns nil if there is no such object.
func (e *Env) find(ref string) *unstructured.Unstructured {
	e.t.Helper()
	client, name := e.locate(ref)
	object, err := client.Get(e.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	e.must(err)
	return object
}

// Exists reports whether the object is there now.
func (e *Env) Exists(ref string) bool {
	e.t.Helper()
	return e.find(ref) != nil
}

// Get returns an object that must exist.
func (e *Env) Get(ref string) *unstructured.Unstructured {
	e.t.Helper()
	object := e.find(ref)
	if object == nil {
		e.t.Fatalf("%s does not exist", ref)
	}
	return object
}

// List returns the objects of a kind that match a label selector, which may be empty.
func (e *Env) List(kind, selector string) []unstructured.Unstructured {
	e.t.Helper()
	client, _ := e.locate(kind)
	list, err := client.List(e.t.Context(), metav1.ListOptions{LabelSelector: e.expand(selector)})
	e.must(err)
	return list.Items
}

// Field returns the text at a JSONPath such as ".spec.replicas", or "" if there is none.
func (e *Env) Field(ref, path string) string {
	e.t.Helper()
	return e.field(e.Get(ref), path)
}

func (e *Env) field(object *unstructured.Unstructured, path string) string {
	e.t.Helper()
	query := jsonpath.New("").AllowMissingKeys(true)
	e.must(query.Parse("{" + path + "}"))
	var out strings.Builder
	e.must(query.Execute(&out, object.Object))
	return out.String()
}

// Await waits until the object exists.
func (e *Env) Await(ref string) {
	e.t.Helper()
	e.AwaitField(ref, ".metadata.name", e.expand(ref[strings.Index(ref, "/")+1:]))
}

// AwaitField waits until the object exists and has want at a JSONPath.
func (e *Env) AwaitField(ref, path, want string) {
	e.t.Helper()
	e.Eventually(func() error {
		object := e.find(ref)
		if object == nil {
			return fmt.Errorf("%s does not exist", ref)
		}
		if got := e.field(object, path); got != want {
			return fmt.Errorf("%s has %s = %q, want %q", ref, path, got, want)
		}
		return nil
	})
}

// AwaitGone waits until the object does not exist.
func (e *Env) AwaitGone(ref string) {
	e.t.Helper()
	e.Eventually(func() error {
		if e.Exists(ref) {
			return fmt.Errorf("%s still exists", ref)
		}
		return nil
	})
}

// AwaitPod waits for a pod that matches the label selector and is on a node,
// and returns it as "pod/NAME".
func (e *Env) AwaitPod(selector string) (ref string) {
	e.t.Helper()
	e.Eventually(func() error {
		for _, pod := range e.List("pods", selector) {
			if pod.GetDeletionTimestamp() == nil && e.field(&pod, ".spec.nodeName") != "" {
				ref = "pod/" + pod.GetName()
				return nil
			}
		}
		return fmt.Errorf("no scheduled pod matches %q", selector)
	})
	return ref
}

// Apply applies YAML documents in order, server-side and by force, as manager.
func (e *Env) Apply(manager, manifests string) {
	e.t.Helper()
	documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(e.expand(manifests)))
	for {
		var object *unstructured.Unstructured
		err := documents.Decode(&object)
		if errors.Is(err, io.EOF) {
			return
		}
		e.must(err)
		if object == nil {
			continue
		}
		kind := object.GroupVersionKind()
		client := e.client(kind.GroupVersion().WithResource(strings.ToLower(kind.Kind)), cmp.Or(object.GetNamespace(), e.Namespace))
		_, err = client.Apply(e.t.Context(), object.GetName(), object, metav1.ApplyOptions{FieldManager: manager, Force: true})
		e.must(err)
	}
}

// Patch sends a merge patch, in YAML or JSON, as manager. A list replaces the
// live one, and null removes a field.
func (e *Env) Patch(manager, ref, patch string) {
	e.t.Helper()
	e.patch(manager, ref, e.toJSON(patch))
}

// SetStatus merges status, in YAML or JSON, into the status subresource, as a controller would.
func (e *Env) SetStatus(ref, status string) {
	e.t.Helper()
	e.patch("test-controller", ref, `{"status":`+e.toJSON(status)+`}`, "status")
}

func (e *Env) toJSON(text string) string {
	e.t.Helper()
	// The marker keeps YAML that begins with a brace from passing for JSON.
	data, err := yaml.ToJSON([]byte("---\n" + e.expand(text)))
	e.must(err)
	return string(data)
}

func (e *Env) patch(manager, ref, patch string, subresource ...string) {
	e.t.Helper()
	client, name := e.locate(ref)
	_, err := client.Patch(e.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: manager}, subresource...)
	e.must(err)
}

// Delete asks for an object and its dependents to be deleted, and does not wait.
func (e *Env) Delete(ref string) {
	e.t.Helper()
	client, name := e.locate(ref)
	e.must(client.Delete(e.t.Context(), name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
}
