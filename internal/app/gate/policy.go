package gate

import (
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/rules"
)

// The words of --fail-on, besides the names of rules.
const (
	anyFinding = "any"
	anyRule    = "rules" // a finding with a known cause: not a mere hot spot
	fixable    = "fixable"
	anyGap     = "gaps"
	none       = "none"
)

// Words lists what a term can start with.
func Words() []string {
	return append([]string{anyFinding, anyRule, fixable, anyGap, none}, rules.Listed()...)
}

// Policy says what fails. With no term, there is no gate.
type Policy struct {
	written []string
	terms   []term
}

// term is a kind of finding, and the share from which it counts.
type term struct {
	kind  string
	least float64
}

// ParsePolicy reads terms of the forms KIND, PERCENT and KIND:PERCENT.
func ParsePolicy(words []string) (Policy, error) {
	var p Policy
	for _, word := range words {
		word = strings.TrimSpace(word)
		t, err := parseTerm(word)
		switch {
		case err != nil:
			return Policy{}, err
		case t.kind == none && len(words) > 1:
			return Policy{}, fault.New("--fail-on none does not go with anything else").Try("give it alone")
		case t.kind != none:
			p.written, p.terms = append(p.written, word), append(p.terms, t)
		}
	}
	return p, nil
}

func parseTerm(word string) (term, error) {
	kind, share, hasShare := strings.Cut(word, ":")
	if !hasShare && word != "" && strings.ContainsAny(word[:1], "0123456789.-+") {
		kind, share, hasShare = anyFinding, word, true
	}
	t := term{kind: strings.TrimSpace(kind)}
	switch {
	case t.kind == "new" || t.kind == "all": // what people try first; with a baseline, only new findings fail anyway
		t.kind = anyFinding
	case !slices.Contains(Words(), t.kind):
		remedy := "give any, rules, fixable, gaps, a rule that `whet explain` lists, or a share such as 10% or fixable:5%"
		if near := unit.Nearest(t.kind, Words()); near != "" {
			remedy = "did you mean " + near + "?"
		}
		return t, fault.New("--fail-on does not know %q", t.kind).Try("%s", remedy)
	}
	if !hasShare {
		return t, nil
	}
	if t.kind == anyGap || t.kind == none {
		return t, fault.New("--fail-on %s takes no share", t.kind).Try("leave out the colon and what follows it")
	}
	// A bare 0.5 may mean 50% or 0.5%.
	number, marked := strings.CutSuffix(strings.TrimSpace(share), "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	t.least = n / 100
	if err != nil || (!marked && n > 0 && n <= 1) || !(n >= 0 && n <= 100) {
		return t, fault.New("%q in --fail-on is not a share from 0%% to 100%%", share).Try("write it as in 10%% or fixable:5%%")
	}
	return t, nil
}

// IsZero reports whether there is no gate.
func (p Policy) IsZero() bool { return len(p.terms) == 0 }

func (p Policy) has(kinds ...string) bool {
	return slices.ContainsFunc(p.terms, func(t term) bool { return slices.Contains(kinds, t.kind) })
}

// needsSource reports whether a term goes by a finding's cause, which stacks alone do not confirm.
func (p Policy) needsSource() bool {
	return slices.ContainsFunc(p.terms, func(t term) bool {
		r := rules.Named(t.kind)
		return t.kind == anyRule || t.kind == fixable || (r != nil && r.ReadsSource())
	})
}

// needsWaits reports whether a term can match what only a trace, or a profile of waiting, shows.
func (p Policy) needsWaits() bool {
	waiting := []string{"lock-contention", "connection-not-reused", "io-per-item", "missing-timeout"}
	return slices.ContainsFunc(p.terms, func(t term) bool {
		r := rules.Named(t.kind)
		return t.kind != fixable && (r == nil || !r.ReadsSource() || slices.Contains(waiting, t.kind))
	})
}

func (p Policy) matches(f *result.Finding) bool {
	hotSpot := f.Rule == rules.HotSpot.Name
	if hotSpot && f.InTest && f.Cost != result.OfGoroutines {
		return false // a benchmark's own loop
	}
	return slices.ContainsFunc(p.terms, func(t term) bool {
		return f.Share >= t.least && (t.kind == anyFinding || t.kind == f.Rule || (t.kind == anyRule && !hotSpot) || (t.kind == fixable && f.Fixable))
	})
}
