package page

import (
	"strings"
	"testing"
)

// A page without source shows these in place of a finding's own words.
func TestEveryRuleHasWordsThatFitAnyCode(t *testing.T) {
	for name, rule := range New("", true).Rules {
		if strings.Contains(rule.Message+rule.Advice, "{call}") || strings.Contains(rule.Advice, "{loop}") {
			t.Errorf("%s has %q and %q", name, rule.Message, rule.Advice)
		}
	}
}
