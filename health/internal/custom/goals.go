package custom

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// unreached compares a field with what it aims at.
func (s resource) unreached(f field) string {
	if isPartway(f) || f.name == "initialized" && f.value == false {
		return " is " + f.text
	}
	if problem := s.unreachedRevision(s.status, f, 0); problem != "" {
		return problem
	}
	goal := s.goalOf(f)
	if f.text == "" || goal == "" || strings.EqualFold(f.text, goal) {
		return ""
	}
	return " is " + f.text + ", and is to become " + goal
}

// goalOf returns what a field such as currentRevision is to become, or "".
// Numbers are left out: an autoscaler's are always on the move.
func (s resource) goalOf(f field) string {
	if _, isCount := number(f.text); isCount {
		return ""
	}
	stem, isCurrent := strings.CutPrefix(f.name, "current")
	if goal := s.status.text("desired"+stem, "target"+stem, "update"+stem); isCurrent && goal != "" {
		return goal
	}
	wanted := s.object.child("spec").text("version")
	if last(f.words) == "version" && (len(f.words) == 1 || len(f.words) == 2 && s.words.Actual[f.words[0]]) && differ(f.text, wanted) {
		return wanted
	}
	return ""
}

// unreachedRevision compares sibling objects, such as current and desired, by the revision in each.
// It also looks into lists, since many operators keep such a pair for each component.
func (s resource) unreachedRevision(holder fields, f field, depth int) string {
	if actual := holder.child(f.name); actual != nil && s.words.Actual[f.name] {
		for _, name := range holder.names() {
			goal := holder.child(name)
			if have, want := s.revisionIn(actual, 0), s.revisionIn(goal, 0); s.words.Goal[name] && len(goal) > 0 && have != want {
				return " is at " + cmp.Or(have, "no revision") + ", and " + name + " at " + cmp.Or(want, "no revision")
			}
		}
	}
	if depth > 0 || s.words.Past.hasAny(f.words) {
		return ""
	}
	for _, part := range objects(f.value) {
		for _, inner := range s.hintFields(part) {
			if problem := s.unreachedRevision(part, inner, depth+1); problem != "" {
				return "." + inner.name + problem
			}
		}
	}
	return ""
}

func (s resource) revisionIn(holder fields, depth int) string {
	for _, name := range holder.names() {
		if text := holder.text(name); text != "" && s.words.Revision[fold(name)] {
			return text
		}
		if depth == 0 {
			if text := s.revisionIn(holder.child(name), depth+1); text != "" {
				return text
			}
		}
	}
	return ""
}

// differ reports whether two versions do in their three numbers. A spec that
// gives fewer, or a channel, leaves the choice to the operator.
func differ(a, b string) bool {
	x, errX := version.ParseSemantic(a)
	y, errY := version.ParseSemantic(b)
	return errX == nil && errY == nil && !slices.Equal(x.Components(), y.Components())
}

// isPartway reads progress that is written as 2/5, 40% or percentComplete: 40.
func isPartway(f field) bool {
	progress := strings.Replace(f.text, "%", "/100", 1)
	switch fold(f.name) {
	case "progress":
	case "percentcomplete", "percentprogress", "progresspercent", "progresspercentage":
		progress = strings.TrimSuffix(f.text, "%") + "/100"
	default:
		return false
	}
	done, all, _ := strings.Cut(progress, "/")
	have, haveErr := strconv.ParseFloat(done, 64)
	want, wantErr := strconv.ParseFloat(all, 64)
	return haveErr == nil && wantErr == nil && have < want
}
