package e2e

import (
	"fmt"
	"strings"
	"testing"

	"berth.dev/berth/e2e/harness"
	"berth.dev/berth/e2e/rig"
)

// limitSecrets sets a quota that has room for so many more Secrets.
func limitSecrets(t *testing.T, e *rig.Env, resource string, room int) {
	t.Helper()
	used := len(secretNames(t, e, ""))
	e.Apply("admin", fmt.Sprintf("{apiVersion: v1, kind: ResourceQuota, metadata: {name: secrets}, spec: {hard: {%s: %d}}}", resource, used+room))
	e.AwaitField("resourcequota/secrets", ".status.used."+resource, fmt.Sprint(used))
}

func TestFullQuotaOnSecretsNeverSpoilsADeploy(t *testing.T) {
	t.Parallel()
	version := func(n int) holding { return holdingOf(fmt.Sprint(n), "shared", fmt.Sprint("only-", n)) }
	const newSecret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: token}}\n"
	for name, tt := range map[string]struct {
		revisions, room int
		resource, more  string
		flags           []string
	}{
		"one revision":                {revisions: 1, resource: "secrets"},
		"old revisions":               {revisions: 4, resource: "secrets"},
		"object count":                {revisions: 4, resource: "count/secrets"},
		"rollback on failure":         {revisions: 4, resource: "secrets", flags: []string{"--rollback-on-failure"}},
		"one revision and a rollback": {revisions: 1, resource: "secrets", flags: []string{"--rollback-on-failure"}},
		"the input takes the room":    {revisions: 4, room: 1, resource: "secrets", more: newSecret},
		"first install":               {resource: "secrets"},
		"room for the inventory only": {room: 1, resource: "secrets"},
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			var before holding
			for n := range tt.revisions {
				before = version(n + 1)
				applyShop(e, before.yaml()).Exits(0)
			}
			limitSecrets(t, e, tt.resource, tt.room)

			// Either answer is right: to make room and deploy, or to refuse and change nothing.
			run := applyShop(e, version(9).yaml()+tt.more, tt.flags...)
			if run.Code != 0 {
				run.Exits(1).Says("quota")
				ofTheInput := func(r harness.Request) bool {
					return r.Resource != "secrets" || r.Name != "" && !strings.HasPrefix(r.Name, "berth.")
				}
				if writes := e.Requests().Writes().Where(ofTheInput); len(writes) > 0 {
					t.Fatalf("the run wrote:\n%sbefore it was refused: %s", writes, run)
				}
				if before != nil {
					expectSettled(t, e, "shop", before)
					e.Berth("status", "shop").Exits(0)
				}
				return
			}
			expectEqual(t, "live", liveHolding(t, e, "shop"), version(9))
			history := shopHistory(e)
			expectEqual(t, "the last revision", history[len(history)-1], fmt.Sprint(tt.revisions+1, " ready"))

			// Every revision that the history lists can be gone back to.
			e.Delete("resourcequota/secrets")
			for _, revision := range history {
				number, _, _ := strings.Cut(revision, " ")
				e.Berth("rollback", "shop", number, "--dry-run").Exits(0)
			}
		})
	}
}

func TestQuotaWithRoomCostsNoRevision(t *testing.T) {
	e := setup(t)
	applyShop(e, settingsAt(1)).Exits(0)
	applyShop(e, settingsAt(2)).Exits(0)
	limitSecrets(t, e, "secrets", 1)
	applyShop(e, settingsAt(3)).Exits(0)
	expectEqual(t, "history", shopHistory(e), []string{"1 ready", "2 ready", "3 ready"})

	// The quota is full now, which is nothing to a run that stores nothing.
	applyShop(e, settingsAt(3)).Exits(0)
	expectNoWrite(t, e)
	e.Berth("delete", "shop").Exits(0)
}
