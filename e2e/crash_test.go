package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"berth.dev/berth/e2e/proxy"
	"berth.dev/berth/e2e/rig"
)

func TestUnfinishedRunOrphansNothing(t *testing.T) {
	t.Parallel()
	second := holdingOf("2", "b").yaml() + stuckPod
	signalled := func(signal syscall.Signal, code int) func(*rig.Env) {
		return func(e *rig.Env) {
			run := e.Start("apply", "shop", "-f", e.Write("second.yaml", second))
			e.Await("configmap/b")
			e.Await("pod/stuck")
			run.Signal(signal)
			run.Wait().Exits(code)
		}
	}
	tests := map[string]struct {
		end     func(*rig.Env)
		outcome string
	}{
		"refusal": {outcome: "error", end: func(e *rig.Env) {
			e.Faults(func(r proxy.Request) proxy.Fault {
				if r.IsWrite() && r.Method == http.MethodPatch && r.URL.Path == "/api/v1/namespaces/"+e.Namespace+"/pods/stuck" {
					return proxy.Status(422, 0)
				}
				return nil
			})
			applyText(e, "shop", second).Exits(1)
		}},
		"timeout":   {outcome: "pending", end: func(e *rig.Env) { applyText(e, "shop", second, "--timeout", "6s").Exits(4) }},
		"interrupt": {outcome: "interrupted", end: signalled(syscall.SIGINT, 130)},
		"terminate": {outcome: "interrupted", end: signalled(syscall.SIGTERM, 143)},
		"kill":      {outcome: "applying", end: signalled(syscall.SIGKILL, -9)},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			applyText(e, "shop", holdingOf("1", "a").yaml()).Exits(0)
			tt.end(e)
			e.Get("configmap/a")
			expectEqual(t, "recorded", recordedNames(t, e, "shop"), []string{"a", "b", "stuck"})
			expectEqual(t, "history", shopHistory(e), []string{"1 ready", "2 " + tt.outcome})
			expectEqual(t, "locked", recordOf(t, e, "shop").Lock != nil, name == "kill")

			applyText(e, "shop", holdingOf("3", "c").yaml()).Exits(0)
			expectSettled(t, e, "shop", holdingOf("3", "c"))
			expectEqual(t, "the pod exists", e.Exists("pod/stuck"), false)
		})
	}
}

func TestFailedFirstInstallIsListedAndDeleted(t *testing.T) {
	e := setup(t)
	applyText(e, "shop", holdingOf("1", "a").yaml()+doomedPod, "--rollback-on-failure").Exits(3).Says("no earlier revision has passed")
	e.Berth("list").Exits(0).Says(`shop .*failed`)
	e.Berth("delete", "shop").Exits(0)
	expectSettled(t, e, "shop", nil)
	expectEqual(t, "the pod exists", e.Exists("pod/doomed"), false)
}

// casualty is an instance whose run is cut off.
type casualty struct {
	e     *rig.Env
	name  string
	flags []string
}

// version keeps one object, changes one, and replaces one.
func (c casualty) version(n int) holding {
	return holding{c.name + "-same": "same", c.name + "-changed": fmt.Sprint(n), fmt.Sprint(c.name, "-only-", n): "only"}
}

// step is a command, and what is live once it has succeeded.
type step struct {
	args  []string
	after holding
}

func (c casualty) apply(n int) step {
	file := c.e.Write(fmt.Sprint(c.name, "-", n, ".yaml"), c.version(n).yaml())
	return step{append([]string{"apply", c.name, "-f", file}, c.flags...), c.version(n)}
}

func (c casualty) rollback() step { return step{[]string{"rollback", c.name}, c.version(1)} }
func (c casualty) remove() step   { return step{[]string{"delete", c.name}, nil} }

// operation is a command to cut off, after so many versions have been applied.
type operation struct {
	versions int
	command  func(casualty) step
	split    bool
}

func TestRunCutOffAtEveryRequest(t *testing.T) {
	t.Parallel()
	operations := map[string]operation{
		"install":  {versions: 0, command: func(c casualty) step { return c.apply(1) }},
		"upgrade":  {versions: 1, command: func(c casualty) step { return c.apply(2) }},
		"rollback": {versions: 2, command: casualty.rollback},
		"delete":   {versions: 1, command: casualty.remove},
	}
	if *scaleFlag {
		for _, name := range []string{"install", "upgrade", "rollback", "delete"} {
			op := operations[name]
			op.split = true
			operations[name+" of a split record"] = op
		}
	}
	for name, op := range operations {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			link := e.Faults(nil)
			casualties := append(op.cutEverywhere(t, e, link, "before", false), op.cutEverywhere(t, e, link, "after", true)...)
			op.mend(t, e, casualties)
		})
	}
}

