package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"berth.dev/berth/e2e/apps"
	"berth.dev/berth/e2e/proxy"
	"berth.dev/berth/e2e/rig"
)

var chaosSeeds = flag.Int("chaos-seeds", 2, "how many seeded deploys to run over a link that fails at random")

// edgeService is pending until assignAddress is called.
const edgeService = `---
apiVersion: v1
kind: Service
metadata: {name: edge}
spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{port: 80}]}
`

func assignAddress(e *rig.Env) {
	e.SetStatus("service/edge", `{loadBalancer: {ingress: [{hostname: edge.example}]}}`)
}

// startWaiting returns once berth waits for edgeService alone.
func startWaiting(e *rig.Env, flags ...string) *rig.Process {
	e.Write("edge.yaml", edgeService)
	run := e.Start(append([]string{"apply", "shop", "-f", "edge.yaml", "-o", "json", "--timeout=100s"}, flags...)...)
	run.AwaitOutput("no address")
	return run
}

// expectWholeRecord checks that the record is at that revision, with the report's
// outcome, and lists so many objects, among them all that are live. Only a run
// that failed may have stopped before creating some, or learning their UIDs.
func expectWholeRecord(t *testing.T, e *rig.Env, report rig.Report, objects, revision int) {
	t.Helper()
	var record struct {
		Revision int
		Objects  []struct {
			Kind, Name, UID string
			Stale           bool
		}
	}
	e.Berth("inspect", "resources", "shop", "-o", "json").Exits(0).Decode(&record)
	if len(record.Objects) != objects || record.Revision != revision {
		t.Errorf("the record has %d objects at revision %d, want %d at %d", len(record.Objects), record.Revision, objects, revision)
	}
	live := map[string]string{}
	for _, kind := range []string{"serviceaccount", "configmap", "secret", "service", "deployment"} {
		for _, obj := range e.List(kind, "berth.dev/instance=shop") {
			if !strings.HasPrefix(obj.GetName(), "berth.") {
				live[obj.GetKind()+"/"+obj.GetName()] = string(obj.GetUID())
			}
		}
	}
	for _, entry := range record.Objects {
		ref := entry.Kind + "/" + entry.Name
		if entry.UID == "" && report.State != "failed" || entry.UID != "" && entry.UID != live[ref] {
			t.Errorf("%s is recorded with UID %q and live with %q", ref, entry.UID, live[ref])
		}
		delete(live, ref)
	}
	if len(live) > 0 {
		t.Errorf("live and not recorded: %v", live)
	}
	e.Berth("history", "shop").Exits(0).Says(fmt.Sprintf(`(?m)^\W*%d\b.*\b%s\b`, revision, report.State))
}

func TestDeploysSurviveRandomFailures(t *testing.T) {
	t.Parallel()
	for seed := range *chaosSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			e := setup(t)
			const count = 100 / apps.ObjectsPerApp
			// The first revision leaves five objects to prune, and five to change or keep.
			earlier := apps.Set{Count: 2, NoPods: true}.YAML()
			e.Pipe(strings.ReplaceAll(earlier, apps.Name(1), "former"), "apply", "shop", "-f", "-").Exits(0)
			input, code, objects := apps.Set{Count: count}, 0, 100
			if seed%2 == 1 {
				input.FirstImage, code, objects = "registry.example/missing:1", 3, 105
			}
			link := e.Faults(proxy.Randomly(uint64(seed), 0.3,
				proxy.Status(http.StatusTooManyRequests, 0), proxy.Status(http.StatusTooManyRequests, 1),
				proxy.Status(http.StatusInternalServerError, 0), proxy.Status(http.StatusBadGateway, 0),
				proxy.Status(http.StatusServiceUnavailable, 0), proxy.Status(http.StatusGatewayTimeout, 0),
				proxy.Reset, proxy.LoseReply, proxy.LoseReply))

			report := e.Pipe(input.YAML(), "apply", "shop", "-f", "-", "--grace=10s", "-o", "json").Exits(code).Report()

			if failed := report.InState("failed"); code == 0 && len(report.InState("ready")) != 100 ||
				code == 3 && (len(failed) != 1 || failed[0] != "Deployment/"+apps.Name(0)) {
				t.Errorf("failed: %v, pending: %v", failed, report.InState("pending"))
			}
			link.SetHook(nil)
			expectWholeRecord(t, e, report, objects, 2)
		})
	}
}

// forAWhile gives fault to all requests from the first that begins selects.
func forAWhile(length time.Duration, begins func(proxy.Request) bool, fault proxy.Fault) proxy.Hook {
	var began time.Time
	return func(r proxy.Request) proxy.Fault {
		if began.IsZero() && begins(r) {
			began = time.Now()
		}
		if time.Since(began) < length {
			return fault
		}
		return nil
	}
}

