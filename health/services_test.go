package health

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

// fixedInstance is an input whose workloads are all in one state.
type fixedInstance struct {
	index *Index
	state State
}

func (i fixedInstance) Index() *Index                                          { return i.index }
func (i fixedInstance) Applied(object.Ref) (*unstructured.Unstructured, State) { return nil, i.state }

func parseObjects(t *testing.T, texts ...string) (objs []*unstructured.Unstructured) {
	t.Helper()
	for _, text := range texts {
		objs = append(objs, parseObject(t, text))
	}
	return objs
}

func serviceWith(selector, targetPort string) string {
	return "v1 Service web spec: {selector: {" + selector + "}, ports: [{port: 80, targetPort: " + targetPort + "}]}"
}

func deploymentWith(name, spec, labels, podSpec string) string {
	return "apps/v1 Deployment " + name + " spec: {" + spec + "template: {metadata: {labels: {" + labels + "}}, spec: {" + podSpec + "}}}"
}

func podOf(deployment, labels, podSpec string) string {
	return "v1 Pod p metadata: {labels: {pod-template-hash: h, " + labels + "}, ownerReferences: [{kind: ReplicaSet, name: " + deployment + "-h, controller: true}]}, spec: {" + podSpec + "}"
}

const noPorts, httpPort = "containers: [{name: app}]", "containers: [{ports: [{name: http}]}]"

func TestServiceBackends(t *testing.T) {
	web, webPod, service := deploymentWith("web", "", "app: web", noPorts), podOf("web", "app: web", noPorts), serviceWith("app: web", "80")
	named, typo := serviceWith("app: web", "http"), serviceWith("app: wbe", "80")
	for name, tt := range map[string]struct {
		// The Service comes first in input.
		before, input, pods []string
		workloads           State
		want                string
		asksNothing         bool
	}{
		"a template matches": {input: []string{service, web}, want: "ready", asksNothing: true},
		"a custom workload":  {input: []string{service, strings.Replace(web, "apps/v1 Deployment", "argoproj.io/v1 Rollout", 1)}, want: "ready", asksNothing: true},
		"a misspelt key":     {input: []string{serviceWith("ap: web", "80"), web}, want: "unverified NoMatchingPods: no pod matches its selector ap=web; the nearest is Deployment/web with app=web"},
		"a finished pod":     {input: []string{service}, pods: []string{webPod + ", status: {phase: Succeeded}"}, want: "unverified"},

		"disconnected":          {before: []string{service, web}, input: []string{typo, web}, pods: []string{webPod}, workloads: Ready, want: "failed ServiceDisconnected"},
		"still rolling out":     {before: []string{service, web}, input: []string{typo, web}, pods: []string{webPod}, workloads: Pending, want: "pending ServiceDisconnected"},
		"in a later wave":       {before: []string{service, web}, input: []string{typo, web}, pods: []string{webPod}, want: "paused WorkloadNotApplied"},
		"from another instance": {before: []string{service}, input: []string{typo}, pods: []string{webPod}, want: "failed ServiceDisconnected"},
		"scaled to zero":        {before: []string{service, web}, input: []string{typo, web}, workloads: Ready, want: "unverified"},
		"about to be pruned":    {before: []string{service, web}, input: []string{service}, pods: []string{webPod}, want: "unverified NoMatchingPods"},
		"blue to green":         {before: []string{service, web}, input: []string{typo, web, deploymentWith("green", "", "app: wbe", noPorts)}, want: "ready", asksNothing: true},
		"paused on old labels": {
			before: []string{service, web}, input: []string{typo, deploymentWith("web", "paused: true, ", "app: wbe", noPorts)},
			pods: []string{webPod}, workloads: Paused, want: "failed ServiceDisconnected",
		},

		"an injected port":    {input: []string{named, web}, pods: []string{podOf("web", "app: web", httpPort)}, workloads: Ready, want: "ready"},
		"only an old pod's":   {input: []string{named, web}, pods: []string{podOf("web", "app: web", httpPort)}, workloads: Pending, want: "pending TargetPortNotFound"},
		"a sidecar's port":    {input: []string{named, deploymentWith("web", "", "app: web", noPorts+", initContainers: [{restartPolicy: Always, ports: [{name: http}]}]")}, want: "ready"},
		"an init container's": {input: []string{named, deploymentWith("web", "", "app: web", noPorts+", initContainers: [{ports: [{name: http}]}]")}, workloads: Ready, want: "failed"},
		"another protocol":    {input: []string{named, deploymentWith("web", "", "app: web", "containers: [{ports: [{name: http, protocol: UDP}]}]")}, workloads: Ready, want: "failed"},
		"no pod is asked for": {input: []string{named, deploymentWith("web", "replicas: 0, ", "app: web", noPorts)}, workloads: Ready, want: "unverified TargetPortNotFound"},
	} {
		input, cluster := parseObjects(t, tt.input...), &fixedCluster{objects: parseObjects(t, tt.pods...)}
		index := NewIndex(input)
		lost := LostBackends(object.RefOf(input[0]), NewIndex(parseObjects(t, tt.before...)), index)
		// Nothing was written, as on a retry that has only the stored backends.
		s := Situation{Now: second(60), Progress: second(0), Grace: time.Minute, Cluster: cluster, Instance: fixedInstance{index, tt.workloads}, LostBackends: lost}
		if got := describe(NewJudge().Assess(input[0], s)); !strings.HasPrefix(got, tt.want) || tt.asksNothing && cluster.asked > 0 {
			t.Errorf("%s: want %q, after %d questions got:\n%s", name, tt.want, cluster.asked, got)
		}
	}
}

func TestTrafficWarnings(t *testing.T) {
	web := deploymentWith("web", "", "app: web", noPorts)
	const ingress = "networking.k8s.io/v1 Ingress i spec: {defaultBackend: {service: {name: web, port: {number: 81}}}}"
	for _, tt := range []struct{ before, input, want []string }{
		{nil, []string{serviceWith("app: other", "80"), web}, nil},
		{nil, []string{serviceWith("app: web", "http"), web}, []string{`no selected pod has a TCP port named "http" (there are none)`}},
		{nil, []string{ingress, serviceWith("app: web", "80")}, []string{"Service/web has no port 81 (there are: 80)"}},
		{nil, []string{ingress, serviceWith("", "80")}, nil},
		{
			[]string{serviceWith("app: web", "80"), web}, []string{serviceWith("app: wbe", "80"), web},
			[]string{"after this change its selector app=wbe matches no workload of the instance; the nearest is Deployment/web with app=web"},
		},
	} {
		input := parseObjects(t, tt.input...)
		lost := LostBackends(object.RefOf(input[0]), NewIndex(parseObjects(t, tt.before...)), NewIndex(input))
		if got := TrafficWarnings(input[0], NewIndex(input), lost); !reflect.DeepEqual(got, tt.want) {
			t.Errorf("%s: got %q, want %q", tt.input[0], got, tt.want)
		}
	}
}
