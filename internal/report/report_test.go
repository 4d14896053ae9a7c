package report_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"berth.dev/berth/apply"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/redact"
	"berth.dev/berth/internal/report"
	"berth.dev/berth/object"
)

// golden compares got with a file in testdata; UPDATE_GOLDEN=1 rewrites the file.
func golden(t *testing.T, name, got string) {
	t.Helper()
	file := filepath.Join("testdata", name)
	if os.Getenv("UPDATE_GOLDEN") != "" {
		if err := os.WriteFile(file, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(read(t, file), got); diff != "" {
		t.Errorf("%s: %s", name, diff)
	}
}

func TestFinalReports(t *testing.T) {
	rolledBack := failedApply()
	rolledBack.Rollback = shop(apply.OpRollback, health.Ready, item("Deployment", "web", apply.Configured, health.Ready, ""))
	rolledBack.Rollback.Revision = 13
	judged := item("Job", "migrate", "", health.Ready, "complete")
	judged.Rule = "built-in Job"
	stopped := shop(apply.OpApply, health.Failed, item("Service", "web", apply.Skipped, "", ""))
	stopped.Error, stopped.Recorded = "the server is gone", false

	var text strings.Builder
	for _, result := range []*apply.Result{
		rolledBack, passedApply(), status(), plannedChange(), stopped,
		shop(apply.OpDelete, health.Pending, item("Service", "web", apply.Pruned, "", ""), item("Widget", "w", apply.Pruned, health.Pending, "held by a finalizer")),
		{Operation: apply.OpHealth, State: health.Ready, Objects: []apply.ObjectResult{judged}},
	} {
		stdout, stderr := capture(t, report.Options{}, func(p *report.Printer) error { return p.Result(result, nil) })
		fmt.Fprintf(&text, "=== %s\n%s%s", result.Operation, stdout, stderr)
	}
	golden(t, "reports.txt", text.String())
}

func TestTables(t *testing.T) {
	run := *status().LastRun
	stdout, _ := capture(t, report.Options{}, func(p *report.Printer) error {
		summaries := []apply.Summary{{Instance: "shop", Namespace: "prod", Tool: "timoni", State: health.Pending, Passing: 8, Objects: 9, LastRun: run}}
		return errors.Join(p.Summaries(summaries, false), p.Summaries(summaries, true), p.History([]apply.Revision{run}))
	})
	golden(t, "tables.txt", stdout)
}

func TestReportFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not-there-yet")
	files := []string{filepath.Join(dir, "bundle.xml"), filepath.Join(dir, "bundle.md"), filepath.Join(dir, "bundle.json")}
	stdout, _ := capture(t, report.Options{Output: "json", Files: files}, func(p *report.Printer) error {
		return p.Results([]*apply.Result{plannedChange(), failedApply()}, errors.New("interrupted"))
	})
	golden(t, "bundle.xml", read(t, files[0]))
	golden(t, "bundle.md", read(t, files[1]))
	if read(t, files[2]) != stdout {
		t.Error("the JSON file differs from -o json")
	}
}

func TestJUnitIsRedWhenStrictRefusesAnUnverifiedObject(t *testing.T) {
	file := filepath.Join(t.TempDir(), "report.xml")
	capture(t, report.Options{Files: []string{file}}, func(p *report.Printer) error {
		return p.Result(shop(apply.OpApply, health.Failed, item("Widget", "w", apply.Created, health.Unverified, "")), nil)
	})
	if got := read(t, file); !strings.Contains(got, `failures="1"`) {
		t.Error(got)
	}
}

func TestGitHubAnnotations(t *testing.T) {
	workspace := t.TempDir()
	summary, step := filepath.Join(workspace, "summary"), filepath.Join(workspace, "app")
	if err := os.Mkdir(step, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Chdir(step)
	getenv := environment(map[string]string{"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": workspace, "GITHUB_STEP_SUMMARY": summary})
	_, stderr := capture(t, report.Options{Output: "json", Getenv: getenv}, func(p *report.Printer) error {
		p.Error(fmt.Errorf("loading: %w", errors.Join(
			&object.InputError{Origin: object.Origin{File: "a,b.yaml", Line: 3}, Err: errors.New("100%\nwrong")},
			errors.Join(&object.InputError{Origin: object.Origin{File: "https://example.com/c.yaml", Line: 1}, Err: errors.New("remote")}),
			errors.New("no place"))))
		return p.Result(shop(apply.OpApply, health.Failed, crashing()), nil)
	})
	for _, want := range []string{
		"\n::error file=app/a%2Cb.yaml,line=3::100%25%0Awrong\n::error::remote\n::error::no place\n",
		"\n::error file=app/deploy/web.yaml,line=7,title=Deployment/web failed::0 of 2 new replicas available%0A└ Pod/",
	} {
		if !strings.Contains(stderr, want) {
			t.Errorf("no %q in:\n%s", want, stderr)
		}
	}
	if got := read(t, summary); !strings.Contains(got, "no place") || !strings.Contains(got, "shop not ready") {
		t.Errorf("the summary lacks a report:\n%s", got)
	}
}

func TestGitHubAnnotationsStayWithinItsLimits(t *testing.T) {
	result := shop(apply.OpApply, health.Failed)
	for i := range 12 {
		result.Objects = append(result.Objects, item("Job", strconv.Itoa(i), apply.Created, health.Failed, strings.Repeat("x", 5000)))
	}
	options := report.Options{Getenv: environment(map[string]string{"GITHUB_ACTIONS": "true"})}
	_, stderr := capture(t, options, func(p *report.Printer) error { return p.Result(result, nil) })
	lines := strings.Split(strings.TrimSpace(stderr), "\n")
	if len(lines) != 10 || len(lines[0]) > 4096 || !strings.HasPrefix(lines[9], "::error::and 3 more") {
		t.Errorf("got %.80q, the first of %d bytes", lines, len(lines[0]))
	}
}

func TestLargeReportsStayReadable(t *testing.T) {
	result := shop(apply.OpApply, health.Failed)
	for i := range 2000 {
		o := item("Job", strconv.Itoa(i), apply.Created, health.Pending, "running")
		o.Warnings, o.Diff = []string{o.Name}, &apply.Diff{Unified: strings.Repeat("+line\n", 10)}
		result.Objects = append(result.Objects, o)
	}
	result.Objects = append(result.Objects, crashing())
	use := func(p *report.Printer) error { return p.Result(result, nil) }
	markdown, _ := capture(t, report.Options{Output: "markdown"}, use)
	if len(markdown) > 65_536 || !strings.Contains(markdown, "DATABASE_URL") || !strings.Contains(markdown, "did not fit") {
		t.Errorf("%d bytes of Markdown, beginning:\n%.500s", len(markdown), markdown)
	}
	for i := range result.Objects {
		result.Objects[i].Diff = nil
	}
	text, _ := capture(t, report.Options{}, use)
	if strings.Count(text, "\n") > 120 || !strings.Contains(text, "and 1950 more pending") {
		t.Error(text)
	}
}

func TestBadOptionsAreRefusedUpFront(t *testing.T) {
	directory := filepath.Join(t.TempDir(), "directory.xml")
	if err := os.Mkdir(directory, 0o700); err != nil {
		t.Fatal(err)
	}
	for want, options := range map[string]report.Options{
		"use -o text":      {Output: "wide"},
		"use --log-format": {LogFormat: "xml"},
		"end the name in":  {Files: []string{"report.txt"}},
		"is a directory":   {Files: []string{directory}},
	} {
		options.Stdout, options.Stderr = io.Discard, io.Discard
		if _, err := report.New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func BenchmarkTenThousandObjects(b *testing.B) {
	result, redactor := shop(apply.OpApply, health.Ready), redact.New()
	redactor.Add("some-secret-1")
	for i := range 10_000 {
		result.Objects = append(result.Objects, item("ConfigMap", "settings-"+strconv.Itoa(i), apply.Unchanged, health.Ready, "exists"))
	}
	for b.Loop() {
		printer, err := report.New(report.Options{Stdout: io.Discard, Stderr: io.Discard, Redactor: redactor})
		if err != nil {
			b.Fatal(err)
		}
		for i := range result.Objects {
			printer.Event(apply.Event{Instance: "shop", Namespace: "prod", Object: &result.Objects[i]})
		}
		if err := printer.Result(result, nil); err != nil {
			b.Fatal(err)
		}
	}
}
