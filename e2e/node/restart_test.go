//go:build node

package node

import (
	"fmt"
	"testing"
)

// passwordApp crashes unless it starts with a password that contains "horse".
func passwordApp(key, password string) string {
	return app{
		script:    `case $URL in *horse*) touch /up; exec sleep 3600;; esac; echo access denied; exit 1`,
		container: probe + fmt.Sprintf(fromSecret, "database", "url"),
		beside:    fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: database}, stringData: {%s: %s}}", key, password),
	}.yaml()
}

func TestPasswordThatCrashesTheAppFailsTheRun(t *testing.T) {
	e := setup(t)
	e.Berth("apply", "app", "-f", e.Write("app.yaml", passwordApp("url", "correct-horse"))).Exits(0)
	e.Berth("apply", "app", "-f", e.Write("app.yaml", passwordApp("url", "wrong-donkey")), "--grace=2s", "--rollback-on-failure").
		Exits(3).Says("restarts pods: Secret/database changed", "│ access denied").NeverSays("donkey")
	e.Berth("status", "app", "--wait").Exits(0)
}

func TestRenamedKeyIsRefusedAndPodsStillStart(t *testing.T) {
	e := setup(t)
	e.Berth("apply", "app", "-f", e.Write("app.yaml", passwordApp("url", "correct-horse"))).Exits(0)
	e.Berth("apply", "app", "-f", e.Write("app.yaml", passwordApp("URL", "correct-horse"))).Exits(1).Says(`the key "url" would be removed`)
	e.Patch("kubectl-rollout", "deployment/web", "{spec: {template: {metadata: {annotations: {restarted: now}}}}}")
	e.Berth("status", "app", "--wait").Exits(0)
}
