package kustomize

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// writeTree returns a new directory with files in it.
func writeTree(t *testing.T, files map[string]string) string {
	t.Helper()
	tree, dir := fstest.MapFS{}, t.TempDir()
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}

// compareWithWhole fails if batches give another result than kustomize alone
// does, and returns the reason if they give none.
func compareWithWhole(t *testing.T, files map[string]string) error {
	t.Helper()
	dir := writeTree(t, files)
	got, declined := runInBatches(newDisk(context.Background()), dir, 1)
	if declined != nil {
		return declined
	}
	want, err := run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		t.Fatalf("built what kustomize refuses with %v:\n%v", err, files)
	}
	texts := func(resources []rendered) (texts []string) {
		for _, r := range resources {
			texts = append(texts, string(r.json))
		}
		return texts
	}
	if diff := cmp.Diff(texts(want), texts(got)); diff != "" {
		t.Fatalf("%s\n%v", diff, files)
	}
	return nil
}

// author writes kustomizations whose objects often refer to each other, by the
// names that they have before and after a prefix, and sometimes collide.
type author struct {
	*rand.Rand

	files map[string]string
}

func (a author) pick(choices ...string) string { return choices[a.IntN(len(choices))] }

func (a author) name() string { return fmt.Sprint(a.pick("", "", "", "p-"), "n", a.IntN(30)) }

func (a author) object(name string) string {
	metadata := "metadata: {name: " + name + a.pick("", "", ", namespace: a", ", namespace: b") + "}\n"
	return a.pick(
		"apiVersion: v1\nkind: ConfigMap\n"+metadata+"data:\n  text: |\n    kept",
		"apiVersion: v1\nkind: ServiceAccount\n"+metadata,
		"apiVersion: example.com/v1\nkind: Widget\n"+metadata,
		"apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: "+name+"}}",
		"apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: "+name+"}\nrules: [{resourceNames: ["+a.name()+"]}]",
		"apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\n"+metadata+
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "+a.name()+"}\n"+
			"subjects: [{kind: ServiceAccount, name: "+a.name()+", namespace: "+a.pick("default", "a", "c")+"}]",
		"apiVersion: apps/v1\nkind: Deployment\n"+metadata+"spec: {template: {spec: {serviceAccountName: "+a.name()+
			", containers: [{name: main, image: web, envFrom: [{configMapRef: {name: "+a.name()+"}}]}]}}}",
	)
}

func (a author) kustomization(dir string, depth int) {
	resources, first := []string{"one.yaml", "two.yaml"}, a.name()
	for _, file := range resources {
		var documents []string
		for range 1 + a.IntN(4) {
			documents = append(documents, a.object(a.name()))
		}
		a.files[filepath.Join(dir, file)] = strings.Join(documents, a.pick("\n---\n", "\r\n--- # next\r\n", "\n---\n---\n"))
	}
	a.files[filepath.Join(dir, "two.yaml")] += "\n---\n{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: " + first + "}}"
	for base := range a.IntN(depth + 1) {
		resources = append(resources, fmt.Sprint("base", base))
		a.kustomization(filepath.Join(dir, fmt.Sprint("base", base)), depth-1)
	}
	a.files[filepath.Join(dir, "note.txt")] = dir
	a.files[filepath.Join(dir, "patch.yaml")] = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: " + first + "}, spec: {serviceName: " + a.name() + "}}"
	lines := []string{"resources: [" + strings.Join(resources, ", ") + "]"}
	for _, field := range []string{
		"namespace: " + a.pick("a", "c", "c", "d", "d"),
		"namePrefix: p-",
		"nameSuffix: '1'",
		"labels: [{pairs: {team: " + a.name() + "}, includeTemplates: true}]",
		"commonLabels: {app: " + a.name() + "}",
		"images: [{name: web, newTag: '2'}]",
		"replicas: [{name: " + first + ", count: 0}]",
		"configMapGenerator: [{name: " + a.name() + ", files: [key=note.txt]}]",
		"patches: [" + a.pick(
			"{path: patch.yaml}",
			"{target: {kind: Widget}, patch: '{$patch: delete, kind: Widget, metadata: {name: any}}'}",
			"{target: {kind: Deployment}, patch: '[{\"op\": \"add\", \"path\": \"/spec/template/spec/serviceAccountName\", \"value\": \""+a.name()+"\"}]'}",
		) + "]",
	} {
		if a.IntN(3) == 0 {
			lines = append(lines, field)
		}
	}
	a.files[filepath.Join(dir, "kustomization.yaml")] = strings.Join(lines, "\n")
}