// cutEverywhere kills a run at its first request, another at its second, and so
// on until one gets through. It returns the instances that were written to.
func (op operation) cutEverywhere(t *testing.T, e *rig.Env, link *proxy.Faulty, prefix string, served bool) (casualties []casualty) {
	t.Helper()
	fault := proxy.Reset
	if served {
		fault = proxy.LoseReply
	}
	var c casualty
	for n := 1; ; n++ {
		if c.name == "" {
			c = op.prepare(e, fmt.Sprint(prefix, n))
		}
		var wrote atomic.Bool
		cutAt, cut := proxy.CutAt(n, fault)
		link.SetHook(func(r proxy.Request) proxy.Fault {
			if r.IsWrite() && (r.N < n || r.N == n && served) {
				wrote.Store(true)
			}
			return cutAt(r)
		})
		run := e.Start(op.command(c).args...)
		select {
		case <-cut:
			run.Kill()
		case <-run.Done():
			link.SetHook(nil)
			run.Wait().Exits(0)
			expectSettled(t, e, c.name, op.command(c).after)
			if len(casualties) < 4 {
				t.Fatalf("only %d runs were cut off after a write", len(casualties))
			}
			t.Logf("cut off %s each of %d requests, %d times after a write", prefix, n-1, len(casualties))
			return casualties
		}
		link.DropConnections()
		link.SetHook(nil)
		// An instance that no write has reached can serve again.
		if wrote.Load() {
			op.expectNothingLost(t, c)
			casualties, c = append(casualties, c), casualty{}
		}
	}
}

func (op operation) prepare(e *rig.Env, name string) casualty {
	c := casualty{e: e, name: name}
	if op.split {
		c.flags = bulkyRules(e, 200<<10)
	}
	for n := range op.versions {
		e.Berth(c.apply(n + 1).args...).Exits(0)
	}
	return c
}

func (op operation) expectNothingLost(t *testing.T, c casualty) {
	t.Helper()
	live, recorded := liveHolding(t, c.e, c.name), recordedNames(t, c.e, c.name)
	for name := range live {
		if !slices.Contains(recorded, name) {
			t.Errorf("%s is live and not recorded", name)
		}
	}
	if after := op.command(c).after; after != nil && op.versions > 0 {
		before := c.version(op.versions)
		missing := func(name string) bool { return live[name] == "" }
		if slices.ContainsFunc(before.names(), missing) && slices.ContainsFunc(after.names(), missing) {
			t.Errorf("%s has lost its old objects before it has its new ones: %v", c.name, live)
		}
	}
}

// mend gives each instance one more run, all at once, so that their locks lapse together.
func (op operation) mend(t *testing.T, e *rig.Env, casualties []casualty) {
	t.Helper()
	random := rand.New(rand.NewPCG(*seedFlag, uint64(op.versions)))
	steps, runs := make([]step, len(casualties)), make([]*rig.Process, len(casualties))
	for i, c := range casualties {
		steps[i] = []step{op.command(c), op.command(c), c.apply(3), c.remove()}[random.IntN(4)]
		// A command that did all its work is not repeated: it would do something else.
		if record := recordOf(t, e, c.name); !record.Exists() || record.Lock == nil && steps[i].args[0] == "rollback" {
			steps[i] = c.apply(3)
		}
		runs[i] = e.Start(steps[i].args...)
	}
	for i, c := range casualties {
		runs[i].Wait().Exits(0)
		expectSettled(t, e, c.name, steps[i].after)
	}
}

func TestLostRepliesChangeNothing(t *testing.T) {
	e := setup(t)
	c := casualty{e: e, name: "shop", flags: bulkyRules(e, 200<<10)}
	// Every write is carried out twice, and only the second is answered.
	lost := map[string]bool{}
	e.Faults(func(r proxy.Request) proxy.Fault {
		key := r.Method + r.URL.Path
		if lost[key] = r.IsWrite() && !lost[key]; lost[key] {
			return proxy.LoseReply
		}
		return nil
	})
	for _, s := range []step{c.apply(1), c.apply(2), c.rollback(), c.remove()} {
		e.Berth(s.args...).Exits(0)
		expectSettled(t, e, c.name, s.after)
	}
}
