package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"berth.dev/berth/apply"
	"berth.dev/berth/health"
)

// Table is rows of cells under a header, which may be empty.
type Table struct {
	Header []string
	Rows   [][]string
}

// Table returns the table with its columns aligned, and its states in colour.
func (s Style) Table(table Table) string {
	rows := table.Rows
	if len(table.Header) > 0 {
		rows = slices.Concat([][]string{table.Header}, rows)
	}
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], ansi.StringWidth(OneLine(cell)))
		}
	}
	stateColumn := slices.Index(table.Header, "STATE")
	var text strings.Builder
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			if cell = OneLine(cell); i == stateColumn {
				cell = s.As(health.State(cell), cell)
			}
			line.WriteString(pad(cell, widths[i]+3))
		}
		text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return text.String()
}

// SummaryTable lists instances with their live state and last run.
func SummaryTable(summaries []apply.Summary, allNamespaces bool) Table {
	table := Table{Header: []string{"NAMESPACE", "NAME", "STATE", "READY", "REVISION", "LAST RUN", "UPDATED", "SOURCE", "BUNDLE", "NOTE"}}
	for _, s := range summaries {
		table.Rows = append(table.Rows, []string{
			when(allNamespaces, s.Namespace), s.Instance, string(s.State), fmt.Sprintf("%d/%d", s.Passing, s.Objects),
			strconv.Itoa(s.LastRun.Number), s.LastRun.Outcome, timestamp(cmp.Or(s.LastRun.Finished, s.LastRun.Started)),
			sourceText(s.LastRun.Source), s.Bundle, Join("; ", when(s.Tool != "berth" && s.Tool != "", "managed by "+s.Tool), s.Error),
		})
	}
	return table.withoutEmptyColumns()
}

// HistoryTable lists revisions in the order given.
func HistoryTable(revisions []apply.Revision) Table {
	table := Table{Header: []string{"REVISION", "OUTCOME", "STARTED", "TOOK", "BY", "COMMIT", "SOURCE", "MESSAGE"}}
	for _, r := range revisions {
		const shortCommit = 12
		table.Rows = append(table.Rows, []string{
			strconv.Itoa(r.Number), outcomeText(r), timestamp(r.Started),
			took(r),
			r.Actor.Name, ansi.Truncate(r.Actor.Commit, shortCommit, ""), sourceText(r.Source), r.Message,
		})
	}
	return table.withoutEmptyColumns()
}

// took returns a revision's duration, of which the inventory stores whole seconds.
func took(r apply.Revision) string {
	if r.Finished.IsZero() {
		return ""
	}
	if !r.Finished.After(r.Started) {
		return "<1s"
	}
	return Elapsed(r.Finished.Sub(r.Started).Seconds())
}

func (t Table) withoutEmptyColumns() Table {
	for column := range slices.Backward(t.Header) {
		if slices.ContainsFunc(t.Rows, func(row []string) bool { return row[column] != "" }) {
			continue
		}
		t.Header = slices.Delete(t.Header, column, column+1)
		for i, row := range t.Rows {
			t.Rows[i] = slices.Delete(row, column, column+1)
		}
	}
	return t
}
