package compare_test

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"berth.dev/berth/apply/internal/compare"
	"berth.dev/berth/health"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}

func deployment(spec, pod string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {%s template: {spec: {%s}}}}", spec, pod)
}

func pod(fields string) string       { return deployment("", fields) }
func container(fields string) string { return pod("containers: [{name: app, " + fields + "}]") }
func image(name string) string       { return container(fmt.Sprintf("image: %q", name)) }
func core(kind, fields string) string {
	return "{apiVersion: v1, kind: " + kind + ", " + fields + "}"
}
func custom(spec string) string {
	return "{apiVersion: example.com/v1, kind: Widget, spec: {" + spec + "}}"
}

type autoscalers struct {
	health.Cluster

	objs []*unstructured.Unstructured
}

func (a autoscalers) List(schema.GroupKind, string) ([]*unstructured.Unstructured, bool) {
	return a.objs, true
}

func TestVerdict(t *testing.T) {
	const same = "^ready"
	digest := "@sha256:" + strings.Repeat("a", 64)
	for name, tt := range map[string]struct{ file, live, want string }{
		"default":             {image("app:1"), container("image: app:1, imagePullPolicy: IfNotPresent"), same},
		"quantity":            {container("resources: {limits: {cpu: 0.1, memory: 1024Mi}}"), container("resources: {limits: {cpu: 100m, memory: 1Gi}}"), same},
		"other quantity":      {container("resources: {limits: {cpu: 0.2}}"), container("resources: {limits: {cpu: 100m}}"), "cpu is 100m, and 200m in the files"},
		"dropped empties":     {container("args: [], env: [{name: A, value: ''}], tty: false, ports: null"), container("env: [{name: A}]"), same},
		"defaulted empties":   {core("Service", "spec: {clusterIP: '', ports: [{port: 80, nodePort: 0, targetPort: 0}]}"), core("Service", "spec: {clusterIP: 10.0.0.1, ports: [{port: 80, nodePort: 30000, targetPort: 80}]}"), same},
		"emptied value":       {container("env: [{name: A, value: ''}]"), container("env: [{name: A, value: old}]"), `env\[A\].value is old, and empty`},
		"false that is kept":  {pod("automountServiceAccountToken: false"), pod(""), "automountServiceAccountToken is missing"},
		"unknown field":       {container("colour: red"), container(""), same},
		"sidecar":             {image("app:1"), pod("containers: [{name: proxy, image: proxy:1}, {name: app, image: app:1}], volumes: [{name: certs}]"), same},
		"missing container":   {image("app:1"), pod("containers: [{name: proxy, image: app:1}]"), `containers\[app\] is missing`},
		"injected toleration": {pod("tolerations: [{key: a}]"), pod("tolerations: [{key: b}, {key: a}]"), same},
		"volume mounted twice": {
			container("volumeMounts: [{name: v, mountPath: /a}, {name: v, mountPath: /b}]"), container("volumeMounts: [{name: v, mountPath: /b}, {name: v, mountPath: /a}]"), same,
		},
		"repeated variable":    {container("env: [{name: A, value: a}, {name: A, value: b}]"), container("env: [{name: A, value: b}]"), same},
		"removed argument":     {container("args: [a]"), container("args: [a, b]"), "args has 2 items, and 1 in the files"},
		"swapped arguments":    {container("args: [a, b]"), container("args: [b, a]"), `args\[0\] is b, and a in the files \(and 1 more field\)`},
		"tag":                  {image("app:2"), image("app:1"), `^pending spec.template.spec.containers\[app\].image is app:1, and app:2 in the files$`},
		"mirror":               {image("nginx:1"), image("mirror.example:5000/hub/library/nginx:1"), same},
		"mirror, other tag":    {image("nginx:2"), image("mirror.example/nginx:1"), "image is"},
		"mirror, other image":  {image("nginx:1"), image("mirror.example/redis:1"), "image is"},
		"other repository":     {image("a.example/new/app:1"), image("a.example/old/app:1"), "image is"},
		"pinned":               {image("app:1"), image("app:1" + digest), same},
		"mirror, same digest":  {image("app:1" + digest), image("mirror.example/app" + digest), same},
		"digest not yet there": {image("app:1" + digest), image("app:1"), "image is"},
		"replicas":             {deployment("replicas: 2,", ""), deployment("replicas: 5,", ""), "spec.replicas is 5, and 2 in the files"},
		"variable":             {image("app:${TAG}"), image("app:1"), `^unverified .*image has a \$\{variable\}`},
		"variable for a number": {
			deployment("replicas: '${N:=1}',", "containers: [{name: app, resources: {limits: {cpu: 0.1}}}]"),
			deployment("replicas: 3,", "containers: [{name: app, resources: {limits: {cpu: 100m}}}]"), "^unverified spec.replicas",
		},
		"variable registry, old tag":   {image("${REGISTRY}/app:2"), image("a.example/app:1"), "^pending .*image"},
		"variable registry, pinned":    {image("${REGISTRY}/app:2"), image("a.example/app:2" + digest), "^unverified"},
		"text around a variable":       {container("args: ['--url=${HOST}/v2']"), container("args: ['--url=shop/v1']"), "^pending .*args"},
		"respelled variable":           {container("resources: {limits: {memory: '${N}Mi'}}"), container("resources: {limits: {memory: 1Gi}}"), "^unverified"},
		"other volume source":          {pod("volumes: [{name: v, emptyDir: {}}]"), pod("volumes: [{name: v, hostPath: {path: /v}}]"), "emptyDir is missing"},
		"variable beside a difference": {container("image: app:2, args: ['${A}']"), container("image: app:1, args: [a]"), "^pending .*image"},
		"script":                       {container("args: ['echo ${HOME}']"), container("args: ['echo ${HOME}']"), same},
		"changed script":               {container("args: ['ls ${HOME}']"), container("args: ['echo ${HOME}']"), "^pending"},
		"stringData":                   {core("Secret", "stringData: {a: abc}"), core("Secret", "data: {a: YWJj}, type: Opaque"), same},
		"changed Secret":               {core("Secret", "stringData: {a: abd}"), core("Secret", "data: {a: YWJj}"), "^pending data.a is not as in the files$"},
		"text like a quantity":         {core("ConfigMap", "data: {cpu: '0.1'}"), core("ConfigMap", "data: {cpu: 100m}"), "data.cpu is"},
		"label":                        {core("ConfigMap", "metadata: {labels: {a.b/c: new}}"), core("ConfigMap", "metadata: {labels: {a.b/c: old}}"), `labels\["a.b/c"\] is old`},
		"custom spellings":             {custom("interval: 5m, ratio: 1.0, paused: false, resources: {cpu: 0.5}"), custom("interval: 5m0s, ratio: 1, resources: {cpu: 500m}"), same},
		"custom version":               {custom("version: '1.10'"), custom("version: '1.1'"), "version is"},
		"custom switch":                {custom("enabled: false"), custom("enabled: true"), "enabled is true"},
		"injected CA":                  {custom("caBundle: Cg=="), custom("caBundle: YWJj"), same},
	} {
		t.Run(name, func(t *testing.T) {
			v := compare.New(parse(t, tt.file)).Verdict(parse(t, tt.live), autoscalers{})
			if got := string(v.State) + " " + v.Message; !regexp.MustCompile(tt.want).MatchString(got) {
				t.Errorf("got %q, want a match for %#q", got, tt.want)
			}
			if v := compare.New(parse(t, tt.live)).Verdict(parse(t, tt.live), autoscalers{}); v.State != health.Ready {
				t.Errorf("the live object differs from itself: %s", v.Message)
			}
		})
	}
}

