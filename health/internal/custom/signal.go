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

// inconclusive is the reading of a status whose words are not known. Evidence of a problem or of
// ongoing work is never inconclusive, since it must not pass by waiting.
func (g signal) inconclusive() Reading {
	reading := g.reading(Unverified)
	reading.Basis = Inconclusive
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
