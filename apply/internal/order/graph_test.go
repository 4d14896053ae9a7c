package order

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/object"
)

// nodesOf parses manifests into nodes, taking namespaces as written.
func nodesOf(t rapid.TB, manifests string) []*Node {
	t.Helper()
	objs, err := manifest.Parse("in.yaml", []byte(manifests))
	if err != nil {
		t.Fatal(err)
	}
	var nodes []*Node
	for _, obj := range objs {
		o := &desired.Object{Object: obj, Ref: object.RefOf(obj.Unstructured)}
		if o.Policy, err = annotations.Parse(obj); err != nil {
			t.Fatal(err)
		}
		o.Resource.Plural = strings.ToLower(obj.GetKind()) + "s"
		nodes = append(nodes, &Node{Object: o, Stage: Stage{Wave: o.Policy.Wave}})
	}
	return nodes
}

func edgesOf(nodes []*Node) []string {
	var edges []string
	for _, n := range nodes {
		for _, e := range n.Needs {
			if e.On.Object != nil {
				edges = append(edges, fmt.Sprintf("%s after %s %s", n.Object.Ref.Name, e.On.Object.Ref.Name, []string{"exists", "warm", "ready"}[e.Until]))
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
		"a pod waits for the permissions of its ServiceAccount": {`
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
			nodes := nodesOf(t, c.manifests)
			if _, err := Build(nodes, nil); err != nil {
				t.Fatal(err)
			}
			if got := edgesOf(nodes); !slices.Equal(got, c.want) {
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
		nodes := nodesOf(t, manifests)
		if _, err := Build(nodes, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "bystander") {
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
		nodes := nodesOf(t, manifests.String())
		g, err := Build(nodes, nil)
		if err != nil {
			t.Fatal(err)
		}
		order, cyclic := TopoSort(g.Nodes, (*Node).predecessors)
		written := lists.Filter(order, func(n *Node) bool { return n.Object != nil })
		if len(cyclic) > 0 || len(written) != count || !slices.IsSortedFunc(written, func(a, b *Node) int { return a.Stage.Compare(b.Stage) }) {
			t.Fatalf("%d of %d in order, %d cyclic", len(written), count, len(cyclic))
		}
	})
}
