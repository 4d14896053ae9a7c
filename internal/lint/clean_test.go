package lint_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"

	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/internal/lint"
	"berth.dev/berth/object"
)

const marker = "hunter2marker"

func parse(t *testing.T, text string) []object.Object {
	t.Helper()
	objs, err := manifest.Parse("f", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return objs
}

// doc writes an object called a. Its metadata is on line 3, and body starts on line 4.
func doc(kind, metadata, body string) string {
	kind, version, _ := strings.Cut(kind, " ")
	return "apiVersion: " + version + "\nkind: " + kind + "\nmetadata: {name: a, " + metadata + "}\n" + body + "\n"
}

func TestClean(t *testing.T) {
	for name, c := range map[string]struct{ kind, metadata, body, wantMetadata, wantBody string }{
		"export": {
			"StatefulSet apps/v1",
			`uid: u, resourceVersion: "1", generation: 1, managedFields: [], ownerReferences: [{uid: o}], creationTimestamp: t,
			annotations: {kubectl.kubernetes.io/last-applied-configuration: x}`,
			"spec: {template: {metadata: {creationTimestamp: null}}, volumeClaimTemplates: [{spec: {}, status: {phase: Pending}}]}\nstatus: {a: b}",
			"", "spec: {template: {metadata: {}}, volumeClaimTemplates: [{spec: {}}]}",
		},
		"exported Job": {
			"Job batch/v1", "labels: {controller-uid: u}",
			"spec: {selector: {matchLabels: {controller-uid: u}}, template: {metadata: {labels: {controller-uid: u, job-name: a, app: a}}}}",
			"", "spec: {template: {metadata: {labels: {app: a}}}}",
		},
		"exported Service":  {"Service v1", "uid: u", "spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1]}", "", "spec: {}"},
		"headless Service":  {"Service v1", "uid: u", "spec: {clusterIP: None}", "", "spec: {clusterIP: None}"},
		"chosen address":    {"Service v1", "", "spec: {clusterIP: 10.0.0.1}", "", "spec: {clusterIP: 10.0.0.1}"},
		"exported PVC":      {"PersistentVolumeClaim v1", "uid: u, annotations: {pv.kubernetes.io/bound-by-controller: x}", "spec: {volumeName: v}", "", "spec: {}"},
		"exported PV":       {"PersistentVolume v1", "uid: u", "spec: {claimRef: {name: c, uid: u}}", "", "spec: {claimRef: {name: c}}"},
		"aggregated role":   {"ClusterRole rbac.authorization.k8s.io/v1", "", "aggregationRule: {}\nrules: []", "", "aggregationRule: {}"},
		"nulls":             {"Pod v1", "labels: null, annotations: ~", "spec: {containers: [{env: null}], nodeSelector: {a: null}}", "", "spec: {containers: [{}], nodeSelector: {a: ''}}"},
		"custom kind nulls": {"Release example.com/v1", "labels: null", "spec: {a: null, metadata: {labels: {a: 1}}}", "", "spec: {a: null, metadata: {labels: {a: 1}}}"},
		"stringData":        {"Secret v1", "", "data: {a: eA==, b: \"eQ\\n==\\n\"}\nstringData: {a: z, c: null}", "", "data: {a: eg==, b: eQ==, c: ''}"},
		"only stringData":   {"Secret v1", "", "data:\nstringData: {a: z}", "", "data: {a: eg==}"},
		"a port on TCP and UDP": {
			"Service v1", "", "spec: {ports: [{port: 53}, {port: 53, protocol: UDP}]}", "", "spec: {ports: [{port: 53}, {port: 53, protocol: UDP}]}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			objs := parse(t, doc(c.kind, c.metadata, c.body))
			want := parse(t, doc(c.kind, c.wantMetadata, c.wantBody))[0].Object
			for _, pass := range []string{"first", "second"} {
				before := objs[0].DeepCopy()
				cleaned, err := lint.Clean(objs)
				if err != nil {
					t.Fatal(err)
				}
				if diff := cmp.Diff(want, cleaned[0].Object); diff != "" {
					t.Errorf("%s pass: %s", pass, diff)
				}
				if diff := cmp.Diff(before.Object, objs[0].Object); diff != "" {
					t.Errorf("%s pass changed its input: %s", pass, diff)
				}
				objs = cleaned
			}
		})
	}
}