func TestOutagesAreSatOut(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]proxy.Fault{
		"429":         proxy.Status(http.StatusTooManyRequests, 0),
		"retry after": proxy.Status(http.StatusTooManyRequests, 2),
		"500":         proxy.Status(http.StatusInternalServerError, 0),
		"503":         proxy.Status(http.StatusServiceUnavailable, 0),
		"reset":       proxy.ResetConnection,
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			const outage = 3 * time.Second
			link := e.Faults(forAWhile(outage, func(r proxy.Request) bool { return r.IsWrite() && r.Method == http.MethodPatch }, fault))
			run := startWaiting(e)

			link.SetHook(forAWhile(outage, func(proxy.Request) bool { return true }, fault))
			link.DropConnections()
			assignAddress(e)

			expectWholeRecord(t, e, run.Wait().Exits(0).Report(), 1, 1)
			if sent := link.Count(); sent > 60 {
				t.Errorf("sent %d requests, which is no backing off", sent)
			}
		})
	}
}

func TestEveryWriteMayLoseItsReply(t *testing.T) {
	e := setup(t)
	lost := map[string]bool{}
	link := e.Faults(func(r proxy.Request) proxy.Fault {
		if key := r.Method + r.URL.Path; r.IsWrite() {
			if lost[key] = !lost[key]; lost[key] {
				return proxy.LoseReply
			}
		}
		return nil
	})
	e.Pipe(apps.Set{Count: 2, NoPods: true}.YAML(), "apply", "shop", "-f", "-").Exits(0)
	report := e.Pipe(apps.Set{Count: 1}.YAML(), "apply", "shop", "-f", "-", "-o", "json").Exits(0).Report()
	if pruned := report.WithAction("pruned"); len(pruned) != apps.ObjectsPerApp {
		t.Errorf("pruned %v", pruned)
	}
	expectWholeRecord(t, e, report, apps.ObjectsPerApp, 2)
	expectWholeRecord(t, e, e.Berth("rollback", "shop", "-o", "json").Exits(0).Report(), 2*apps.ObjectsPerApp, 3)
	e.Berth("delete", "shop").Exits(0)
	if left := e.List("secret", ""); len(left) > 0 {
		t.Errorf("%d Secrets are left, such as %s", len(left), left[0].GetName())
	}
	e.Pipe(apps.Set{Count: 1, NoPods: true}.YAML(), "apply", "shop", "-n", "$NS-new", "-f", "-").Exits(0)
	link.SetHook(nil)
}

func TestChangeIsSeenWhateverBecomesOfTheWatch(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]proxy.Fault{
		"closed": proxy.CloseWatch, "expired": proxy.ExpireWatch, "stalled": proxy.StallWatch, "unanswered": proxy.Hang,
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			var watches atomic.Int32
			e.Faults(func(r proxy.Request) proxy.Fault {
				if r.IsWatch() && strings.HasSuffix(r.URL.Path, "/services") {
					watches.Add(1)
					return fault
				}
				return nil
			})
			run := startWaiting(e)
			awaitCount(e, &watches, 1)
			assignAddress(e)
			run.Wait().Exits(0)
		})
	}
}

func awaitCount(e *rig.Env, count *atomic.Int32, least int32) {
	e.Eventually(func() error {
		if got := count.Load(); got < least {
			return fmt.Errorf("counted %d, want %d", got, least)
		}
		return nil
	})
}

func TestStalledConnectionIsReplaced(t *testing.T) {
	e := setup(t)
	var stalls atomic.Int32
	e.Faults(func(r proxy.Request) proxy.Fault {
		if r.IsWatch() && stalls.CompareAndSwap(0, 1) {
			return proxy.StallConnection
		}
		return nil
	})
	// Left to itself, client-go would take 45 s to notice.
	run := startWaiting(e, "--timeout=40s")
	awaitCount(e, &stalls, 1)
	assignAddress(e)
	expectWholeRecord(t, e, run.Wait().Exits(0).Report(), 1, 1)
}

func TestFailedReadsLeaveTheLastRealStatus(t *testing.T) {
	e := setup(t)
	link := e.Faults(nil)
	e.Write("edge.yaml", edgeService)
	e.Berth("apply", "shop", "-f", "edge.yaml", "--wait=false").Exits(0)
	watched := false
	link.SetHook(func(r proxy.Request) proxy.Fault {
		if watched = watched || r.IsWatch(); watched && strings.HasSuffix(r.URL.Path, "/services") {
			return proxy.Status(http.StatusServiceUnavailable, 0)
		}
		return nil
	})
	result := e.Berth("status", "shop", "--wait", "--timeout=6s", "-o", "json").Exits(4).Says(`"stale"`)
	if edge := result.Report().Object("Service/edge"); edge.State != "pending" || !strings.Contains(edge.Message, "no address") {
		t.Errorf("%+v", edge)
	}
}

func TestUnreadableCausesDoNotHoldTheVerdict(t *testing.T) {
	e := setup(t)
	e.Faults(func(r proxy.Request) proxy.Fault {
		for _, resource := range []string{"/pods", "/replicasets", "/events"} {
			if strings.HasSuffix(r.URL.Path, resource) {
				return proxy.Status(http.StatusServiceUnavailable, 0)
			}
		}
		return nil
	})
	e.Write("job.yaml", `
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  backoffLimit: 0
  template: {spec: {restartPolicy: Never, containers: [{name: app, image: fail}]}}`)
	e.Berth("apply", "shop", "-f", "job.yaml", "--timeout=40s").Exits(3).Says("BackoffLimitExceeded|backoff limit", "pods cannot be read")
}
