package report_test

import (
	"encoding/base64"
	"encoding/xml"
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"berth.dev/berth/apply"
	"berth.dev/berth/docs/schema"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/redact"
	"berth.dev/berth/internal/report"
	"berth.dev/berth/object"
)

// filled returns a T with every field set and text in every string, so that a
// field added later is tested too.
func filled[T any](text string) T {
	var value T
	fill(reflect.ValueOf(&value).Elem(), text, 0)
	return value
}

func fill(v reflect.Value, text string, depth int) {
	for _, sample := range []any{text, 1, 1.5, true, time.Unix(1, 0), health.Failed, apply.Configured, apply.OpStatus, object.Module} {
		if v.Type() == reflect.TypeOf(sample) {
			v.Set(reflect.ValueOf(sample))
			return
		}
	}
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, text, depth)
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), text, depth)
	case reflect.Pointer:
		if depth < 2 {
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem(), text, depth+1)
		}
	default:
		panic("no sample for " + v.Type().String())
	}
}

func TestOutputMatchesTheSchema(t *testing.T) {
	result := filled[apply.Result]("text")
	tests := []struct {
		document schema.Document
		use      func(*report.Printer) error
	}{
		{schema.Result, func(p *report.Printer) error { return p.Result(&result, nil) }},
		{schema.Result, func(p *report.Printer) error { return p.Result(nil, errors.New("no cluster")) }},
		{schema.Bundle, func(p *report.Printer) error { return p.Results([]*apply.Result{&result, nil}, nil) }},
		{schema.Bundle, func(p *report.Printer) error { return p.Results(nil, errors.New("no cluster")) }},
		{schema.List, func(p *report.Printer) error { return p.Summaries(filled[[]apply.Summary]("text"), true) }},
		{schema.List, func(p *report.Printer) error { return p.Summaries(nil, true) }},
		{schema.History, func(p *report.Printer) error { return p.History(filled[[]apply.Revision]("text")) }},
		{schema.History, func(p *report.Printer) error { return p.History(nil) }},
	}
	for _, test := range tests {
		asJSON, _ := capture(t, report.Options{Output: "json"}, test.use)
		asYAML, _ := capture(t, report.Options{Output: "yaml"}, test.use)
		converted, err := yaml.YAMLToJSON([]byte(asYAML))
		if err := errors.Join(err, schema.Validate(test.document, []byte(asJSON)), schema.Validate(test.document, converted)); err != nil {
			t.Errorf("%v in:\n%s", err, asJSON)
		}
	}
}

func TestStreamsMatchTheSchema(t *testing.T) {
	stdout, stderr := capture(t, report.Options{Output: "json", LogFormat: "json", Debug: true}, func(p *report.Printer) error {
		sendProgress(p, "text")
		return p.LogLine("pod", "app", "a\nb")
	})
	if err := schema.Validate(schema.LogLine, []byte(stdout)); err != nil {
		t.Error(err)
	}
	if lines := strings.Count(stderr, "\n"); lines != 4 {
		t.Errorf("got %d events, want 4", lines)
	}
	for line := range strings.Lines(stderr) {
		if err := schema.Validate(schema.Event, []byte(line)); err != nil {
			t.Errorf("%v in %s", err, line)
		}
	}
}

func TestTheSchemaRefusesOtherOutput(t *testing.T) {
	for _, output := range []string{`{}`, `{"pod":"","container":"","line":"","extra":1}`, `{"pod":"","container":"","line":""} {}`} {
		if schema.Validate(schema.LogLine, []byte(output)) == nil {
			t.Errorf("accepted %s", output)
		}
	}
}

func sendProgress(p *report.Printer, text string) {
	p.Event(apply.Event{Instance: text, Namespace: text, Phase: apply.Waiting, Total: 1})
	p.Event(apply.Event{Instance: text, Namespace: text, Object: filled[*apply.ObjectResult](text)})
	p.Event(apply.Event{Instance: text, Namespace: text, Note: text})
	p.Debug(text)
}

func TestTextStaysTextAndSecretsStayHiddenInEveryOutput(t *testing.T) {
	const marker = `mark"er-7f3a9c`
	encoded := base64.StdEncoding.EncodeToString([]byte(marker))
	text := "visible \x1b[31mred\x1b]0;title\x07 \u009b2J \u202eevil\x00\x08\xff\r::error::a\n::add-mask::b\n  ::stop-commands::c ##[error]d ##vso[task.x]e :\x1b[0m:error::f" +
		" ]]> </pre></code></summary><script> [link](x)\n```\n" + marker + " " + encoded + " mark\"er-7\x1b[1mf3a9c"
	redactor := redact.New()
	redactor.Add(marker)
	dir := t.TempDir()
	files := []string{filepath.Join(dir, "r.xml"), filepath.Join(dir, "r.md"), filepath.Join(dir, "r.json")}
	result := filled[apply.Result](text)

	outputs := map[string]string{}
	for format, logFormat := range map[string]string{"text": "text", "json": "json", "yaml": "text", "markdown": "json"} {
		options := report.Options{Output: format, LogFormat: logFormat, Debug: true, Redactor: redactor, Files: files}
		outputs[format+" stdout"], outputs[format+" stderr"] = capture(t, options, func(p *report.Printer) error {
			sendProgress(p, text)
			return errors.Join(
				p.Result(&result, errors.New(text)), p.Text(text), p.LogLine(text, text, text),
				p.Summaries(filled[[]apply.Summary](text), true), p.History(filled[[]apply.Revision](text)),
				p.Value(map[string]any{text: []any{text}}, filled[report.Table](text)))
		})
	}
	for _, file := range files {
		outputs[filepath.Base(file)] = read(t, file)
	}
	for name, output := range outputs {
		if !strings.Contains(output, "visible") {
			t.Errorf("%s lacks the text", name)
		}
		for _, bad := range []string{
			"7f3a9c", encoded, "\x1b", `\u001b`, "\x07", "\x00", "\x08", "\r", "\xff", "\u009b", "\u202e",
			"::error", "::add-mask", "::stop-commands", "##[", "##vso[",
		} {
			if strings.Contains(output, bad) {
				t.Errorf("%s holds %q", name, bad)
			}
		}
	}
	if err := xml.Unmarshal([]byte(outputs["r.xml"]), new(struct{})); err != nil || strings.Contains(outputs["r.xml"], "]]>") {
		t.Errorf("bad XML: %v", err)
	}
	// Only the fences of diffs may hold markup, and nothing inside closes them.
	for i, part := range strings.Split(outputs["r.md"], "````") {
		if i%2 == 0 && (strings.Contains(part, "<script>") || strings.Contains(part, "`")) {
			t.Errorf("markup takes effect in:\n%s", part)
		}
	}
	if result.Objects[0].Causes[0].Logs[0] != text {
		t.Error("printing changed the caller's result")
	}

	options := report.Options{Redactor: redactor, Getenv: environment(map[string]string{"GITHUB_ACTIONS": "true"})}
	_, stderr := capture(t, options, func(p *report.Printer) error {
		return p.Result(&result, &object.InputError{Origin: object.Origin{File: text}, Err: errors.New(text)})
	})
	// One for the input error and one for the blocker.
	if got := strings.Count(stderr, "::error"); got != 2 || strings.Contains(stderr, "7f3a9c") || strings.Contains(stderr, "##[") {
		t.Errorf("%d annotations in:\n%s", got, stderr)
	}
}
