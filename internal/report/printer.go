// Package report prints all of berth's output: progress and errors on stderr, results on stdout, and
// reports in files and for CI systems. All text passes one filter, which masks secrets and removes
// terminal escapes and CI commands.
package report

import (
	"cmp"
	"fmt"
	"io"
	"sync"

	"golang.org/x/term"

	"berth.dev/berth/apply"
	"berth.dev/berth/internal/redact"
	"berth.dev/berth/internal/report/plain"
	"berth.dev/berth/internal/report/progress"
	"berth.dev/berth/internal/report/render"
)

const (
	formatText     = "text"
	formatJSON     = "json"
	formatYAML     = "yaml"
	formatMarkdown = "markdown"
)

// Options say where and how to print. Stdout and Stderr are required.
type Options struct {
	// Stdout and Stderr get colour if they are terminals, and Stderr the live view.
	Stdout, Stderr io.Writer
	// Output is text (the default), json, yaml or, for results only, markdown.
	Output string
	// LogFormat is text (the default) or json.
	LogFormat string
	Debug     bool
	// Bundle has progress name the namespace of each instance.
	Bundle bool
	// Files get the report as JUnit XML, Markdown or JSON, by extension.
	Files    []string
	Redactor *redact.Redactor
	// Getenv reads the environment; nil stands for an empty one.
	Getenv func(string) string
}

// Printer prints for one command. It is safe for concurrent use.
type Printer struct {
	options  Options
	filter   *plain.Filter
	progress *progress.Display
	stdoutMu sync.Mutex
}

// New validates the options, so that a usage error is found before any work is done.
func New(options Options) (*Printer, error) {
	options.Output = cmp.Or(options.Output, formatText)
	options.LogFormat = cmp.Or(options.LogFormat, formatText)
	if options.Redactor == nil {
		options.Redactor = redact.New()
	}
	if options.Getenv == nil {
		options.Getenv = func(string) string { return "" }
	}
	if err := options.check(); err != nil {
		return nil, err
	}
	filter := plain.NewFilter(options.Redactor)
	return &Printer{options: options, filter: filter, progress: progress.New(options.view(), filter, options.Bundle)}, nil
}

func (o Options) check() error {
	switch o.Output {
	case formatText, formatJSON, formatYAML, formatMarkdown:
	default:
		return fmt.Errorf("unknown output format %q: use -o text, json, yaml or markdown", o.Output)
	}
	if o.LogFormat != formatText && o.LogFormat != formatJSON {
		return fmt.Errorf("unknown log format %q: use --log-format text or json", o.LogFormat)
	}
	for _, file := range o.Files {
		if err := checkReportFile(file); err != nil {
			return err
		}
	}
	return nil
}

func (o Options) view() progress.View {
	if o.LogFormat == formatJSON {
		return progress.NewStream(o.Stderr)
	}
	// Some CI systems offer a terminal but keep every frame in their log, and
	// the live view would cover debug lines.
	if width, _ := o.terminalSize(o.Stderr); width == 0 || o.Debug || o.Getenv("CI") == "true" {
		return progress.NewLines(o.Stderr)
	}
	return progress.NewLive(o.Stderr, func() (int, int) { return o.terminalSize(o.Stderr) }, o.style(o.Stderr).Color)
}

// terminalSize returns zeros unless out is a terminal that can move its cursor.
func (o Options) terminalSize(out io.Writer) (width, height int) {
	if !IsTerminal(out) || o.Getenv("TERM") == "dumb" {
		return 0, 0
	}
	// A terminal that nobody has sized reports zeros, or an error with zeros.
	width, height, _ = term.GetSize(descriptor(out))
	return cmp.Or(width, 80), cmp.Or(height, 24)
}

func (o Options) style(out io.Writer) render.Style {
	width, _ := o.terminalSize(out)
	return render.Style{Width: width, Color: width > 0 && o.Getenv("NO_COLOR") == ""}
}

// Event shows progress. It never blocks.
func (p *Printer) Event(event apply.Event) { p.progress.Event(event) }

// Info prints a remark on stderr.
func (p *Printer) Info(message string) { p.progress.Message(progress.Info, message) }

// Debug prints a line on stderr if debugging is on.
func (p *Printer) Debug(message string) {
	if p.options.Debug {
		p.progress.Message(progress.Debug, message)
	}
}

// Close prints the progress that is still queued and clears the live view.
// Every method that prints a result does so too. Later events start a new view.
func (p *Printer) Close() { p.progress.End() }

func (p *Printer) print(text string) error {
	p.stdoutMu.Lock()
	defer p.stdoutMu.Unlock()
	if _, err := io.WriteString(p.options.Stdout, text); err != nil {
		return fmt.Errorf("writing the output: %w", err)
	}
	return nil
}
