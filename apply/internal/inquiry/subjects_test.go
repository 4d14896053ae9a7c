package inquiry

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"berth.dev/berth/internal/lists"
)

func TestSubjects(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	versions := map[string]string{"Pod": "v1", "Job": "batch/v1", "CronJob": "batch/v1", "Deployment": "apps/v1", "ReplicaSet": "apps/v1", "Database": "example.com/v1"}
	// made returns an object that was created, and if failed is set also failed, so many minutes ago.
	made := func(ref, owner string, minutes int, failed bool) *unstructured.Unstructured {
		kind, name, _ := strings.Cut(ref, "/")
		at, owners, status := now.Add(-time.Duration(minutes)*time.Minute).Format(time.RFC3339), "", ""
		if kind, name, owned := strings.Cut(owner, "/"); owned {
			owners = fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}", versions[kind], kind, name, owner)
		}
		if failed {
			status = fmt.Sprintf("phase: Failed, conditions: [{type: Failed, status: 'True', lastTransitionTime: %q}]", at)
		}
		obj := &unstructured.Unstructured{}
		text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, uid: %s, creationTimestamp: %q, ownerReferences: [%s]}, status: {%s}}", versions[kind], kind, name, ref, at, owners, status)
		if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
			t.Fatal(err)
		}
		return obj
	}
	objs := []*unstructured.Unstructured{
		made("Deployment/web", "", 0, false), made("ReplicaSet/web-1", "Deployment/web", 0, false), made("Pod/web-1-a", "ReplicaSet/web-1", 0, false),
		made("ReplicaSet/api-1", "Deployment/api", 0, false), made("Pod/db-1", "Database/db", 0, false), made("Pod/evicted", "Database/db", 5, true),
		made("Job/old", "", 600, true), made("Pod/old", "", 600, true), made("Job/new", "", 5, true),
		made("Job/run-1", "CronJob/run", 10, true), made("Job/run-2", "CronJob/run", 5, true),
	}
	for in, want := range map[scope]string{
		{whole: true, now: now}: "Deployment/web Pod/db-1 Job/new Job/run-2",
		{now: now}:              "Deployment/web Deployment/api Pod/db-1 Job/old Pod/old Job/new Job/run-2",
		{waits: true, now: now}: "Deployment/web Deployment/api Pod/db-1 Job/old Pod/old Job/new",
	} {
		if got := strings.Join(lists.Map(subjects(objs, in), func(s subject) string { return s.ref.String() }), " "); got != want {
			t.Errorf("%+v: got %s, want %s", in, got, want)
		}
	}
}
