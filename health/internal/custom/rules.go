package custom

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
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
	Words   yaml.Node
	// vocabulary is words.yaml with Words added.
	vocabulary *vocabulary
}

// check gives a state to objects with a certain condition, field value or both.
type check struct {
	State     State
	Condition string
	Reasons   []string
	Field     string
	Is        []string
	Unlike    string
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
	return kindRule{Status: noRule, vocabulary: &r.words}
}

// NeverReports reports whether a kind is known to be ready once it is applied.
func (r *Reader) NeverReports(kind schema.GroupKind) bool { return r.ruleFor(kind).Status == never }

func (k kindRule) label() string { return "builtin/" + k.Name }

func (k kindRule) noStatusExpected() Reading {
	return Reading{State: Ready, Reason: "Applied", Message: "applied; no status is expected", Rule: k.label(), Basis: Declared}
}

func (s resource) firstMatch(checks []check) (Reading, bool) {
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

func (s resource) match(c check) (g signal, ok bool) {
	if c.Unlike != "" {
		return s.matchDifference(c)
	}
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
	ok = ok && strings.EqualFold(found.status, status) && !s.outdated(found.generation) &&
		(c.Reasons == nil || matchesAny(c.Reasons, found.reason))
	return found.signal(neutral), ok
}

func (s resource) matchField(c check) (signal, bool) {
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

// matchDifference matches if both fields are set and have different values.
func (s resource) matchDifference(c check) (signal, bool) {
	a, b := s.object.at(c.Field), s.object.at(c.Unlike)
	if blank(a) || blank(b) || equivalent(a[0], b[0]) {
		return signal{}, false
	}
	message := c.Unlike + " does not match " + c.Field + " yet"
	if want, have := scalar(a[0]), scalar(b[0]); want != "" && have != "" {
		message = c.Unlike + " is " + have + ", and is to become " + want
	}
	return signal{reason: "SpecNotObserved", message: message}, true
}

func (s resource) condition(kind string) (condition, bool) {
	i := slices.IndexFunc(s.conditions, func(c condition) bool { return c.kind == kind })
	if i < 0 {
		return condition{}, false
	}
	return s.conditions[i], true
}

// applyRequirements adds what the kind's rule knows to a reading by convention: whether
// a status is to come, and which conditions it must hold.
func (s resource) applyRequirements(reading Reading) Reading {
	if s.rule.Status == noRule {
		return reading
	}
	reading.Rule = s.rule.label()
	unreported := reading.Basis == NoStatus || reading.Basis == NoHealthFields
	switch {
	case s.rule.Status == sometimes && unreported:
		return s.rule.noStatusExpected()
	case s.rule.Status == routed && unreported:
		return Reading{State: Unverified, Reason: "NoStatus", Message: "no gateway has reported", Rule: reading.Rule, Basis: NoGatewayStatus}
	case unreported:
		return Reading{State: Pending, Reason: "NoStatus", Message: "no controller has reported", Rule: reading.Rule, Basis: StatusExpected}
	case reading.State != Ready && reading.Basis != Inconclusive:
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
