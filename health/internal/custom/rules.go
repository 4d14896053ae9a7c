package custom

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// expectation says whether objects of a kind get a status.
type expectation string

const (
	always    expectation = ""
	never     expectation = "never"
	sometimes expectation = "sometimes"
	routed    expectation = "routed"
	// noRule stands for a kind that rules.yaml does not cover.
	noRule expectation = "no rule"
)

// kindRule is an entry of rules.yaml, which describes the fields.
type kindRule struct {
	Name    string
	Groups  []string
	Kinds   []string
	Status  expectation
	Spec    []check
	Checks  []check
	Require []string
	Ignore  []string
}

// check gives a state to objects with a certain condition, field value or both.
type check struct {
	State     State
	Condition string
	Reasons   []string
	Field     string
	Is        []string
	Reason    string
	Message   string
}

func matchesAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, text) // A malformed pattern matches nothing.
		return matched || pattern == "*"
	})
}

// ruleFor returns the first rule that covers a kind, or one that adds nothing.
func (r *Reader) ruleFor(kind schema.GroupKind) kindRule {
	for _, rule := range r.rules {
		if matchesAny(rule.Groups, kind.Group) && (rule.Kinds == nil || matchesAny(rule.Kinds, kind.Kind)) {
			return rule
		}
	}
	return kindRule{Status: noRule}
}

// NeverReports reports whether a kind is known to be ready once it is applied.
func (r *Reader) NeverReports(kind schema.GroupKind) bool { return r.ruleFor(kind).Status == never }

func (k kindRule) label() string { return "builtin/" + k.Name }

func (k kindRule) quiet() Reading {
	return Reading{State: Ready, Reason: "Applied", Message: "applied; no status is expected", Rule: k.label(), Basis: Declared}
}

func (s subject) firstMatch(checks []check) (Reading, bool) {
	for _, c := range checks {
		if g, ok := s.match(c); ok {
			g.reason, g.message = cmp.Or(c.Reason, g.reason), cmp.Or(c.Message, g.message)
			reading := g.reading(c.State)
			reading.Rule = s.rule.label()
			return reading, true
		}
	}
	return Reading{}, false
}

func (s subject) match(c check) (g signal, ok bool) {
	if c.Field != "" {
		if g, ok = s.matchField(c); !ok {
			return g, false
		}
	}
	if c.Condition == "" {
		return g, ok
	}
	kind, status, _ := strings.Cut(c.Condition, "=")
	found, ok := s.condition(kind)
	ok = ok && strings.EqualFold(found.status, status) && !s.stale(found.generation) &&
		(c.Reasons == nil || matchesAny(c.Reasons, found.reason))
	return found.signal(neutral), ok
}

func (s subject) matchField(c check) (signal, bool) {
	for _, value := range s.object.at(c.Field) {
		if text := scalar(value); matchesAny(c.Is, text) && value != nil && (text != "" || c.Is[0] != "?*") {
			g := s.phraseSignal(s.status, strings.TrimPrefix(c.Field, "status."), cmp.Or(text, "set"))
			if !strings.HasPrefix(c.Field, "status.") || g.reason == "Status" {
				g.reason = camel(c.Field[strings.LastIndexAny(c.Field, "./")+1:])
			}
			return g, true
		}
	}
	return signal{}, false
}

func (s subject) condition(kind string) (condition, bool) {
	i := slices.IndexFunc(s.conditions, func(c condition) bool { return c.kind == kind })
	if i < 0 {
		return condition{}, false
	}
	return s.conditions[i], true
}

// tighten adds what the kind's rule knows to a reading by convention: whether
// a status is to come, and which conditions it must hold.
func (s subject) tighten(reading Reading) Reading {
	if s.rule.Status == noRule {
		return reading
	}
	reading.Rule = s.rule.label()
	unsaid := reading.Basis == Silent || reading.Basis == Opaque
	switch {
	case s.rule.Status == sometimes && unsaid:
		return s.rule.quiet()
	case s.rule.Status == routed && unsaid:
		return Reading{State: Pending, Reason: "NoStatus", Message: "no gateway has reported", Rule: reading.Rule, Basis: Unrouted}
	case unsaid:
		return Reading{State: Pending, Reason: "NoStatus", Message: "no controller has reported", Rule: reading.Rule, Basis: Awaited}
	case reading.State != Ready && reading.Basis != Unclear:
		return reading
	}
	for _, kind := range s.rule.Require {
		c, ok := s.condition(kind)
		if !ok {
			return Reading{State: Pending, Reason: "Not" + camel(kind), Message: "the condition " + kind + " is not reported yet", Rule: reading.Rule}
		}
		if c.status != "true" {
			unmet := c.signal(busy).reading(Pending)
			unmet.Rule = reading.Rule
			return unmet
		}
	}
	return reading
}
