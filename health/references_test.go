package health

import (
	"strings"
	"testing"
	"time"

	"berth.dev/berth/object"
)

func TestMissingReferencesThatNoStatusShows(t *testing.T) {
	const (
		binding  = "rbac.authorization.k8s.io/v1 RoleBinding b roleRef: {kind: Role, name: reader}"
		cronJob  = "batch/v1 CronJob c spec: {jobTemplate: {spec: {template: {spec: {volumes: [{secret: {secretName: db}}]}}}}"
		run      = "tekton.dev/v1 PipelineRun r spec: {pipelineRef: {name: build}}"
		pipeline = "tekton.dev/v1 Pipeline build spec: {tasks: [{taskRef: {name: compile}}, {pipelineRef: {name: build}}]}"
	)
	tests := []struct {
		name, supplied, forbidden, want string
		objects                         []string
		now                             float64
	}{
		{name: "there", objects: []string{binding, "rbac.authorization.k8s.io/v1 Role reader"}, want: "ready"},
		{name: "missing", objects: []string{binding}, now: 59, want: "pending RoleNotFound"},
		{name: "missing for good", objects: []string{binding}, now: 60, want: "failed RoleNotFound"},
		{name: "in a later wave", objects: []string{binding}, supplied: "reader", want: "ready"},
		{name: "unreadable", objects: []string{binding}, forbidden: "Role", want: "ready"},
		{name: "CronJob", objects: []string{cronJob + "}"}, want: "pending SecretNotFound"},
		{name: "suspended CronJob", objects: []string{cronJob + ", suspend: true}"}, now: 99, want: "warnings: 1"},
		{name: "autoscaler", objects: []string{"autoscaling/v2 HorizontalPodAutoscaler h spec: {scaleTargetRef: {kind: Deployment, name: web}}"}, now: 99, want: "warnings: 1"},
		{name: "run", objects: []string{run, pipeline, "tekton.dev/v1 Task compile"}, want: "ready"},
		{name: "run without its Pipeline", objects: []string{run}, now: 60, want: "failed PipelineNotFound"},
		{name: "run without its Pipeline's Task", objects: []string{run, pipeline}, want: "pending TaskNotFound"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			cluster := &fixedCluster{forbidden: tt.forbidden}
			for _, text := range tt.objects {
				cluster.objects = append(cluster.objects, parseObject(t, text))
			}
			obj := cluster.objects[0]
			s := Situation{
				Now: second(tt.now), Progress: second(0), Grace: time.Minute, Cluster: cluster,
				Supplied: func(ref object.Ref) bool { return ref.Name == tt.supplied },
			}
			var v Verdict
			if kind := obj.GroupVersionKind().GroupKind(); HasOneChance(kind) {
				v = AssessUnwritten(obj, s)
			} else if HidesMissingReferences(kind) {
				v = AssessReferences(obj, NewJudge().Judge(obj), s)
			}
			if got := describe(v); !strings.Contains(got, tt.want) {
				t.Errorf("no %q in:\n%s", tt.want, got)
			}
		})
	}
}
