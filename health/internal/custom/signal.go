package custom

import (
	"cmp"
	"slices"
	"strings"
)

// signal is one thing that a status says about health.
type signal struct {
	tone    tone
	reason  string
	message string
	// source names the convention that read it.
	source string
	// path is the field, or the part, that it was read from.
	path string
}

func (g signal) reading(state State) Reading {
	return Reading{State: state, Reason: cmp.Or(g.reason, "Status"), Message: oneLine(g.message), Rule: "convention/" + g.source}
}

// doubt is the reading of a signal that holds an object back only for a while.
func (g signal) doubt() Reading {
	reading := g.reading(Pending)
	reading.Basis = Unclear
	return reading
}

func first(signals []signal, tones ...tone) (signal, bool) {
	i := slices.IndexFunc(signals, func(g signal) bool { return slices.Contains(tones, g.tone) })
	if i < 0 {
		return signal{}, false
	}
	return signals[i], true
}

func has(signals []signal, tones ...tone) bool {
	_, ok := first(signals, tones...)
	return ok
}

// oneLine joins the lines of a message.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