func TestADifferenceQuotesNoCredential(t *testing.T) {
	for _, text := range []string{
		container("env: [{name: DB_PASSWORD, value: horse-N}]"),
		container("env: [{name: URL, value: 'postgres://app:horse-N@db/shop'}]"),
		container("args: [--token=horse-N]"),
		core("ConfigMap", "data: {apiKey: horse-N}"),
		custom("values: {credentials: {admin: horse-N}}"),
	} {
		file, live := parse(t, strings.ReplaceAll(text, "horse-N", "horse-2")), parse(t, strings.ReplaceAll(text, "horse-N", "horse-1"))
		if v := compare.New(file).Verdict(live, autoscalers{}); v.State != health.Pending || strings.Contains(v.Message, "horse") {
			t.Errorf("%s is %s: %s", text, v.State, v.Message)
		}
	}
}

func TestAScriptThatGainsAVariableDiffers(t *testing.T) {
	for _, tt := range []struct {
		file, live string
		want       health.State
	}{
		{"echo ${A} ${B}", "echo ${A}", health.Pending},
		{"echo $${A} ${B}", "echo ${A} b", health.Unverified},
	} {
		v := compare.New(parse(t, container("args: ['"+tt.file+"']"))).Verdict(parse(t, container("args: ['"+tt.live+"']")), autoscalers{})
		if v.State != tt.want {
			t.Errorf("%+v: got %s: %s", tt, v.State, v.Message)
		}
	}
}

func TestAVariableInASecret(t *testing.T) {
	secret := func(text string) *unstructured.Unstructured {
		return parse(t, core("Secret", "data: {a: '"+base64.StdEncoding.EncodeToString([]byte(text))+"'}"))
	}
	for _, tt := range []struct {
		file, live string
		want       health.State
	}{
		{"${TOKEN}", "horse", health.Unverified},
		{"horse ${HOME}", "horse ${HOME}", health.Ready},
		{"horse ${HOME}", "pony ${HOME}", health.Pending},
		{"\xff${A}", "horse", health.Pending},
	} {
		if v := compare.New(secret(tt.file)).Verdict(secret(tt.live), autoscalers{}); v.State != tt.want || strings.Contains(v.Message, "horse") {
			t.Errorf("%+v: got %s: %s", tt, v.State, v.Message)
		}
	}
}

func TestAnAutoscalersCountIsNoDifference(t *testing.T) {
	for _, tt := range []struct {
		scales, replicas string
		want             health.State
	}{{"web", "5", health.Ready}, {"other", "5", health.Pending}, {"web", "0", health.Pending}} {
		hpa := parse(t, "{spec: {scaleTargetRef: {kind: Deployment, name: "+tt.scales+"}}}")
		v := compare.New(parse(t, deployment("replicas: 2,", ""))).Verdict(parse(t, deployment("replicas: "+tt.replicas+",", "")), autoscalers{objs: []*unstructured.Unstructured{hpa}})
		if v.State != tt.want {
			t.Errorf("%+v: got %+v", tt, v)
		}
	}
}
