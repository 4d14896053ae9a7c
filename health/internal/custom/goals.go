package custom

import (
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
	if (f.name == "version" || f.name == "currentVersion" || f.name == "runningVersion") && differ(f.text, wanted) {
		return wanted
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
