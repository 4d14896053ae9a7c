package health

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"berth.dev/berth/object"
)

// second returns a time in a scenario, which starts at second 0.
func second(n float64) time.Time {
	return time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC).Add(time.Duration(n * float64(time.Second)))
}

// parseObject builds an object from "APIVERSION KIND NAME[<OWNER] FIELDS", with the
// fields in YAML's flow style and @N for second N. Its name is its UID.
func parseObject(tb testing.TB, text string) *unstructured.Unstructured {
	tb.Helper()
	words := strings.SplitN(text+" ", " ", 4)
	body := regexp.MustCompile(`@-?\d+`).ReplaceAllStringFunc(words[3], func(at string) string {
		offset, _ := time.ParseDuration(at[1:] + "s")
		return `"` + second(0).Add(offset).Format(time.RFC3339) + `"`
	})
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("# flow style\n{"+body+"}"), &obj.Object); err != nil {
		tb.Fatalf("%s: %v", text, err)
	}
	name, owner, _ := strings.Cut(words[2], "<")
	obj.SetAPIVersion(words[0])
	obj.SetKind(words[1])
	obj.SetName(name)
	obj.SetNamespace("prod")
	obj.SetUID(types.UID(name))
	obj.SetGeneration(max(obj.GetGeneration(), 1))
	metadata, _ := valueAt[map[string]any](obj, "metadata")
	metadata["creationTimestamp"] = second(0).Format(time.RFC3339)
	if uid, kind, _ := strings.Cut(owner, ":"); uid != "" {
		metadata["ownerReferences"] = []any{map[string]any{"uid": uid, "kind": kind}}
	}
	return obj
}

// fixedCluster is a cluster of given objects that counts the questions put to it.
type fixedCluster struct {
	objects   []*unstructured.Unstructured
	forbidden string
	asked     int
}

func (c *fixedCluster) where(kind string, match func(*unstructured.Unstructured) bool) (found []*unstructured.Unstructured, known bool) {
	c.asked++
	if strings.Contains(c.forbidden, kind) {
		return nil, false
	}
	for _, obj := range c.objects {
		if obj.GetKind() == kind && match(obj) {
			found = append(found, obj)
		}
	}
	return found, true
}

func (c *fixedCluster) Get(ref object.Ref) (*unstructured.Unstructured, bool) {
	found, known := c.where(ref.Kind, func(obj *unstructured.Unstructured) bool { return obj.GetName() == ref.Name })
	return append(found, nil)[0], known
}

func (c *fixedCluster) Names(kind schema.GroupKind, namespace string) (names []string, known bool) {
	found, known := c.List(kind, namespace)
	for _, obj := range found {
		names = append(names, obj.GetName())
	}
	return names, known
}

func (c *fixedCluster) List(kind schema.GroupKind, _ string) ([]*unstructured.Unstructured, bool) {
	return c.where(kind.Kind, func(*unstructured.Unstructured) bool { return true })
}

func (c *fixedCluster) Owned(kind schema.GroupKind, _ string, owner types.UID) ([]*unstructured.Unstructured, bool) {
	return c.where(kind.Kind, func(obj *unstructured.Unstructured) bool {
		owners := obj.GetOwnerReferences()
		return len(owners) > 0 && owners[0].UID == owner
	})
}

func (c *fixedCluster) Events(_ string, about types.UID) ([]*unstructured.Unstructured, bool) {
	return c.Owned(schema.GroupKind{Kind: "Event"}, "", about)
}

// scenario is an object, the first of objects, judged at second now among the rest.
type scenario struct {
	name    string
	objects []string
	now     float64
	// progress is the second of the run's last progress.
	progress float64
	// passed, if set, is the second at which the run before found all ready.
	passed float64
	// unchanged leaves out the write at second 0, and look the whole run.
	unchanged, look bool
	// before is the object as it was before that write.
	before, forbidden string
	// want holds parts of the verdict as [describe] writes it.
	want []string
	// silent wants no question put to the cluster.
	silent bool
}

func (st scenario) verdict(t *testing.T) (Verdict, *fixedCluster) {
	t.Helper()
	cluster := &fixedCluster{forbidden: st.forbidden}
	for _, text := range st.objects {
		cluster.objects = append(cluster.objects, parseObject(t, text))
	}
	s := Situation{Now: second(st.now), Grace: time.Minute, Settle: 3 * time.Second, Cluster: cluster}
	if !st.look {
		s.Progress = second(st.progress)
	}
	if !st.look && !st.unchanged {
		s.Written = second(0)
	}
	if st.before != "" {
		s.Before = parseObject(t, st.before)
	}
	if st.passed != 0 {
		s.Passed = second(st.passed)
	}
	obj := cluster.objects[0]
	return NewJudge(waitingRule{}).Assess(obj, s), cluster
}

// waitingRule holds every custom resource, so that a scenario is about its causes alone.
type waitingRule struct{}

func (waitingRule) Covers(kind schema.GroupKind) bool { return !isKubernetesGroup(kind.Group) }

func (waitingRule) Judge(*unstructured.Unstructured) Verdict {
	return verdictf(Pending, "Waiting", "waiting")
}

func runScenarios(t *testing.T, scenarios []scenario) {
	t.Helper()
	for _, st := range scenarios {
		t.Run(st.name, func(t *testing.T) {
			v, cluster := st.verdict(t)
			for _, want := range st.want {
				if got := describe(v); !strings.Contains(got, want) {
					t.Errorf("no %q in:\n%s", want, got)
				}
			}
			if st.silent && cluster.asked > 0 {
				t.Errorf("asked the cluster %d questions", cluster.asked)
			}
		})
	}
}

func describe(v Verdict) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s %s: %s\n", v.State, v.Reason, v.Message)
	for _, c := range v.Causes {
		fmt.Fprintf(&text, "%s/%s+%d %s\n", c.Kind, c.Name, c.More, c.Message)
	}
	fmt.Fprintf(&text, "causes: %d\nwarnings: %d\nnext: %s\n", len(v.Causes), len(v.Warnings), strings.Join(v.Next, " "))
	if !v.Recheck.IsZero() {
		fmt.Fprintf(&text, "recheck: %s\n", v.Recheck.Sub(second(0)))
	}
	return text.String()
}