func TestBatchesBuildWhatTheWholeDoes(t *testing.T) {
	const seeds = 30
	compared := 0
	for seed := range uint64(seeds) {
		a := author{rand.New(rand.NewPCG(seed, 0)), map[string]string{}}
		a.kustomization(".", 2)
		a.files["kustomization.yaml"] = strings.Replace(a.files["kustomization.yaml"], "[", "[filler.yaml, ", 1)
		a.files["filler.yaml"] = filler
		if compareWithWhole(t, a.files) == nil {
			compared++
		}
	}
	if compared < seeds/3 {
		t.Errorf("only %d of %d kustomizations were built in batches", compared, seeds)
	}
}

// filler is enough unrelated objects to make batches worth while.
var filler = func() (text string) {
	for i := range 20 {
		text += fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: filler-%d}}\n---\n", i)
	}
	return text
}()

func TestWhatTiesObjectsTogetherIsBuiltWhole(t *testing.T) {
	for name, c := range map[string]struct {
		field, other string
		divisible    bool
	}{
		"nothing":              {divisible: true},
		"a Namespace's rename": {"namespace: a", "{apiVersion: v1, kind: Namespace, metadata: {name: b}}", true},
		"a replacement":        {field: "replacements: [{source: {name: filler-1}, targets: [{select: {name: filler-2}}]}]"},
		"another order":        {field: "sortOptions: {order: fifo}"},
		"a JSON rename":        {field: "patches: [{target: {name: filler-1}, patch: '[{op: add, path: /metadata/name, value: filler-2}]'}]"},
		"a merged rename":      {field: "patches: [{target: {name: filler-1}, patch: '{kind: Secret, metadata: {name: a}}', options: {allowNameChange: true}}]"},
		"a label as a name":    {field: "labels: [{pairs: {name: a}, fields: [{path: metadata, kind: Widget}]}]"},
		"an embedded resource": {field: "configMapGenerator: [{name: a, files: [filler.yaml]}]"},
		"a namespace in use":   {"namespace: a", "{apiVersion: v1, kind: Service, metadata: {name: a, namespace: a}}", false},
		"kustomize's own notes": {
			other: "{apiVersion: v1, kind: Service, metadata: {name: a, annotations: {internal.config.kubernetes.io/needsHashSuffix: enabled}}}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			err := compareWithWhole(t, map[string]string{
				"kustomization.yaml": "resources: [filler.yaml, other.yaml]\n" + c.field, "filler.yaml": filler, "other.yaml": "# other\n" + c.other,
			})
			if c.divisible && err != nil || !c.divisible && !errors.Is(err, errIndivisible) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestBatchesDoNotGrowWithTheKustomization(t *testing.T) {
	const apps = 500
	documents := []string{"{apiVersion: v1, kind: ServiceAccount, metadata: {name: shared}}"}
	for i := range apps {
		documents = append(documents, fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: app-%d}, spec: {serviceAccountName: shared}}", i))
	}
	tree, err := readTree(newDisk(context.Background()), writeTree(t, map[string]string{"kustomization.yaml": "resources: [all.yaml]\nnamePrefix: a-", "all.yaml": strings.Join(documents, separator)}))
	if err != nil {
		t.Fatal(err)
	}
	batches, err := tree.batches(batchSize)
	if err != nil || len(batches) != apps/batchSize+1 {
		t.Fatalf("got %d batches, %v", len(batches), err)
	}
	for _, parts := range batches {
		if len(parts) > batchSize+2 {
			t.Errorf("a batch has %d parts", len(parts))
		}
	}
}
