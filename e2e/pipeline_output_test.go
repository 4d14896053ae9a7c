package e2e

import (
	"encoding/xml"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"berth.dev/berth/docs/schema"
	"berth.dev/berth/e2e/apps"
	"berth.dev/berth/e2e/proxy"
)

const failingJob = `# The Job begins in line 2.
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: app, image: registry.example/fail:1}]
`

func holdToSchema(t *testing.T, document schema.Document, output string) {
	t.Helper()
	if err := schema.Validate(document, []byte(output)); err != nil {
		t.Errorf("%v\nin:\n%s", err, output)
	}
}

func TestEveryJSONOutputMatchesTheSchema(t *testing.T) {
	e := setup(t)
	e.Write("v1.yaml", apps.Set{Count: 1, NoPods: true}.YAML())
	e.Write("v2.yaml", plainSettings)
	e.Write("bundle.cue", `bundle: {apiVersion: "v1alpha1", name: "$NS", instances: web: {module: url: "file://web", namespace: "$NS", values: replicas: 1}}`)
	e.Berth("mod", "init", "web").Exits(0)
	for _, step := range []struct {
		line     string
		code     int
		document schema.Document
	}{
		{"list", 0, schema.List},
		{"status shop", 1, schema.Result},
		{"apply shop -f v1.yaml", 0, schema.Result},
		{"diff shop -f v2.yaml --exit-code", 5, schema.Result},
		{"apply shop -f v2.yaml", 0, schema.Result},
		{"rollback shop", 0, schema.Result},
		{"status shop", 0, schema.Result},
		{"list", 0, schema.List},
		{"history shop", 0, schema.History},
		{"inspect resources shop", 0, schema.Resources},
		{"delete shop", 0, schema.Result},
		{"health -f v2.yaml", 0, schema.Result},
		{"mod vet web", 0, schema.VettedModule},
		{"bundle vet -f bundle.cue --print-value", 0, schema.VettedBundle},
		{"bundle diff -f bundle.cue", 0, schema.Bundle},
		{"bundle apply -f bundle.cue --settle 0s", 0, schema.Bundle},
		{"bundle status $NS", 0, schema.Bundle},
		{"inspect values web", 0, schema.Values},
		{"inspect module web", 0, schema.Source},
		{"bundle delete $NS", 0, schema.Bundle},
		{"version", 0, schema.Version},
	} {
		run := e.Berth(strings.Fields(step.line + " -o json --log-format json")...).Exits(step.code)
		holdToSchema(t, step.document, run.Stdout)
		for line := range strings.Lines(run.Stderr) {
			holdToSchema(t, schema.Event, line)
		}
	}

	e.Berth("apply", "shop", "-f", "v2.yaml", "--log-format", "json").Exits(0).
		Says(`^{.*"event":"phase".*"phase":"applying"`, `^{.*"event":"object".*"name":"settings","action":"created","state":"ready"`)

	var fromJSON, fromYAML any
	e.Berth("mod", "vet", "web", "-o", "json").Exits(0).Decode(&fromJSON)
	if err := yaml.Unmarshal([]byte(e.Berth("mod", "vet", "web", "-o", "yaml").Exits(0).Stdout), &fromYAML); err != nil || !reflect.DeepEqual(fromJSON, fromYAML) {
		t.Errorf("YAML gives %v, %v; JSON gives %v", fromYAML, err, fromJSON)
	}
	e.Berth("list", "-o", "markdown").Exits(2).Says(`use text, json or yaml`)
}

type junitFile struct {
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Cases    []struct {
		Name    string `xml:"name,attr"`
		Failure string `xml:"failure"`
	} `xml:"testsuite>testcase"`
}

