package view

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"whet.example/whet/internal/formats/stack"
)

// Filter chooses samples and frames, as pprof's options of the same names do. A pattern is matched
// against a frame's function, its file and its binary. It is safe for concurrent use.
type Filter struct {
	Focus, Ignore, Hide  *regexp.Regexp
	Labels, IgnoreLabels []LabelMatch

	mu      sync.Mutex
	matches map[string]matches // a fleet's profiles have the same names, and patterns are slow
}

type matches uint8

const (
	focused matches = 1 << iota
	ignored
	hidden
)

// LabelMatch picks samples by a label.
type LabelMatch struct {
	key       string
	text      *regexp.Regexp
	low, high int64 // for a number; none matches if low is above high
}

var numberRange = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^(?:(\d+)([kmg]?)b?)?(:)?(?:(\d+)([kmg]?)b?)?$`) })

// ParseLabel reads KEY=PATTERN, or a pattern for KEY:VALUE. For a label that is a number, the pattern
// is a number or a range, such as 4kb:1mb.
func ParseLabel(text string) (m LabelMatch, err error) {
	if key, value, ok := strings.Cut(text, "="); ok {
		m.key, text = key, value
	}
	m.low, m.high = 1, 0
	if parts := numberRange().FindStringSubmatch(text); parts != nil && parts[1]+parts[4] != "" {
		bound := func(digits, scale string, none int64) int64 {
			n, err := strconv.ParseInt(digits, 10, 64)
			if err != nil {
				return none
			}
			return n << map[string]int{"k": 10, "m": 20, "g": 30}[strings.ToLower(scale)]
		}
		m.low, m.high = bound(parts[1], parts[2], math.MinInt64), bound(parts[4], parts[5], math.MaxInt64)
		if parts[3] == "" {
			m.high = m.low
		}
	}
	// As in pprof, a comma is "or".
	if m.text, err = regexp.Compile(text); err == nil && m.key != "" && !strings.Contains(text, "{") {
		m.text, err = regexp.Compile(strings.ReplaceAll(text, ",", "|"))
	}
	return m, err
}

func (m LabelMatch) holds(labels []stack.Label) bool {
	return slices.ContainsFunc(labels, func(l stack.Label) bool {
		switch {
		case m.key != "" && l.Key != m.key:
			return false
		case l.Text == "":
			return m.low <= l.Number && l.Number <= m.high
		case m.key == "":
			return m.text.MatchString(l.Key + ":" + l.Text)
		}
		return m.text.MatchString(l.Text)
	})
}

func (f *Filter) byName() bool { return f.Focus != nil || f.Ignore != nil || f.Hide != nil }

// Active reports whether the filter can change anything.
func (f *Filter) Active() bool { return f.byName() || len(f.Labels)+len(f.IgnoreLabels) > 0 }

func (f *Filter) match(name string) matches {
	m, ok := f.matches[name]
	if !ok {
		for i, pattern := range []*regexp.Regexp{f.Focus, f.Ignore, f.Hide} {
			if pattern != nil && pattern.MatchString(name) {
				m |= 1 << i
			}
		}
		f.matches[strings.Clone(name)] = m
	}
	return m
}

func (f *Filter) matchAll(s *stack.Set) (functions, mappings []matches) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.matches == nil {
		f.matches = map[string]matches{}
	}
	for _, fn := range s.Functions {
		functions = append(functions, f.match(fn.Name)|f.match(fn.File))
	}
	for _, m := range s.Mappings {
		mappings = append(mappings, f.match(m.File))
	}
	return functions, mappings
}

// locations returns what each location matches, hidden only if all of it is, and the locations without their hidden lines.
func (f *Filter) locations(s *stack.Set) ([]matches, []stack.Location) {
	all, shown := make([]matches, len(s.Locations)), slices.Clone(s.Locations)
	functions, mappings := f.matchAll(s)
	for i, l := range s.Locations {
		var m matches
		for _, line := range l.Lines {
			m |= functions[line.Function]
		}
		if m&hidden != 0 {
			shown[i].Lines = slices.DeleteFunc(slices.Clone(l.Lines), func(line stack.Line) bool { return functions[line.Function]&hidden != 0 })
			if len(shown[i].Lines) > 0 {
				m &^= hidden
			}
		}
		if l.Mapping >= 0 {
			m |= mappings[l.Mapping]
		}
		all[i] = m
		if f.Focus == nil {
			all[i] |= focused
		}
	}
	return all, shown
}

func (f *Filter) keeps(labels []stack.Label) bool {
	return !slices.ContainsFunc(f.Labels, func(m LabelMatch) bool { return !m.holds(labels) }) &&
		!slices.ContainsFunc(f.IgnoreLabels, func(m LabelMatch) bool { return m.holds(labels) })
}

// Apply returns what the filter keeps of a set.
func (f *Filter) Apply(s *stack.Set) *stack.Set {
	if !f.Active() {
		return s
	}
	out := &stack.Set{Header: s.Header, Mappings: s.Mappings, Functions: s.Functions, LabelSets: s.LabelSets, Stacks: make([]int32, 0, len(s.Stacks))}
	var matched []matches
	matched, out.Locations = f.locations(s)
	kept := []bool{f.keeps(nil)} // by label set, plus one
	for _, labels := range s.LabelSets {
		kept = append(kept, f.keeps(labels))
	}
	var shown []int32
	for i := range s.Len() {
		var m matches
		shown = shown[:0]
		for _, l := range s.Stack(i) {
			m |= matched[l]
			if matched[l]&hidden == 0 {
				shown = append(shown, l)
			}
		}
		if kept[s.Labeled[i]+1] && (!f.byName() || (m&(focused|ignored) == focused && len(shown) > 0)) {
			out.Append(shown, s.Row(i), s.Labeled[i])
		}
	}
	return out
}
