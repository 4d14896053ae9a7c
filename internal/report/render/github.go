package render

import (
	"strconv"
	"strings"

	"berth.dev/berth/apply"
	"berth.dev/berth/health"
	"berth.dev/berth/object"
)

// longestAnnotation leaves room for a note within the 4,096 characters that GitHub keeps.
const longestAnnotation = 4_000

// Annotation is an error that GitHub shows at a line of a file, or on the job.
type Annotation struct {
	Origin         object.Origin
	Title, Message string
}

// Annotations returns one annotation for each blocker, failed ones first.
func Annotations(r *apply.Result) []Annotation {
	if failsWithoutBlocker(r) {
		return []Annotation{{Message: headlineOf(r)}}
	}
	var annotations []Annotation
	for _, o := range append(inState(r, health.Failed), inState(r, health.Pending)...) {
		annotation := Annotation{Title: Name(o, r.Namespace) + " " + string(o.State), Message: explanation(o)}
		if o.Origin != nil {
			annotation.Origin = *o.Origin
		}
		annotations = append(annotations, annotation)
	}
	return annotations
}

// String returns the workflow command, which is always a single line.
func (a Annotation) String() string {
	data := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	separators := strings.NewReplacer(":", "%3A", ",", "%2C")
	property := func(key, value string) string {
		return when(value != "", key+"="+separators.Replace(data.Replace(value)))
	}
	properties := Join(",",
		property("file", a.Origin.File),
		property("line", when(a.Origin.File != "" && a.Origin.Line > 0, strconv.Itoa(a.Origin.Line))),
		property("title", a.Title))
	return Join(" ", "::error", properties) + "::" + data.Replace(excerpt(a.Message, longestAnnotation))
}
