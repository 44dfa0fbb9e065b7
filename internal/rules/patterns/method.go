package patterns

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type resultKind int

const (
	yesOrNo resultKind = iota
	firstMatch
	allMatches
	replacedText
	splitText
)

// method describes a method of Regexp, as its name does.
type method struct {
	result  resultKind
	bytes   bool // it takes a []byte
	groups  bool // Submatch
	indexes bool
	expands bool // its replacement is a template
	calls   bool // its replacement is a function
}

var methodName = regexp.MustCompile(`^(Match(String)?|Find(All)?(String)?(Submatch)?(Index)?|ReplaceAll(Literal)?(String)?(Func)?|Split)$`)

// Handles reports whether there can be matchers for a method of Regexp.
func Handles(name string) bool { return methodName.MatchString(name) }

func parseMethod(name string) (m method, err error) {
	has := func(part string) bool { return strings.Contains(name, part) }
	switch {
	case !Handles(name):
		return m, fmt.Errorf("whet writes no code for %s", name)
	case has("FindAll"):
		m.result = allMatches
	case has("Find"):
		m.result = firstMatch
	case has("Replace"):
		m.result, m.expands, m.calls = replacedText, !has("Literal") && !has("Func"), has("Func")
	case has("Split"):
		m.result = splitText
	}
	m.bytes, m.groups, m.indexes = !has("String") && m.result != splitText, has("Submatch"), has("Index")
	return m, nil
}

// text returns the type of the method's text, and the package that works on it.
func (m method) text() (typ, pkg string) {
	if m.bytes {
		return "[]byte", "bytes"
	}
	return "string", "strings"
}

// literal writes a constant of the method's type of text.
func (m method) literal(text string) string {
	if m.bytes {
		return "[]byte(" + strconv.Quote(text) + ")"
	}
	return strconv.Quote(text)
}

func (m method) resultType() string {
	typ, _ := m.text()
	switch {
	case m.result == yesOrNo:
		return "bool"
	case m.indexes:
		typ = "[]int"
	case m.groups:
		typ = "[]" + typ
	}
	if m.result == allMatches || m.result == splitText {
		return "[]" + typ
	}
	return typ
}

// functionName names the function that does the method's work for a subject, as in findAllWordIndex.
func (m method) functionName(subject string) string {
	name := [...]string{yesOrNo: "match", firstMatch: "find", allMatches: "findAll", replacedText: "replace", splitText: "splitAt"}[m.result] + subject
	if m.groups {
		name += "Submatch"
	}
	if m.indexes {
		name += "Index"
	}
	if m.calls {
		name += "Func"
	}
	if m.bytes {
		name += "Bytes"
	}
	return name
}

// second describes the method's argument after the text.
type second struct {
	name, typ string // of a function's parameter; empty if the value is written into its code
	value     string // what the function gives the regexp
	sample    string // what its test gives both
}

func (p *problem) second() second {
	typ, pkg := p.method.text()
	switch {
	case p.method.result == yesOrNo || p.method.result == firstMatch:
		return second{}
	case p.template != nil:
		return second{value: p.method.literal(p.Template), sample: p.method.literal(p.Template)}
	case p.method.calls:
		return second{"replace", "func(" + typ + ") " + typ, "replace", pkg + ".ToUpper"}
	case p.method.result == replacedText:
		return second{"with", typ, "with", p.method.literal("<>")}
	case p.NoLimit:
		return second{value: "-1", sample: "-1"}
	}
	return second{"n", "int", "n", "n"}
}

// list joins the arguments or parameters that are not empty.
func list(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return strings.TrimSpace(part) == "" }), ", ")
}

// A piece of a template is a text, or else a group.
type piece struct {
	text  string
	group int // -1 for a text
}

// parseTemplate has the regexp expand the template, with a character of its own for each group. It returns nil if
// that cannot show what the template means.
func parseTemplate(re *regexp.Regexp, template string) (pieces []piece) {
	const firstMarker = 0xF0000 // for private use
	names := slices.DeleteFunc(slices.Sorted(slices.Values(re.SubexpNames())), func(name string) bool { return name == "" })
	// Of two groups with one name, $name means the first that took part in the match.
	if len(slices.Compact(slices.Clone(names))) < len(names) {
		return nil
	}
	if strings.ContainsFunc(template, func(c rune) bool { return c >= firstMarker }) {
		return nil
	}
	var markers string
	var match []int
	for group := range re.NumSubexp() + 1 {
		start := len(markers)
		markers += string(rune(firstMarker + group))
		match = append(match, start, len(markers))
	}
	expanded, from := string(re.ExpandString(nil, template, markers, match)), 0
	for i, c := range expanded {
		if c >= firstMarker {
			pieces = append(pieces, piece{expanded[from:i], -1}, piece{group: int(c - firstMarker)})
			from = i + len(string(c))
		}
	}
	return append(pieces, piece{expanded[from:], -1})
}
