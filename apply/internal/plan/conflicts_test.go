package plan

import (
	"errors"
	"testing"

	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/internal/apierr"
)

func TestOnlyControllersContestAField(t *testing.T) {
	for c, want := range map[apierr.Conflict]string{
		{Field: ".data.a", Manager: "kubectl-edit"}:                   "",
		{Field: ".data.a", Manager: ownership.HandoverManager}:        "",
		{Field: ".spec.replicas", Manager: "kube-controller-manager"}: "",
		{Field: ".spec.replicas", Manager: "keda"}:                    "",
		{Field: ".spec.replicas", Manager: "operator"}:                `.spec.replicas is managed by "operator"`,
		{Field: ".rules", Manager: "kube-controller-manager"}:         `.rules is managed by "kube-controller-manager"`,
		{Field: ".data.a", Manager: "helm-controller"}:                `.data.a is managed by "helm-controller"`,
	} {
		got := ""
		if err := new(Plan).checkConflicts(Step{}, []apierr.Conflict{c}); err != nil {
			conflict, ok := errors.AsType[*ConflictError](err)
			if !ok || conflict.Contested == "" {
				t.Fatalf("%v: %v names no field", c, err)
			}
			got = conflict.Contested
		}
		if got != want {
			t.Errorf("%v: got %q, want %q", c, got, want)
		}
	}
}
