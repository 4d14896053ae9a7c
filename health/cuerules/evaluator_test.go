package cuerules

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/health"
	"berth.dev/berth/object"
)

func TestARunawayCheckFailsItsWholeSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rules, err := compileSet(object.HealthRules{File: "rules.cue", CUE: `healthChecks: sound: {group: "example.com", current: true}`})
		if err != nil {
			t.Fatal(err)
		}
		sound, obj := rules[0], &unstructured.Unstructured{Object: map[string]any{}}
		if got := sound.Judge(obj); got.State != health.Ready {
			t.Fatalf("before: got %+v", got)
		}
		endless := func() health.Verdict {
			<-t.Context().Done()
			return health.Verdict{}
		}
		if _, err := sound.evaluator.run("endless", endless); !errors.Is(err, errRunaway) {
			t.Fatalf("err = %v", err)
		}
		const want = `rules.cue: health check "endless": CUE evaluation stopped after 5s`
		if got := sound.Judge(obj); got.State != health.Failed || !strings.HasPrefix(got.Message, want) {
			t.Errorf("after: got %+v, want failed with %q", got, want)
		}
	})
}
