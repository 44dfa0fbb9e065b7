package fleet

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"whet.example/whet/internal/base/fault"
)

// Matcher is one condition on a label, as Prometheus has them.
type Matcher struct {
	Name  string
	Op    string // =, !=, =~ or !~
	Value string
}

// Selector chooses the profiles for which all its matchers hold.
type Selector []Matcher

const namePattern = `[a-zA-Z_][a-zA-Z0-9_]*`

var (
	plainName = regexp.MustCompile(`^` + namePattern + `$`)
	quoted    = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`"
	// A value may lack its quotes, since shells take them off.
	nextMatcher = regexp.MustCompile(`^\s*([a-zA-Z_][\w.]*|` + quoted + `)\s*(=~|!~|!=|=)\s*(` + quoted + `|[^\s,"'{}=` + "`" + `]+)\s*(?:,\s*|$)`)
	dottedName  = regexp.MustCompile(`^[a-zA-Z_][\w./-]*$`)
)

func (m Matcher) String() string {
	name := m.Name
	if !plainName.MatchString(name) {
		name = strconv.Quote(name)
	}
	return name + m.Op + strconv.Quote(m.Value)
}

func (s Selector) String() string {
	var parts []string
	for _, m := range s {
		parts = append(parts, m.String())
	}
	return "{" + strings.Join(parts, ",") + "}"
}

// anchored makes patterns match whole values, which Prometheus's do by themselves and Parca's do not.
func (s Selector) anchored() Selector {
	s = slices.Clone(s)
	for i, m := range s {
		if strings.HasSuffix(m.Op, "~") {
			s[i].Value = "^(?:" + m.Value + ")$"
		}
	}
	return s
}

// With replaces the conditions on the labels that others name.
func (s Selector) With(others Selector) Selector {
	return append(slices.DeleteFunc(slices.Clone(s), func(m Matcher) bool {
		return slices.ContainsFunc(others, func(other Matcher) bool { return other.Name == m.Name })
	}), others...)
}

// ParseSelector reads one such as {job="shop",pod=~"a.*"}. The braces are optional.
func ParseSelector(text string) (Selector, error) {
	rest := strings.TrimSpace(text)
	if inner, ok := strings.CutPrefix(rest, "{"); ok && strings.HasSuffix(inner, "}") {
		rest = strings.TrimSpace(strings.TrimSuffix(inner, "}"))
	}
	selector := Selector{}
	for rest != "" {
		parts := nextMatcher.FindStringSubmatch(rest)
		if parts == nil {
			return nil, fault.New("cannot read the selector at %q", rest).Try(`write it as '{job="shop",pod=~"a.*"}', and give a profile's type to --type`)
		}
		name, nameErr := unquote(parts[1])
		value, err := unquote(parts[3])
		if err != nil || nameErr != nil || name == "" {
			return nil, fault.New("cannot read the quoted text in %q", parts[0]).Try(`double each backslash, as in "a\\.b"`)
		}
		if _, err := regexp.Compile(value); err != nil && strings.HasSuffix(parts[2], "~") {
			return nil, fault.New("the pattern for %s is not a regular expression: %v", name, err).Try("use = for a value that is plain text")
		}
		selector, rest = append(selector, Matcher{name, parts[2], value}), rest[len(parts[0]):]
	}
	return selector, nil
}

func unquote(text string) (string, error) {
	switch text[0] {
	case '\'':
		return strconv.Unquote(`"` + strings.NewReplacer(`\\`, `\\`, `\'`, `'`, `\"`, `\"`, `"`, `\"`).Replace(text[1:len(text)-1]) + `"`)
	case '"', '`':
		return strconv.Unquote(text)
	}
	return text, nil
}

// ParseLabel reads KEY=REGEXP. A value that is spelled just so matches too, such as 1.2+build.
func ParseLabel(text string, ignore bool) (Matcher, error) {
	name, value, ok := strings.Cut(text, "=")
	name = strings.TrimSpace(name)
	if !ok || !dottedName.MatchString(name) || strings.HasPrefix(value, "~") || strings.HasPrefix(value, `"`) {
		return Matcher{}, fault.New("%q is not a label to match", text).Try("write KEY=REGEXP, as in version=1.4.2; --selector takes the store's own syntax")
	}
	m := Matcher{name, "=", value}
	literal := regexp.QuoteMeta(value)
	// Dots alone are a version or a host, and not a pattern.
	if re, err := regexp.Compile(value); err == nil && literal != strings.ReplaceAll(value, ".", `\.`) {
		m.Op = "=~"
		if re.FindString(value) != value && !strings.Contains(value, `\.`) {
			m.Value += "|" + literal
		}
	}
	if ignore {
		m.Op = map[string]string{"=": "!=", "=~": "!~"}[m.Op]
	}
	return m, nil
}

// Label is a name and a value that a pushed profile carries.
type Label struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// ParseLabels reads some KEY=VALUE, as both stores accept them.
func ParseLabels(texts []string) (labels []Label, err error) {
	const longestValue = 2048
	for _, text := range texts {
		name, value, _ := strings.Cut(text, "=")
		switch {
		case !plainName.MatchString(name) || strings.HasPrefix(name, "__") || value == "":
			return nil, fault.New("%q is not a label to set", text).Try("write KEY=VALUE; a key has letters, digits and _, and starts with neither a digit nor __")
		case len(value) > longestValue || !utf8.ValidString(value):
			return nil, fault.New("the value of the label %s is not UTF-8 of at most %d bytes", name, longestValue).Try("give a shorter one")
		case slices.ContainsFunc(labels, func(l Label) bool { return l.Name == name }):
			return nil, fault.New("the label %s is set twice", name).Try("give it one value")
		}
		labels = append(labels, Label{name, value})
	}
	return labels, nil
}