func readJUnit(t *testing.T, text string) (report junitFile) {
	t.Helper()
	if err := xml.Unmarshal([]byte(text), &report); err != nil || len(report.Cases) == 0 {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return report
}

func TestAFailureReachesReportsAnnotationsAndTheSummary(t *testing.T) {
	e := setup(t)
	e.Write("ops/deploy/job.yaml", failingJob)
	e.Vars = append(e.Vars, "GITHUB_ACTIONS=true", "GITHUB_WORKSPACE="+e.Dir, "GITHUB_STEP_SUMMARY="+e.Write("summary.md", "earlier step\n"))
	const reports = " --report out/r.xml --report out/r.md --report out/r.json"
	e.Shell("cd ops; berth apply shop -f deploy" + reports).Exits(3).
		Says(`^::error file=ops/deploy/job.yaml,line=2,title=Job/migrate failed::.*exited with code 3`)
	if report := readJUnit(t, e.Read("ops/out/r.xml")); report.Failures != 1 || !strings.Contains(report.Cases[0].Failure, "code 3") {
		t.Errorf("JUnit: %+v", report)
	}
	holdToSchema(t, schema.Result, e.Read("ops/out/r.json"))
	if markdown, summary := e.Read("ops/out/r.md"), e.Read("summary.md"); !strings.Contains(markdown, "code 3") || summary != "earlier step\n"+markdown+"\n" {
		t.Errorf("Markdown:\n%s\nsummary:\n%s", markdown, summary)
	}

	e.Write("bad.yaml", plainSettings+"---\napiVersion: v1\nmetadata: {name: a}\n")
	e.Shell("berth apply shop -f bad.yaml" + reports).Exits(1).Says(`^::error file=bad.yaml,line=3::.*kind`)
	if report := readJUnit(t, e.Read("out/r.xml")); report.Errors != 1 {
		t.Errorf("JUnit of an input error: %+v", report)
	}
}

func TestVariablesSetFlagsAndFlagsWin(t *testing.T) {
	e := setup(t)
	e.Write("settings.yaml", plainSettings)
	e.Vars = append(e.Vars, "BERTH_FILE=settings.yaml", "BERTH_OUTPUT=json", "BERTH_DRY_RUN=true", "BERTH_VERSION=1.2.3")
	if created := e.Berth("apply", "shop").Exits(0).Report().WithAction("created"); len(created) != 1 || e.Exists("configmap/settings") {
		t.Errorf("a dry run would create %v, and must not", created)
	}
	e.Berth("apply", "shop", "--dry-run=false", "-o", "text").Exits(0).Says(`^shop ready`)
	e.Shell("berth status shop", "BERTH_TIMEOUT=soon").Exits(2).Says(`BERTH_TIMEOUT.*soon`)
}

func TestALogStaysTextInEveryOutput(t *testing.T) {
	e := setup(t)
	const markup = "]]> ``` <script>alert(1)</script> [link](https://shop.example)"
	e.Faults(proxy.Logs("\x1b[2J\x1b]0;title\a\x1b[35mfirst\u009b1m\n::error::forged\n##[error]forged\n" + markup + "\n"))
	e.Write("job.yaml", failingJob)
	e.Vars = append(e.Vars, "GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY="+e.Write("summary.md", ""))

	applied := e.Berth("apply", "shop", "-f", "job.yaml", "--report", "r.xml", "--report", "r.md", "--report", "r.json").Exits(3)
	streamed := e.Berth("status", "shop", "--log-format", "json", "-o", "json").Exits(3)
	events := e.Berth("status", "shop", "--wait", "--log-format", "json").Exits(3)
	outputs := map[string]string{
		"text": applied.Stdout, "annotations": applied.Stderr, "json": streamed.Stdout,
		"yaml":     e.Berth("status", "shop", "-o", "yaml").Exits(3).Stdout,
		"events":   events.Stderr + events.Stdout,
		"logs":     e.Berth("logs", "shop").Exits(0).Stdout,
		"JUnit":    e.Read("r.xml"),
		"Markdown": e.Read("r.md"), "summary": e.Read("summary.md"), "JSON file": e.Read("r.json"),
	}
	effective := regexp.MustCompile(`(?i)[\x1b\a\x{9b}]|\\(e|x1b|u001b|u009b)|::error::|##\[`)
	for name, output := range outputs {
		if !strings.Contains(output, "forged") || effective.MatchString(output) {
			t.Errorf("%s: the log is missing, or holds %q:\n%s", name, effective.FindString(output), output)
		}
	}
	for _, name := range []string{"Markdown", "summary"} {
		if strings.Contains(outputs[name], "<script") || strings.Contains(outputs[name], "```") {
			t.Errorf("%s holds markup:\n%s", name, outputs[name])
		}
	}
	if failure := readJUnit(t, outputs["JUnit"]).Cases[0].Failure; !strings.Contains(failure, markup) {
		t.Errorf("JUnit does not give the line back:\n%s", failure)
	}

	terminal := e.Terminal(120, 24, "status", "shop", "--watch")
	terminal.Shows(`(?s)watching.*│ first.*forged.*<script>`)
	if err := terminal.Interrupt(); err != nil {
		t.Fatal(err)
	}
	if terminal.Wait(); regexp.MustCompile(`\x1b\[2J|\x1b\]|\x1b\[35m|[\a\x{9b}]`).MatchString(terminal.Written()) {
		t.Errorf("the terminal got the log's escapes:\n%q", terminal.Written())
	}
}
