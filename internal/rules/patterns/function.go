package patterns

import (
	"fmt"
	"go/format"
	"go/token"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
)

// This file writes a matcher's function: its signature, and the tests that come before its search.

// Scope is where declarations go.
type Scope interface {
	// Declare adds a declaration, under the given name or a free one like it, and returns that name.
	Declare(name string, code func(name string) string) string
}

// Site says how code can refer to the regexp.
type Site struct {
	Subject string // for the function's name, such as Email
	Label   string // for its comment, such as emailPattern
	// Differs, if set, is a condition that holds when re, the regexp at hand, may not have the pattern.
	Differs string
	// CanClone is set if the module may use strings.Clone.
	CanClone bool
}

// Function is a function that has been declared.
type Function struct {
	Name string
	// TakesRegexp is set if the regexp comes before the text, and TakesSecond if the method's other argument follows it.
	TakesRegexp, TakesSecond bool
}

// Reserved reports whether a function or its test uses a name, so that Site.Differs and a test's regexp must not.
func Reserved(name string) bool {
	return slices.Contains([]string{"re", "s", "n", "with", "replace", "f", "t", "got", "want"}, name)
}

// Write declares the matcher's function, and the helpers that it needs.
func (m *Matcher) Write(scope Scope, site Site) Function {
	w := &writer{Matcher: m, scope: scope}
	body := w.body(site)
	f := Function{TakesRegexp: w.usesRegexp, TakesSecond: m.second().name != ""}
	doc := fmt.Sprintf("is %s of %s", m.Method, site.Label)
	if m.template != nil {
		doc += " with " + strconv.Quote(m.Template)
	}
	doc += [...]string{
		Scanner:  ", written out for speed",
		Filter:   ". It skips the regexp for text that cannot match",
		Shortcut: ". It accepts the plainest matches without the regexp",
	}[m.Kind]
	// The start of a long pattern tells a reader less than the name of its variable does.
	const longestQuoted = 160
	end, quote := ":", "//\n//\t"+Brief(m.Pattern, longestQuoted)+"\n"
	if len(m.Pattern) > longestQuoted && token.IsIdentifier(site.Label) {
		end, quote = ".", ""
	}
	f.Name = scope.Declare(m.method.functionName(site.Subject)+m.suffix, func(name string) string {
		return formatted(fmt.Sprintf("%s%sfunc %s%s {\n%s\n}", comment(name+" "+doc+end), quote, name, m.signature(f), body))
	})
	return f
}

// Case is a regexp for which a function has been written.
type Case struct {
	Value string // an expression
	Function
}

// Dispatch declares a function that takes any regexp re, and calls the function of the case whose value an
// expression of re has. All cases must be for requests that differ from the matcher's only in their regexps.
func (m *Matcher) Dispatch(scope Scope, subject, expression string, cases []Case) Function {
	f := Function{TakesRegexp: true, TakesSecond: m.second().name != ""}
	body := "switch " + expression + " {\n"
	for _, c := range cases {
		body += fmt.Sprintf("case %s:\nreturn %s\n", c.Value, c.call("s", m.second().name))
	}
	if len(cases) == 1 {
		body = fmt.Sprintf("if %s == %s {\nreturn %s\n", expression, cases[0].Value, cases[0].call("s", m.second().name))
	}
	body += "}\n" + m.fallback()
	f.Name = scope.Declare(m.method.functionName(subject), func(name string) string {
		doc := comment(fmt.Sprintf("%s is re.%s. It has faster code for the regexps that take the most time.", name, m.Method))
		return formatted(fmt.Sprintf("%sfunc %s%s {\n%s\n}", doc, name, m.signature(f), body))
	})
	return f
}

func (f Function) call(text, second string) string {
	var re string
	if f.TakesRegexp {
		re = "re"
	}
	if !f.TakesSecond {
		second = ""
	}
	return f.Name + "(" + list(re, text, second) + ")"
}

func (m *Matcher) signature(f Function) string {
	typ, _ := m.method.text()
	params := list("s "+typ, m.second().name+" "+m.second().typ)
	if m.second().typ == typ {
		params = "s, " + m.second().name + " " + typ
	}
	if f.TakesRegexp {
		params = "re *regexp.Regexp, " + params
	}
	return "(" + params + ") " + m.method.resultType()
}

func (m *Matcher) fallback() string {
	return fmt.Sprintf("return re.%s(%s)", m.Method, list("s", m.second().value))
}

// comment writes a text as comment lines.
func comment(text string) string {
	const width = 100
	all, line := "", "//"
	for word := range strings.SplitSeq(text, " ") {
		if len(line)+len(word) >= width {
			all, line = all+line+"\n", "//"
		}
		line += " " + word
	}
	return all + line + "\n"
}

// formatted leaves code that does not parse as it is, for the type check of the rewrite to refuse.
func formatted(code string) string {
	const header = "package p\n\n"
	out, err := format.Source([]byte(header + code))
	if err != nil {
		return code
	}
	return strings.TrimSpace(strings.TrimPrefix(string(out), header))
}

func (w *writer) body(site Site) string {
	w.site, w.blocks = site, [][]string{nil}
	w.guards()
	guards := w.lines
	w.lines = nil
	switch {
	case w.Kind == Filter:
		w.filter()
	case !w.wholeAtOnce():
		w.scan()
	}
	for _, c := range w.classes {
		if strings.Contains(c.code, "\n") {
			guards = append(guards, fmt.Sprintf("%s := func(r rune) bool {\nreturn %s\n}", c.name, c.code))
		} else {
			guards = append(guards, fmt.Sprintf("%s := func(r rune) bool { return %s }", c.name, c.code))
		}
	}
	return strings.Join(append(guards, w.lines...), "\n")
}

