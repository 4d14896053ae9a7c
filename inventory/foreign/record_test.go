package foreign

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"

	"berth.dev/berth/object"
)

// load returns the objects of a kind in a file of testdata, or all for "".
func load(tb testing.TB, file, kind string) []*unstructured.Unstructured {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", file+".json"))
	must(tb, err)
	var list unstructured.UnstructuredList
	must(tb, list.UnmarshalJSON(data))
	var objs []*unstructured.Unstructured
	for i := range list.Items {
		if kind == "" || list.Items[i].GetKind() == kind {
			objs = append(objs, &list.Items[i])
		}
	}
	return objs
}

// withData returns a copy of a Secret or ConfigMap with one key replaced.
func withData(holder *unstructured.Unstructured, key, text string) *unstructured.Unstructured {
	holder = holder.DeepCopy()
	if holder.GetKind() == "Secret" {
		text = base64.StdEncoding.EncodeToString([]byte(text))
	}
	_ = unstructured.SetNestedField(holder.Object, text, "data", key)
	return holder
}

func names(members []Member) []string {
	var out []string
	for _, member := range members {
		out = append(out, member.String())
	}
	return out
}

func selected(selector labels.Selector, objs []*unstructured.Unstructured) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(objs), func(obj *unstructured.Unstructured) bool {
		return !selector.Matches(labels.Set(obj.GetLabels()))
	})
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func TestReadTimoni(t *testing.T) {
	selector, err := labels.Parse(TimoniSelector)
	must(t, err)
	secret := selected(selector, load(t, "timoni", ""))[0]
	equal(t, secret.GetName(), TimoniSecretName("someapp"))
	got, err := ReadTimoni(secret)
	must(t, err)
	equal(t, names(got.Members), []string{
		"ConfigMap/someapp/someapp", "Deployment/someapp/someapp", "Ingress/someapp/someapp",
		"PersistentVolume/someapp-claim-123-data", "PersistentVolume/someapp-claim-123-media",
		"PersistentVolume/someapp-claim-456-data", "PersistentVolume/someapp-claim-456-media",
		"PersistentVolumeClaim/someapp/claim-123-data", "PersistentVolumeClaim/someapp/claim-123-media",
		"PersistentVolumeClaim/someapp/claim-456-data", "PersistentVolumeClaim/someapp/claim-456-media",
		"Service/someapp/someapp", "Service/someapp/someapp-status",
	})
	equal(t, got.Members[1], Member{object.Ref{Group: "apps", Kind: "Deployment", Namespace: "someapp", Name: "someapp"}, "v1"})
	equal(t, got.Source, object.Source{Kind: object.Module, Location: "../module", Module: "berth.dev/examples/someapp", Version: "0.0.0-devel"})
	equal(t, got.Values, "{\n\tclaim: \"claim-123\"\n\timage: \"nginx:1.27-alpine\"\n}")
	equal(t, []string{got.Bundle, got.Unfinished, got.Time.String()}, []string{"someapp", "upgrade", "2027-01-03 02:20:31 +0000 UTC"})
	equal(t, got.App.Owns(load(t, "timoni", "Deployment")[0]), true)

	unstructured.RemoveNestedField(secret.Object, "data", "pending")
	got, err = ReadTimoni(secret)
	must(t, err)
	equal(t, len(got.Members), 9)
	equal(t, got.Unfinished, "")

	secret.SetAnnotations(map[string]string{"status.timoni.sh/deleting": "2027-01-03T03:00:00Z"})
	got, err = ReadTimoni(secret)
	must(t, err)
	equal(t, got.Unfinished, "delete")
}

func TestReadTimoniRefuses(t *testing.T) {
	secret := load(t, "timoni", "Secret")[0]
	for _, c := range []struct{ key, text, want string }{
		{"instance", "", "holds no instance"},
		{"pending", "{", "key pending"},
		{"instance", `{"apiVersion": "timoni.sh/v2"}`, "unknown format"},
		{"instance", `{"apiVersion": "timoni.sh/v1alpha1", "inventory": {"entries": [{"id": "a_b"}]}}`, `"a_b"`},
	} {
		_, err := ReadTimoni(withData(secret, c.key, c.text))
		wantError(t, err, c.want)
		wantError(t, err, "Secret/someapp/timoni.someapp")
	}
}

func TestTimoniIDsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := object.Ref{
			Namespace: rapid.SampledFrom([]string{"", "web"}).Draw(t, "namespace"),
			Group:     rapid.SampledFrom([]string{"", "apps", "rbac.authorization.k8s.io"}).Draw(t, "group"),
			Name:      rapid.StringMatching(`[a-c]([:_.-]?[a-c]){0,5}`).Draw(t, "name"),
			Kind:      "Role",
		}
		name := want.Name
		if strings.HasPrefix(want.Group, "rbac") {
			name = strings.ReplaceAll(name, ":", "__")
		}
		if got, err := parseTimoniID(want.Namespace + "_" + name + "_" + want.Group + "_Role"); err != nil || got != want {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestReadKapp(t *testing.T) {
	all := load(t, "kapp", "")
	selector, err := labels.Parse(KappSelector)
	must(t, err)
	record := selected(selector, all)[0]
	got, err := ReadKapp(record)
	must(t, err)
	equal(t, []string{got.Name, got.Unfinished}, []string{"shop", "deploy"})
	equal(t, got.Namespaces, []string{"kapp"})
	equal(t, got.Kinds, []schema.GroupKind{
		{Kind: "Pod"}, {Kind: "Service"}, {Group: "apps", Kind: "Deployment"}, {Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"},
	})
	member := map[string]bool{}
	for _, obj := range selected(got.Selector, all) {
		member[obj.GetKind()] = got.App.Owns(obj)
	}
	equal(t, member, map[string]bool{"Deployment": true, "ClusterRole": true, "ReplicaSet": false, "Endpoints": false})
	equal(t, len(got.ChangeSelectors), 2)
	for _, changes := range got.ChangeSelectors {
		equal(t, selected(changes, all), load(t, "kapp", "ConfigMap")[1:])
	}

	done := load(t, "kapp-done", "")[0]
	done.SetName("shop" + kappSuffix)
	got, err = ReadKapp(done)
	must(t, err)
	equal(t, []string{got.Name, got.Unfinished}, []string{"shop", ""})

	// An empty or crafted label would select objects that are not the app's.
	for _, spec := range []string{"", "{}", `{"labelKey": "kapp.k14s.io/app"}`, `{"labelKey": "kapp.k14s.io/app", "labelValue": "1,a!=b"}`} {
		_, err := ReadKapp(withData(record, "spec", spec))
		wantError(t, err, "ConfigMap/kapp/shop")
	}
}

func TestReadApplySet(t *testing.T) {
	member := load(t, "applyset", "Deployment")[0]
	owner, _ := OwnerOf(member)
	selector, err := ApplySetSelector(owner.Name)
	must(t, err)
	parent := selected(selector, load(t, "applyset", ""))[0]
	got, err := ReadApplySet(parent)
	must(t, err)
	equal(t, got.Kinds, []schema.GroupKind{{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}, {Group: "apps", Kind: "Deployment"}, {Kind: "Service"}})
	equal(t, got.Namespaces, []string{"set"})
	equal(t, got.Storage, []object.Ref{{Kind: "Secret", Namespace: "set", Name: "shop"}})
	equal(t, got.Selector.Matches(labels.Set(member.GetLabels())) && got.App.Owns(member), true)

	got, err = ReadApplySet(withData(parent, "password", "the user's own"))
	must(t, err)
	equal(t, got.Storage, nil)

	parent.SetName("copy")
	_, err = ReadApplySet(parent)
	wantError(t, err, applySetID)
}

func FuzzReadTimoni(f *testing.F) {
	secret := load(f, "timoni", "Secret")[0]
	seed, err := dataOf(secret, "instance")
	must(f, err)
	f.Add(string(seed))
	f.Fuzz(func(t *testing.T, state string) {
		if got, err := ReadTimoni(withData(secret, "instance", state)); err == nil {
			wantNamed(t, got.Members)
		}
	})
}

func FuzzReadKapp(f *testing.F) {
	record := load(f, "kapp-done", "")[0]
	seed, err := dataOf(record, "spec")
	must(f, err)
	f.Add(string(seed))
	f.Fuzz(func(t *testing.T, spec string) {
		if got, err := ReadKapp(withData(record, "spec", spec)); err == nil && got.Selector.Matches(labels.Set{}) {
			t.Errorf("%s selects unlabelled objects", got.Selector)
		}
	})
}

func wantNamed(t *testing.T, members []Member) {
	t.Helper()
	for _, member := range members {
		if member.Kind == "" || member.Name == "" {
			t.Errorf("got member %+v", member)
		}
	}
}
