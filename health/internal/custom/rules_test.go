package custom

import (
	"path"
	"slices"
	"strings"
	"testing"
)

// A slip in the data would otherwise only show as a check that never matches.
func TestRulesAreWellFormed(t *testing.T) {
	t.Parallel()
	for _, rule := range NewReader().rules {
		if rule.Name == "" || len(rule.Groups) == 0 || !slices.Contains([]expectation{always, never, sometimes, routed}, rule.Status) {
			t.Errorf("rule %+v needs a name, groups and a known status", rule)
		}
		patterns := slices.Concat(rule.Groups, rule.Kinds)
		for _, c := range slices.Concat(rule.Spec, rule.Checks) {
			patterns = slices.Concat(patterns, c.Is, c.Reasons)
			if !wellFormed(c) {
				t.Errorf("%s: malformed check %+v", rule.Name, c)
			}
		}
		for _, pattern := range patterns {
			if _, err := path.Match(pattern, ""); err != nil {
				t.Errorf("%s: %q: %v", rule.Name, pattern, err)
			}
		}
	}
}

func wellFormed(c check) bool {
	return slices.Contains([]State{Ready, Pending, Failed, Paused}, c.State) &&
		(c.Field == "") == (len(c.Is) == 0 && c.Unlike == "") &&
		(strings.Contains(c.Condition, "=") || c.Condition == "" && c.Field != "")
}