func (w *writer) callRegexp() string {
	w.usesRegexp = true
	return w.fallback()
}

// guards hands to the regexp what the rest of the function cannot do.
func (w *writer) guards() {
	_, pkg := w.method.text()
	if w.site.Differs != "" {
		w.when(w.site.Differs, w.callRegexp())
	}
	if w.method.result == splitText && !w.NoLimit {
		w.when("n == 0", "return nil")
	}
	// This test is much quicker than an attempt at each character.
	if w.Kind == Scanner && !w.anchored && fixedPrefix(w.tree) == "" && fixedTexts(withoutEnd(w.tree), false) == nil {
		if texts := requiredTexts(w.tree); len(texts) == 1 {
			w.when("!"+w.testTexts(texts, false, false), w.noMatch())
		}
	}
	if w.longest > 0 {
		tooLong := fmt.Sprintf("len(s) > %d", w.longest)
		if w.startsAt != "" {
			tooLong += fmt.Sprintf(" && %s.Count(s, %s) > %d", pkg, w.method.literal(w.startsAt), mostAttempts)
		}
		w.line("// The code below can read parts of the text many times, which the regexp never does.")
		w.when(tooLong, w.callRegexp())
	}
	if w.method.expands && !w.HasTemplate && w.Kind != Filter {
		w.when(pkg+".IndexByte(with, '$') >= 0", w.callRegexp())
	}
}

// noMatch returns the statement that ends the function if nothing in the text matches.
func (w *writer) noMatch() string {
	switch {
	case w.Kind == Shortcut:
		return w.callRegexp()
	case w.method.result == yesOrNo:
		return "return false"
	case w.method.result == splitText:
		return "return []string{s}"
	case w.method.result == replacedText && w.method.bytes:
		return "return append([]byte(nil), s...)"
	case w.method.result == replacedText:
		return "return " + w.copyOf("s")
	case w.method.resultType() == "string":
		return `return ""`
	}
	return "return nil"
}

// copyOf keeps a result from holding a larger text in memory, as the regexp's own copy does.
func (w *writer) copyOf(text string) string {
	if w.site.CanClone {
		return "strings.Clone(" + text + ")"
	}
	return "string([]byte(" + text + "))"
}

// wholeAtOnce writes the patterns that need no steps, and reports whether this is one.
func (w *writer) wholeAtOnce() bool {
	if w.Kind != Scanner {
		return false
	}
	_, pkg := w.method.text()
	inner := withoutEnd(w.tree)
	toEnd := inner != w.tree
	texts := fixedTexts(inner, false)
	isOneText := len(texts) == 1 && texts[0] != "" && !w.anchored && !toEnd && !w.method.bytes
	set, isOneChar := oneChar(inner)
	switch {
	case isOneText && w.method.result == splitText:
		w.line("return strings.SplitN(s, %q, %s)", texts[0], w.second().value)
	case isOneText && w.method.result == replacedText && w.second().name == "with" && w.site.CanClone:
		w.line("return %s", w.copyOf(fmt.Sprintf("strings.ReplaceAll(s, %q, with)", texts[0])))
	case w.method.result != yesOrNo:
		return false
	case isOneChar && len(texts) != 1 && !w.anchored && !toEnd:
		w.line("return %s.IndexFunc(s, %s) >= 0", pkg, w.class(set, "inClass"))
	case texts != nil && (len(texts) <= mostSearched || w.anchored && toEnd):
		w.line("return %s", w.testTexts(texts, w.anchored, toEnd))
	case isRun(inner) && w.anchored && toEnd && inner.Min <= 1 && inner.Max == unbounded && !w.method.bytes:
		set, _ = oneChar(inner.Sub[0])
		w.line("for _, r := range s {\nif !%s(r) {\nreturn false\n}\n}", w.class(set, "inClass"))
		w.line("return %s", []string{"true", `s != ""`}[inner.Min])
	default:
		return false
	}
	return true
}

// withoutEnd returns n itself if it does not end in $.
func withoutEnd(n *node) *node {
	if items := itemsOf(n); len(items) > 0 && items[len(items)-1].Op == syntax.OpEndText {
		return concat(items[:len(items)-1]...)
	}
	return n
}

// mostSearched is the most texts that are searched for one after another.
const mostSearched = 6

// testTexts returns the condition that s holds one of the texts.
func (w *writer) testTexts(texts []string, atStart, atEnd bool) string {
	_, pkg := w.method.text()
	var tests []string
	for _, text := range texts {
		function := "Contains"
		switch {
		case atStart && atEnd && !w.method.bytes:
			tests = append(tests, "s == "+strconv.Quote(text))
			continue
		case atStart && atEnd:
			function = "Equal"
		case atStart:
			function = "HasPrefix"
		case atEnd:
			function = "HasSuffix"
		}
		tests = append(tests, fmt.Sprintf("%s.%s(s, %s)", pkg, function, w.method.literal(text)))
	}
	// A test that is there twice is one that go vet reports.
	slices.Sort(tests)
	return joinTerms(slices.Compact(tests), " || ")
}
