package report_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"berth.dev/berth/apply"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/report"
	"berth.dev/berth/object"
)

func item(kind, name string, action apply.Action, state health.State, message string) apply.ObjectResult {
	return apply.ObjectResult{
		APIVersion: "v1", Kind: kind, Namespace: "prod", Name: name, Action: action,
		Verdict: health.Verdict{State: state, Message: message},
	}
}

func shop(operation apply.Operation, state health.State, objects ...apply.ObjectResult) *apply.Result {
	return &apply.Result{Instance: "shop", Namespace: "prod", Operation: operation, Revision: 12, State: state, Recorded: true, Seconds: 64, Objects: objects}
}

func crashing() apply.ObjectResult {
	web := item("Deployment", "web", apply.Configured, health.Failed, "0 of 2 new replicas available")
	web.Origin = &object.Origin{File: "deploy/web.yaml", Line: 7}
	web.Causes = []health.Cause{{
		Kind: "Pod", Name: "web-7d9c-x2k", More: 1, Message: "container app exited with code 3, restarted 4 times",
		Logs: []string{"fatal: DATABASE_URL is not set"},
	}}
	web.Next = []string{"kubectl", "-n", "prod", "logs", "web-7d9c-x2k", "-c", "app", "--previous"}
	return web
}

func failedApply() *apply.Result {
	claim := item("PersistentVolumeClaim", "media", apply.Created, health.Pending, `StorageClass "golden" does not exist`)
	claim.Stale = &apply.Staleness{Error: "too many requests", AgeSeconds: 12}
	claim.Next = []string{"kubectl", "get", "it's; odd"}
	return shop(apply.OpApply, health.Failed, item("Service", "web", apply.Unchanged, health.Ready, ""), claim, crashing())
}

func passedApply() *apply.Result {
	web := item("Deployment", "web", apply.Configured, health.Ready, "2 of 2 replicas available")
	web.Seconds, web.Warnings = 41.2, []string{"restarted once"}
	kept := item("PersistentVolumeClaim", "old", apply.Kept, "", "")
	kept.Note = "holds data"
	result := shop(apply.OpApply, health.Ready, web, kept,
		item("ConfigMap", "new", apply.Created, health.Ready, ""), item("ConfigMap", "old", apply.Pruned, "", ""),
		item("CronJob", "backup", apply.Unchanged, health.Paused, "suspended"),
		item("Widget", "w", apply.Unchanged, health.Unverified, "not waited for"))
	result.CriticalPath = []object.Ref{{Kind: "ConfigMap", Namespace: "prod", Name: "new"}, {Kind: "Deployment", Namespace: "prod", Name: "web"}}
	result.Notes = []string{"events may not be read"}
	return result
}

func status() *apply.Result {
	web := item("Deployment", "web", "", health.Ready, "2 of 2 replicas available")
	web.Images, web.Drift = []string{"shop:1.2"}, &apply.Drift{By: []string{"kubectl-edit"}}
	result := shop(apply.OpStatus, health.Ready, web)
	started := time.Date(2026, 5, 1, 9, 0, 0, 0, time.UTC)
	result.Seconds, result.Source = 0.1, &object.Source{Kind: object.Manifests, Location: "deploy/"}
	result.LastRun = &apply.Revision{
		Number: 12, Outcome: "ready", Source: *result.Source, Started: started, Finished: started.Add(time.Minute),
		Actor: apply.Actor{Name: "ci", Commit: "0123456789abcdef"}, RollbackTo: 10,
	}
	return result
}

func plannedChange() *apply.Result {
	web := item("Deployment", "web", apply.Configured, "", "")
	web.Drift = &apply.Drift{By: []string{"kubectl-set"}}
	web.Diff = &apply.Diff{Unified: "@@ -1 +1 @@\n-image: shop:1\n+image: shop:2\n", RestartsPods: true}
	result := shop(apply.OpDiff, health.Unverified, web, item("Service", "web", apply.Unchanged, "", ""), item("Job", "old", apply.Pruned, "", ""))
	result.DryRun = true
	return result
}

// capture runs use on a new Printer and returns what it wrote.
func capture(t *testing.T, options report.Options, use func(*report.Printer) error) (stdout, stderr string) {
	t.Helper()
	var out, errOut bytes.Buffer
	options.Stdout, options.Stderr = &out, &errOut
	printer, err := report.New(options)
	if err != nil {
		t.Fatal(err)
	}
	if err := use(printer); err != nil {
		t.Fatal(err)
	}
	printer.Close()
	return out.String(), errOut.String()
}

func environment(variables map[string]string) func(string) string {
	return func(name string) string { return variables[name] }
}

func read(t *testing.T, file string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Clean(file))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
