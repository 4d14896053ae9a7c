package apply

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/object"
)

// itemsOf parses manifests into items, taking namespaces as written.
func itemsOf(t rapid.TB, manifests string) []*item {
	t.Helper()
	objs, err := manifest.Parse("in.yaml", []byte(manifests))
	if err != nil {
		t.Fatal(err)
	}
	var items []*item
	for _, obj := range objs {
		it := &item{ref: object.RefOf(obj.Unstructured)}
		if it.policy, err = policyOf(obj); err != nil {
			t.Fatal(err)
		}
		it.desired, it.place, it.resource.Plural = obj, stage{wave: it.policy.wave}, strings.ToLower(obj.GetKind())+"s"
		items = append(items, it)
	}
	return items
}

func edgesOf(items []*item) []string {
	var edges []string
	for _, it := range items {
		for _, e := range it.node.needs {
			if e.on.item != nil {
				edges = append(edges, fmt.Sprintf("%s after %s %s", it.ref.Name, e.on.item.ref.Name, []string{"exists", "warm", "ready"}[e.until]))
			}
		}
	}
	slices.Sort(edges)
	return slices.Compact(edges)
}

func TestImpliedEdges(t *testing.T) {
	const backend = `
{apiVersion: v1, kind: Service, metadata: {name: svc, namespace: a}, spec: {selector: {app: x}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: backend, namespace: a}, spec: {template: {metadata: {labels: {app: x}},
  spec: {containers: [{name: c, envFrom: [{configMapRef: {name: own}}]}]}}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: own, namespace: a}}
---
`
	for name, c := range map[string]struct {
		manifests string
		want      []string
	}{
		"a resource waits for its CRD to be ready and its namespace to exist": {`
{apiVersion: x.example/v1, kind: Widget, metadata: {name: w, namespace: a}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: crd}, spec: {group: x.example, names: {kind: Widget}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: a}}`, []string{"w after a exists", "w after crd ready"}},
		"a pod waits for the rights of its account": {`
{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: a}, spec: {serviceAccountName: sa, containers: []}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b, namespace: a}, subjects: [{kind: ServiceAccount, name: sa}]}`,
			[]string{"p after b exists"}},
		"a Ref names a sibling in reach, of the kind it says": {`
{apiVersion: x.example/v1, kind: Run, metadata: {name: r, namespace: a}, spec: {steps: [{planRef: {name: p}}, {otherRef: {name: q, kind: Other}}, {farRef: {name: far}}]}}
---
{apiVersion: x.example/v1, kind: Plan, metadata: {name: p, namespace: a}}
---
{apiVersion: x.example/v1, kind: Plan, metadata: {name: q, namespace: a}}
---
{apiVersion: x.example/v1, kind: Plan, metadata: {name: far, namespace: b}}`, []string{"r after p exists"}},
		"a declared wave beats a reference": {`
{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: a}, spec: {serviceAccountName: sa, containers: []}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: sa, namespace: a, annotations: {berth.dev/wave: "1"}}}`, nil},
		"a webhook follows its backend, and leads all it matches but what the backend needs": {backend + `
{apiVersion: v1, kind: ConfigMap, metadata: {name: other, namespace: a}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: hook},
  webhooks: [{clientConfig: {service: {name: svc, namespace: a}}, rules: [{apiGroups: ["*"], resources: ["*"]}]}]}`,
			[]string{"backend after own exists", "hook after backend warm", "hook after svc exists", "other after hook exists"}},
	} {
		t.Run(name, func(t *testing.T) {
			items := itemsOf(t, c.manifests)
			if _, err := newGraph(items, indexByRef(items)); err != nil {
				t.Fatal(err)
			}
			if got := edgesOf(items); !slices.Equal(got, c.want) {
				t.Errorf("edges %q, want %q", got, c.want)
			}
		})
	}
}

func TestDeclaredOrderErrors(t *testing.T) {
	const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: a, annotations: {%s}}}\n---\n"
	on := func(name string) string { return "config.kubernetes.io/depends-on: /namespaces/a/ConfigMap/" + name }
	for want, manifests := range map[string]string{
		"wait for each other: ConfigMap/a/x, ConfigMap/a/z": fmt.Sprintf(configMap, "x", on("z")) + fmt.Sprintf(configMap, "z", on("x")) + fmt.Sprintf(configMap, "bystander", on("x")),
		"wait for each other: ConfigMap/a/early":            fmt.Sprintf(configMap, "early", on("late")) + fmt.Sprintf(configMap, "late", `berth.dev/wave: "1"`),
		`did you mean "ConfigMap/a/database"`:               fmt.Sprintf(configMap, "x", on("databse")) + fmt.Sprintf(configMap, "database", ""),
	} {
		items := itemsOf(t, manifests)
		if _, err := newGraph(items, indexByRef(items)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "bystander") {
			t.Errorf("error %v, want one with %q", err, want)
		}
	}
}

// However custom resources refer to each other, every one can be written in the
// end, and never before an earlier wave.
func TestReferencesNeverDeadlock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(1, 8).Draw(t, "count")
		var manifests strings.Builder
		for i := range count {
			other := rapid.IntRange(0, count-1)
			fmt.Fprintf(&manifests, "---\n{apiVersion: x.example/v1, kind: Widget, metadata: {name: w%d, annotations: {berth.dev/wave: \"%d\"}}, spec: {aRef: {name: w%d}, bRef: {name: w%d}}}\n",
				i, rapid.IntRange(-1, 1).Draw(t, "wave"), other.Draw(t, "a"), other.Draw(t, "b"))
		}
		items := itemsOf(t, manifests.String())
		g, err := newGraph(items, indexByRef(items))
		if err != nil {
			t.Fatal(err)
		}
		order, tangled := g.sort()
		written := filter(order, func(n *node) bool { return n.item != nil })
		if len(tangled) > 0 || len(written) != count || !slices.IsSortedFunc(written, func(a, b *node) int { return a.item.stage().compare(b.item.stage()) }) {
			t.Fatalf("%d of %d in order, %d tangled", len(written), count, len(tangled))
		}
	})
}