func TestCleanRefuses(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{doc("Widget example.com/v1", "labels: {b: on, a: null}", ""), `f:3: Widget/a: the value of "a" in labels is null, not text; put it in quotes` +
			"\n" + `f:3: Widget/a: the value of "b" in labels is a boolean`},
		{doc("Job batch/v1", "", "spec:\n template:\n  metadata:\n   annotations: {p: 80}"), `f:7: Job/a: the value of "p" in annotations is a number`},
		{doc("Pod v1", "labels: [a]", ""), "labels is a list"},
		{doc("Secret v1", "", "stringData:\n a: "+marker+"\n b: 1"), `f:6: Secret/a: the value of "b" in stringData is a number`},
		{doc("Secret v1", "", "data:\n a: "+marker), `f:5: Secret/a: the value of "a" in data is not base64`},
		{doc("Secret v1", "", "data: "+marker+"\nstringData: {a: b}"), "f:4: Secret/a: data is text"},
		{doc("Pod v1", "", "spec:\n containers:\n - name: c\n   env:\n   - name: A\n   - name: A"), `f:9: Pod/a: container "c" has env "A" twice (first at f:8)`},
		{doc("Pod v1", "", "spec: {initContainers: [{ports: [{containerPort: 80}, {containerPort: 80, protocol: TCP}]}]}"), "port 80/TCP twice"},
		{doc("Pod v1", "namespace: ../b", ""), "metadata.namespace may not"},
		{doc("Secret v1", "", "stringData: {a: "+strings.Repeat("x", 1<<20+1)+"}"), "Secret/a: its data is 1048577 bytes"},
		{doc("Widget example.com/v1", "", "spec: "+strings.Repeat("x", 2<<20)), "Widget/a: it is 2.00 MiB"},
	} {
		if _, err := lint.Clean(parse(t, c.text)); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), marker) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestDuplicates(t *testing.T) {
	const generated = "---\napiVersion: batch/v1\nkind: Job\nmetadata: {generateName: a}\n"
	objs := parse(t, doc("Widget example.com/v1", "", "---")+doc("Widget example.com/v2", "", "---")+
		doc("Widget example.com/v1", "namespace: b", "---")+doc("Widget example.org/v1", "", "")+generated+generated)
	if err, want := lint.Duplicates(objs), "f:5: Widget/a: already defined at f:1; remove or rename one"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %q", err, want)
	}
}

// The typed client of a namespaced kind is made with a namespace.
func TestScopesAgreeWithTheClientLibrary(t *testing.T) {
	checked := 0
	for group := range reflect.TypeFor[kubernetes.Interface]().Methods() {
		if group.Name == "Discovery" || strings.HasPrefix(group.Name, "Extensions") {
			continue
		}
		for client := range group.Type.Out(0).Methods() {
			get, ok := client.Type.Out(0).MethodByName("Get")
			if !ok || client.Name == "RESTClient" {
				continue
			}
			for kind, goType := range scheme.Scheme.AllKnownTypes() {
				if goType != get.Type.Out(0).Elem() {
					continue
				}
				checked++
				if clusterScoped, known := lint.ClusterScoped(kind.GroupKind()); !known || clusterScoped != (client.Type.NumIn() == 0) {
					t.Errorf("%s: cluster-scoped %t, known %t", kind, clusterScoped, known)
				}
			}
		}
	}
	if _, known := lint.ClusterScoped(schema.GroupKind{Group: "example.com", Kind: "Node"}); known || checked < 50 {
		t.Errorf("a custom kind is known: %t; checked %d kinds", known, checked)
	}
}

func TestUnknownKind(t *testing.T) {
	var served []schema.GroupVersionKind
	for _, kind := range []string{
		"Deployment apps/v1", "Ingress config.example.com/v1", "Ingress networking.k8s.io/v1", "Service v1",
		"HorizontalPodAutoscaler autoscaling/v1", "HorizontalPodAutoscaler autoscaling/v2", "Widget example.com/v1",
	} {
		kind, version, _ := strings.Cut(kind, " ")
		served = append(served, schema.FromAPIVersionAndKind(version, kind))
	}
	for kind, want := range map[string]string{
		"Deploymnet apps/v1":         `did you mean "Deployment"?`,
		"service v1":                 `did you mean "Service"?`,
		"Deployment v1":              `serves it in "apps/v1"`,
		"Ingress extensions/v1beta1": `serves it in "networking.k8s.io/v1"`,
		"HorizontalPodAutoscaler autoscaling/v2beta2": `serves it in "autoscaling/v2"`,
		"PodSecurityPolicy policy/v1beta1":            "Pod Security Admission",
		"Widget exmple.com/v1":                        `serves it in "example.com/v1"`,
		"Service serving.knative.dev/v1":              "install its CustomResourceDefinition",
	} {
		if err := lint.UnknownKind(parse(t, doc(kind, "", ""))[0], served); !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestObjectsWithoutLines(t *testing.T) {
	obj := object.Object{Unstructured: &unstructured.Unstructured{Object: parse(t, doc("Pod v1", "labels: {a: 1}", ""))[0].Object}}
	if _, err := lint.Clean([]object.Object{obj}); err == nil || !strings.HasPrefix(err.Error(), "Pod/a: ") {
		t.Errorf("got %v", err)
	}
}
