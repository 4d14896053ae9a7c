package chart_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/bundles/chart"
	"berth.dev/berth/object"
)

// files are those of a chart. Chart.yaml has a default.
type files map[string]string

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func (f files) write(t *testing.T, dir string) string {
	t.Helper()
	for name, text := range (files{"Chart.yaml": metadata("shop", "1.0.0")}).with(f) {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}

func (f files) load(t *testing.T) *chart.Chart {
	t.Helper()
	c, err := chart.NewLoader(chart.Options{CacheDir: t.TempDir()}).Load(t.Context(), chart.Reference{Chart: f.write(t, t.TempDir())})
	check(t, err)
	return c
}

func metadata(name, version string) string {
	return fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", name, version)
}

// manifest returns a template for a Secret or ConfigMap with lines of data.
func manifest(kind, name string, lines ...string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: %s\nmetadata:\n  name: %s\ndata:\n  %s\n", kind, name, strings.Join(lines, "\n  "))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string, secrets ...string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one with %q", err, want)
	}
	for _, secret := range secrets {
		if strings.Contains(err.Error(), secret) {
			t.Errorf("the error quotes %q: %v", secret, err)
		}
	}
}

func set(t *testing.T, assignments ...string) chart.Values {
	t.Helper()
	values, err := chart.ReadValues(chart.ValueSources{Set: assignments})
	check(t, err)
	return values
}

// site is the input of a series of renders: each sees what the last one gave.
type site struct {
	t        *testing.T
	revision int
	previous *chart.Previous
	apis     []string
	outside  []object.Object
	own      []object.Object

	mu      sync.Mutex
	lookups int
}

func (s *site) Capabilities(context.Context) (chart.Capabilities, error) {
	return chart.Capabilities{KubeVersion: "v1.33.4-gke.100", APIVersions: s.apis}, nil
}

func (s *site) Lookup(_ context.Context, query chart.Query) (map[string]any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lookups++
	items := []any{}
	for _, group := range [][]object.Object{s.outside, s.own} {
		for _, obj := range group {
			if obj.GetKind() == query.Kind && obj.GetName() == query.Name {
				return obj.Object, nil
			} else if obj.GetKind() == query.Kind {
				items = append(items, obj.Object)
			}
		}
	}
	if query.Name == "" {
		return map[string]any{"items": items}, nil
	}
	return nil, nil
}

func (s *site) request(assignments ...string) chart.Request {
	return chart.Request{
		Name: "shop", Namespace: "prod", Values: set(s.t, assignments...), Cluster: s,
		Revision: s.revision + 1, IsUpgrade: s.previous != nil, Previous: s.previous,
	}
}

func (s *site) apply(f files, assignments ...string) rendered {
	s.t.Helper()
	return s.render(f, s.request(assignments...))
}

func (s *site) render(f files, request chart.Request) rendered {
	s.t.Helper()
	result, err := f.load(s.t).Render(s.t.Context(), request)
	check(s.t, err)
	s.revision++
	s.own = result.Instance.Objects
	s.previous = &chart.Previous{State: result.Instance.ChartState, Values: result.Instance.Values}
	return rendered{Result: result, data: dataOf(s.own)}
}

type rendered struct {
	chart.Result
	// data holds the plain data of all objects as "name/key".
	data map[string]string
}

func dataOf(objects []object.Object) map[string]string {
	all := map[string]string{}
	for _, obj := range objects {
		data, _, _ := unstructured.NestedStringMap(obj.Object, "data")
		for key, value := range data {
			if obj.GetKind() == "Secret" {
				plain, _ := base64.StdEncoding.DecodeString(value)
				value = string(plain)
			}
			all[obj.GetName()+"/"+key] = value
		}
	}
	return all
}

// wantChanged checks which of the keys that both have differ.
func wantChanged(t *testing.T, before, after map[string]string, want ...string) {
	t.Helper()
	got, wanted := map[string]bool{}, map[string]bool{}
	for key, value := range before {
		if now, ok := after[key]; ok && now != value {
			got[key] = true
		}
	}
	for _, key := range want {
		wanted[key] = true
	}
	if diff := cmp.Diff(wanted, got); diff != "" || len(after) == 0 {
		t.Errorf("changed keys of %d (-want +got):\n%s", len(after), diff)
	}
}

func wantDistinct(t *testing.T, data map[string]string) {
	t.Helper()
	owners := map[string]string{}
	for key, value := range data {
		if other, taken := owners[value]; taken {
			t.Errorf("%s and %s have the same value", key, other)
		}
		owners[value] = key
	}
}

func literal(kind, name string, data map[string]any) object.Object {
	return object.Object{Unstructured: &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": kind, "metadata": map[string]any{"name": name}, "data": data,
	}}}
}
