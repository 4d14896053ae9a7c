package module

import (
	"cmp"
	"slices"
	"strings"
)

// maxNeeds ends a trace through a recursive definition. Public modules have
// hundreds.
const maxNeeds = 3000

// A need is a place whose value may reach a sink.
type need struct {
	sink
	// around is how much of the path leads to a struct around the sink, or -1. All
	// copies of such a struct have the sink in them.
	around int
	// copiedBy is the edge that the need came up through.
	copiedBy *edge
}

// An entry is an edge that a trace has followed into a struct. Only this copy of
// that struct is needed.
type entry struct {
	edge
	around int
}

// A trace follows a sink's value back to all that it may be made of.
type trace struct {
	flow    *flow
	needs   []need
	entries []entry
	seen    map[traceKey]bool
	// mixed is set if the module has a hand in the order that the sink shows.
	mixed bool
}

type traceKey struct {
	symbol
	path          string
	scope, around int
	deep          bool
	edge          *edge
	isEntry       bool
}

// showing returns the places whose order of fields may show in what the module
// makes, and depend on how they are referred to.
//
// CUE merges the fields of several struct literals by the positions of the
// references that lead to them. The fields of a single one keep their order, so
// a sink that can get only one struct of the user's values shows nothing.
func (f *flow) showing(values symbol) (shown []sink, known bool) {
	for _, s := range f.sinks {
		t := trace{flow: f, seen: map[traceKey]bool{}}
		t.add(need{sink: s, around: s.scope})
		if t.run(); len(t.needs) > maxNeeds {
			return nil, false
		}
		if t.mixed || t.mayMix(values) {
			for _, n := range t.needs {
				shown = append(shown, n.sink)
			}
		}
	}
	return shown, !f.opaque
}

func (t *trace) run() {
	for needs, entries := 0, 0; len(t.needs) <= maxNeeds && (needs < len(t.needs) || entries < len(t.entries)); {
		if needs < len(t.needs) {
			t.follow(t.needs[needs], t.entries[:entries])
			needs++
			continue
		}
		for _, n := range t.needs[:needs] {
			t.inCopy(n, t.entries[entries], nil)
		}
		entries++
	}
}

func (t *trace) add(n need) {
	n.around = min(n.around, n.scope)
	if n.pkg != nil && t.isNew(traceKey{n.symbol, strings.Join(n.path, "\n"), n.scope, n.around, n.deep, n.copiedBy, false}) {
		t.needs = append(t.needs, n)
	}
}

func (t *trace) isNew(key traceKey) bool {
	seen := t.seen[key]
	t.seen[key] = true
	return !seen
}

func (t *trace) follow(n need, entries []entry) {
	// Generated schemas are not read. They have no definitions or hidden fields.
	t.mixed = t.mixed || isGenerated(n.pkg) && !slices.ContainsFunc(n.path, isUnexported)
	for _, l := range t.flow.literals[n.symbol] {
		if n.covers(l.at) {
			t.mixed = true
			for _, source := range l.loops {
				t.add(need{sink: sink{place: source}, around: n.around})
			}
		}
	}
	for _, e := range t.flow.edges[n.symbol] {
		if e != n.copiedBy {
			t.down(n, e)
		}
	}
	for _, e := range entries {
		t.inCopy(n, e, nil)
	}
	for _, e := range t.flow.edgesFrom[n.symbol] {
		if inner := n.around - len(e.from.path); inner >= 0 {
			t.inCopy(n, entry{*e, len(e.at.path) + inner}, e)
		}
	}
}

// down adds what e brings to n.
func (t *trace) down(n need, e *edge) {
	rest, inside := below(n.path, e.at.path)
	switch {
	case !inside && !n.covers(e.at):
	case e.computed && e.list && !n.deep && len(rest) == 0:
	case e.computed:
		t.mixed = true
		t.add(need{sink: sink{e.from, true}, around: n.around})
	default:
		t.add(need{sink: sink{e.from.child(rest...), n.deep}, around: n.around})
		if !inside {
			return
		}
		entered := entry{*e, min(n.around, len(e.at.path))}
		entered.at.path = n.path[:len(e.at.path)]
		if t.isNew(traceKey{path: strings.Join(entered.at.path, "\n"), around: entered.around, edge: e, isEntry: true}) {
			t.entries = append(t.entries, entered)
		}
	}
}

// inCopy adds the place that n has in the copy that e makes of a struct around it.
func (t *trace) inCopy(n need, e entry, by *edge) {
	if n.symbol != e.from.symbol || n.scope < len(e.from.path) {
		return
	}
	rest, inside := below(n.path, e.from.path)
	if !inside {
		return
	}
	copied := need{sink: sink{e.at, n.deep || e.computed}, around: e.around}
	copied.scope = len(e.at.path)
	if !e.computed {
		copied.place, copied.copiedBy = copied.child(rest...), by
		copied.scope += n.scope - len(e.from.path)
	}
	t.add(copied)
}

// mayMix reports whether more than one part of the user's values is needed.
func (t *trace) mayMix(values symbol) bool {
	var only string
	for _, n := range t.needs {
		if n.symbol == values {
			path := "." + strings.Join(n.path, "\n")
			if only = cmp.Or(only, path); only != path || slices.ContainsFunc(n.path, isComputed) {
				return true
			}
		}
	}
	return false
}

// covers reports whether the order of the struct at p shows in s.
func (s sink) covers(p place) bool {
	rest, inside := below(p.path, s.path)
	return s.symbol == p.symbol && inside && (s.deep || len(rest) == 0)
}

// touches reports whether the order of a struct at or below p shows in s.
func (s sink) touches(p place) bool {
	_, inside := below(s.path, p.path)
	return s.symbol == p.symbol && inside || s.covers(p)
}

// below returns the rest of path, if it may be part of the value at start.
func below(path, start []string) (rest []string, ok bool) {
	if len(path) < len(start) || !slices.EqualFunc(path[:len(start)], start, mayBeSame) {
		return nil, false
	}
	if rest = path[len(start):]; slices.ContainsFunc(rest, isAside) {
		return nil, false
	}
	return rest, true
}

func mayBeSame(a, b string) bool {
	fits := func(computed, other string) bool {
		return isComputed(computed) && !isAside(other) && strings.HasSuffix(other, strings.TrimPrefix(computed, anyStep))
	}
	return a == b || fits(a, b) || fits(b, a)
}

func isComputed(step string) bool { return strings.HasPrefix(step, anyStep) }

func isAside(step string) bool { return strings.HasPrefix(step, aside) }

func isUnexported(name string) bool { return strings.IndexAny(name, "#_") == 0 }
