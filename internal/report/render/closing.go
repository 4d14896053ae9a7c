package render

import (
	"cmp"
	"slices"

	"berth.dev/berth/apply"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/health"
)

// Closing returns the end of a bundle's report: its plan if it has one, and one line for all instances.
func (s Style) Closing(results []*apply.Result, failure string) string {
	state, line, plan := closingOf(results, failure)
	return when(plan != "", pad(s.Faint("plan"), labelWidth)+plan+"\n") + s.Bold(s.As(state, line)) + "\n"
}

// MarkdownClosing is [Style.Closing] for a report in Markdown.
func MarkdownClosing(results []*apply.Result, failure string) string {
	_, line, plan := closingOf(results, failure)
	return "\n" + when(plan != "", "- **plan** "+escape(plan)+"\n\n") + "**" + escape(line) + "**\n"
}

func closingOf(results []*apply.Result, failure string) (state health.State, line, plan string) {
	whole := &apply.Result{Operation: results[0].Operation, DryRun: results[0].DryRun, State: health.Ready, Error: failure}
	states, clusters := Counts{}, map[string]bool{}
	for _, r := range results {
		states[r.State]++
		if r.Cluster != "" {
			clusters[r.Cluster] = true
		}
		whole.Objects, whole.Error = append(whole.Objects, r.Objects...), cmp.Or(whole.Error, r.Error)
	}
	worstFirst := []health.State{health.Failed, health.Pending, health.Unverified}
	if i := slices.IndexFunc(worstFirst, func(state health.State) bool { return states[state] > 0 }); i >= 0 {
		whole.State = worstFirst[i]
	}
	size := Join(" on ", plural(len(results), "instance"), plural(len(clusters), "cluster"))
	switch line = Join(" ", "bundle", results[0].Bundle); {
	case isDry(whole):
		line += ": " + plannedTally(whole) + parenthesised(size)
	case whole.Operation == apply.OpDelete || len(states) == 1 && succeeded(whole):
		line += " " + outcomeOf(whole) + ": " + size
	default:
		line += " " + outcomeOf(whole) + ": " + states.String() + " of " + size
	}
	if whole.Error != "" {
		return health.Failed, OneLine(line), ""
	}
	return whole.State, OneLine(line), result.PlanOf(results)
}
