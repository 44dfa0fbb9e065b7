package workload

import (
	"regexp"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
)

// Pattern is a -bench or -run pattern: alternatives, each with one regexp for each level of name.
type Pattern struct {
	text         string
	alternatives []alternative
}

type alternative struct {
	top   *regexp.Regexp
	below string // the levels under the first, each with its slash
}

// ParsePattern reads a pattern as go test does: it is cut at each | and / outside brackets.
func ParsePattern(text string) (Pattern, error) {
	p := Pattern{text: text}
	for _, levels := range cut(text, '|') {
		var alt alternative
		for i, level := range cut(levels, '/') {
			re, err := regexp.Compile(level)
			if err != nil {
				return p, fault.New("bad pattern %q: %v", text, err).Try("write a regular expression as for `go test -bench`, such as 'Parse|Encode/small'")
			}
			if i == 0 {
				alt.top = re
			} else {
				alt.below += "/" + level
			}
		}
		p.alternatives = append(p.alternatives, alt)
	}
	return p, nil
}

func (p Pattern) String() string { return p.text }

// within narrows the pattern to one top-level name. It is empty if the name does not match.
func (p Pattern) within(name string) string {
	var narrowed []string
	for _, alt := range p.alternatives {
		if alt.top.MatchString(name) {
			narrowed = append(narrowed, exact(name)+alt.below)
		}
	}
	return strings.Join(narrowed, "|")
}

func cut(text string, separator byte) []string {
	var parts []string
	start, brackets, parens := 0, 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '[':
			brackets++
		case c == ']':
			brackets = max(0, brackets-1)
		case brackets > 0:
		case c == '(':
			parens++
		case c == ')':
			parens--
		case c == separator && parens == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

// exact is the pattern that matches one name and no other. A stored name has a mask where it held a secret.
func exact(name string) string {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(name), regexp.QuoteMeta(redact.Mask), ".+")
	return "^" + strings.ReplaceAll(pattern, "/", "$/^") + "$"
}

// Skip returns the flag that leaves out the named tests or benchmarks, if there are any.
func Skip(names []string) []string {
	if len(names) == 0 {
		return nil
	}
	patterns := make([]string, len(names))
	for i, name := range names {
		patterns[i] = exact(name)
	}
	return []string{"-test.skip=" + strings.Join(patterns, "|")}
}
