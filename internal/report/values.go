package report

import (
	"encoding/json"
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"

	"berth.dev/berth/apply"
	"berth.dev/berth/internal/report/plain"
	"berth.dev/berth/internal/report/render"
)

// Table is rows of cells under a header, which may be empty.
type Table = render.Table

// Structured reports whether the output is JSON or YAML.
func (p *Printer) Structured() bool {
	return p.options.Output == formatJSON || p.options.Output == formatYAML
}

// Value prints value as JSON or YAML if one was asked for, and else the table.
func (p *Printer) Value(value any, table Table) error {
	p.Close()
	if p.Structured() {
		return p.printEncoded(plain.Copy(p.filter, value))
	}
	return p.print(p.options.style(p.options.Stdout).Table(plain.Copy(p.filter, table)))
}

// ValueOrText prints value as JSON or YAML if one was asked for, and else the text.
func (p *Printer) ValueOrText(value any, text string) error {
	if p.Structured() {
		return p.Value(value, Table{})
	}
	return p.Text(text)
}

// Summaries prints a list of instances: as JSON or YAML, an array.
func (p *Printer) Summaries(summaries []apply.Summary, allNamespaces bool) error {
	if len(summaries) == 0 && !p.Structured() {
		if allNamespaces {
			p.Info("no instances in any namespace")
		} else {
			p.Info("no instances in this namespace; -A lists every namespace")
		}
		return nil
	}
	summaries = append([]apply.Summary{}, summaries...)
	// Filtered before the table cuts or joins any text.
	return p.Value(summaries, render.SummaryTable(plain.Copy(p.filter, summaries), allNamespaces))
}

// History prints revisions in the order given: as JSON or YAML, an array.
func (p *Printer) History(revisions []apply.Revision) error {
	revisions = append([]apply.Revision{}, revisions...)
	return p.Value(revisions, render.HistoryTable(plain.Copy(p.filter, revisions)))
}

// Text prints free text on stdout, ending in a newline, in any output format.
func (p *Printer) Text(text string) error {
	p.Close()
	if text == "" {
		return nil
	}
	return p.print(strings.TrimSuffix(p.filter.String(text), "\n") + "\n")
}

type logLine struct {
	Pod       string `json:"pod"`
	Container string `json:"container"`
	Line      string `json:"line"`
}

// LogLine prints a line of a container's log: as JSON, one object a line.
func (p *Printer) LogLine(pod, container, line string) error {
	entry := plain.Copy(p.filter, logLine{pod, container, strings.TrimRight(line, "\r\n")})
	if !p.Structured() {
		prefix := p.options.style(p.options.Stdout).Faint(render.OneLine(entry.Pod+"/"+entry.Container)) + " "
		return p.print(prefix + strings.ReplaceAll(entry.Line, "\n", "\n"+prefix) + "\n")
	}
	if p.options.Output == formatYAML {
		// Items of one list, so that the whole stream is one document.
		return p.printEncoded([]logLine{entry})
	}
	data, err := json.Marshal(entry)
	if err != nil {
		return fmt.Errorf("encoding a log line: %w", err)
	}
	return p.print(string(data) + "\n")
}

func (p *Printer) printEncoded(value any) error {
	data, err := encode(value, p.options.Output)
	if err != nil {
		return err
	}
	return p.print(string(data))
}

func encode(value any, format string) (data []byte, err error) {
	if format == formatYAML {
		data, err = yaml.Marshal(value)
	} else {
		data, err = json.MarshalIndent(value, "", "  ")
		data = append(data, '\n')
	}
	if err != nil {
		return nil, fmt.Errorf("encoding the output as %s: %w", format, err)
	}
	return data, nil
}
