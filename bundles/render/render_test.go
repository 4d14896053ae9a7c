package render_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/bundles/render"
)

func named(kind, namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": kind}}
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

func ExampleBundleYAML() {
	objects := []*unstructured.Unstructured{named("Service", "", "web"), named("Namespace", "", "shop")}
	if err := render.BundleYAML(os.Stdout, []render.Instance{{Name: "shop", Objects: objects}}); err != nil {
		panic(err)
	}
	// Output:
	// ---
	// # Instance: shop
	// ---
	// apiVersion: v1
	// kind: Namespace
	// metadata:
	//   name: shop
	// ---
	// apiVersion: v1
	// kind: Service
	// metadata:
	//   name: web
}

func TestJSONIsOneIndentedList(t *testing.T) {
	const want = `{
    "apiVersion": "v1",
    "kind": "List",
    "items": [
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {
                "name": "web"
            }
        }
    ]
}
`
	var got strings.Builder
	if err := render.JSON(&got, []*unstructured.Unstructured{named("Service", "", "web")}); err != nil || got.String() != want {
		t.Errorf("got %s, %v", &got, err)
	}
}

func TestFileNames(t *testing.T) {
	dir := t.TempDir()
	write := func(objects ...*unstructured.Unstructured) error {
		return render.BundleFiles(dir, []render.Instance{{Name: "shop", Objects: objects}})
	}
	if err := errors.Join(write(named("Service", "a", "one")), write(named("Service", "a", "two"), named("Service", "b", "two"))); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"v1_service_one", "a_v1_service_two", "b_v1_service_two"} {
		if _, err := os.Stat(dir + "/shop/" + name + ".yaml"); err != nil {
			t.Error(err)
		}
	}
	if err := write(named("Service", "a", "../up")); !errors.Is(err, render.ErrFileName) {
		t.Errorf("got %v", err)
	}
}
