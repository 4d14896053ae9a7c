package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"berth.dev/berth/e2e/proxy"
	"berth.dev/berth/e2e/rig"
)

// holdLock starts a run that holds the instance until the pod "stuck" is ready.
func holdLock(e *rig.Env, more string) *rig.Process {
	run := e.Start("apply", "shop", "-f", e.Write("held.yaml", stuckPod+more), "--settle", "0s")
	e.AwaitField("pod/stuck", `.status.conditions[?(@.type=="PodScheduled")].status`, "True")
	return run
}

func finishStuckPod(e *rig.Env) { e.SetStatus("pod/stuck", `{phase: Succeeded}`) }

func TestSecondRunIsRefusedOrWaits(t *testing.T) {
	e := setup(t)
	applyText(e, "shop", holdingOf("1", "a").yaml()).Exits(0)
	holder := holdLock(e, "")
	lock := recordOf(t, e, "shop").Lock

	// From here on only the contenders pass the proxy.
	var writes []string
	link := e.Faults(func(r proxy.Request) proxy.Fault {
		if r.IsWrite() {
			writes = append(writes, r.Method+" "+r.URL.Path)
		}
		return nil
	})
	next := e.Write("next.yaml", holdingOf("3", "c").yaml())
	patient := e.Start("apply", "shop", "-f", next, "--lock-timeout", "2m")
	for _, refused := range []*rig.Process{
		e.Start("apply", "shop", "-f", next), e.Start("apply", "shop", "-f", next, "--lock-timeout", "1s"),
		e.Start("rollback", "shop", "1"), e.Start("delete", "shop"),
	} {
		refused.Wait().Exits(6).Says(`held by \Q`+lock.Holder+`\E, for \w+ now`, "--lock-timeout")
	}
	e.Berth("diff", "shop", "-f", next).Exits(0).Says("holds the instance")
	patient.AwaitOutput("holds the instance")
	link.SetHook(nil)
	expectEqual(t, "writes of the contenders", writes, nil)

	finishStuckPod(e)
	holder.Wait().Exits(0)
	patient.Wait().Exits(0)
	expectSettled(t, e, "shop", holdingOf("3", "c"))
	expectEqual(t, "history", shopHistory(e), []string{"1 ready", "2 ready", "3 ready"})
}

func TestRunThatLosesItsLockStops(t *testing.T) {
	e := setup(t)
	applyText(e, "shop", holdingOf("1", "a").yaml()).Exits(0)
	sleeper := holdLock(e, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: late, annotations: {berth.dev/wave: '1'}}}\n")
	sleeper.Signal(syscall.SIGSTOP)
	// The sleeper wakes to a ready pod, with one object to write and one to prune.
	finishStuckPod(e)
	applyText(e, "shop", holdingOf("1", "a").yaml()+stuckPod).Exits(0).Says("lapses")
	sleeper.Signal(syscall.SIGCONT)

	sleeper.Wait().Exits(6).Says("lost its lock")
	expectEqual(t, "live", liveHolding(t, e, "shop"), holdingOf("1", "a"))
	expectEqual(t, "history", shopHistory(e), []string{"1 ready", "2 interrupted", "3 ready"})
}

func TestHolderOutlastsAnEditOfItsRecord(t *testing.T) {
	e := setup(t)
	holder := holdLock(e, "")
	e.Patch("backup", "secret/berth.shop", `{metadata: {labels: {backup: daily}}}`)
	finishStuckPod(e)
	holder.Wait().Exits(0)
	expectEqual(t, "label", e.Field("secret/berth.shop", ".metadata.labels.backup"), "daily")
	expectEqual(t, "history", shopHistory(e), []string{"1 ready"})
}

func TestSecondInterruptLeavesAtOnce(t *testing.T) {
	e := setup(t)
	link := e.Faults(nil)
	holder := holdLock(e, "")
	link.SetHook(func(r proxy.Request) proxy.Fault {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/berth.shop") {
			return proxy.Hang
		}
		return nil
	})
	// Two of one kind could be delivered as one.
	holder.Signal(syscall.SIGINT)
	holder.Signal(syscall.SIGTERM)
	// A run that had waited for the record would have reported.
	if result := holder.Wait().NeverSays("recording the outcome"); result.Stdout != "" || result.Code != 130 && result.Code != 143 {
		t.Errorf("want no report and the code of a signal from %s", result)
	}
}

func TestTwentyAppliesLeaveOneRevision(t *testing.T) {
	e := setup(t)
	version := func(n string) holding { return holdingOf(n, "shared", "only-"+n) }
	var runs []*rig.Process
	for n := range 20 {
		file := e.Write(fmt.Sprint(n, ".yaml"), version(fmt.Sprint(n)).yaml())
		runs = append(runs, e.Start("apply", "shop", "-f", file, "-o", "json", "--lock-timeout", []string{"4m", "0s"}[n%2]))
	}
	byRevision := map[int]string{}
	for n, run := range runs {
		if result := run.Wait(); result.Code != 6 || n%2 == 0 {
			revision := result.Exits(0).Report().Revision
			if byRevision[revision] != "" {
				t.Errorf("two runs made revision %d", revision)
			}
			byRevision[revision] = fmt.Sprint(n)
		}
	}
	t.Logf("%d runs applied and %d were refused", len(byRevision), len(runs)-len(byRevision))
	expectEqual(t, "latest revision", recordOf(t, e, "shop").Latest().Number, len(byRevision))
	expectSettled(t, e, "shop", version(byRevision[len(byRevision)]))
}
