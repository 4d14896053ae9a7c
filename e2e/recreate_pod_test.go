package e2e

import (
	"fmt"
	"testing"
)

func TestPodWithOtherContainersIsRecreatedOnlyByForce(t *testing.T) {
	const (
		pod      = "{apiVersion: v1, kind: Pod, metadata: {name: solo}, spec: {terminationGracePeriodSeconds: 0, %s}}"
		one      = "containers: [{name: app, image: app}]"
		two      = "containers: [{name: app, image: app}, {name: sidecar, image: app}]"
		withInit = one + ", initContainers: [{name: prepare, image: app}]"
	)
	for _, tt := range []struct{ name, before, after, field, names string }{
		{"added", one, two, "containers", "app sidecar"},
		{"removed", two, one, "containers", "app"},
		{"init container", one, withInit, "initContainers", "prepare"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			e := setup(t)
			applyShop(e, fmt.Sprintf(pod, tt.before)).Exits(0)
			after := fmt.Sprintf(pod, tt.after)
			applyShop(e, after).Exits(1).Says(`spec\.`+tt.field, "--force")
			expectNoWrite(t, e)

			expectReported(t, applyShop(e, after, "--force", "--dry-run", "-o", "json").Exits(0), "Pod/solo", "recreated")
			expectReported(t, applyShop(e, after, "--force", "-o", "json").Exits(0), "Pod/solo", "recreated")
			expectField(t, e, "pod/solo", ".spec."+tt.field+"[*].name", tt.names)
		})
	}
}
