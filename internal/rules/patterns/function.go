package patterns

import (
	"fmt"
	"go/format"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
)

// This file writes a matcher's function: the search around its steps, and the result of its method.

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
		Scanner:  ", written out for speed:",
		Filter:   ". It skips the regexp for text that cannot match:",
		Shortcut: ". It accepts the plainest matches without the regexp:",
	}[m.Kind]
	f.Name = scope.Declare(m.method.functionName(site.Subject)+m.suffix, func(name string) string {
		return formatted(fmt.Sprintf("%s//\n//\t%s\nfunc %s%s {\n%s\n}", comment(name+" "+doc), Brief(m.Pattern, 160), name, m.signature(f), body))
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

func (w *writer) findsMany() bool { return w.method.result != yesOrNo && w.method.result != firstMatch }

// scan writes one attempt at the start of the text, or a search that makes one at each place.
func (w *writer) scan() {
	w.startResult()
	start := "0"
	if !w.anchored {
		start = "start"
		w.openSearch()
	}
	if groups := w.groupCount(); groups > 0 && (w.method.indexes || w.method.groups && w.method.bytes) {
		w.line("m := [...]int{%s}", strings.TrimSuffix(strings.Repeat("-1, ", 2*groups+2), ", "))
	} else if groups > 0 {
		w.line("var m [%d]int", 2*groups+2)
	}
	steps, matched := w.steps, "i >= 0"
	if last := len(steps) - 1; last >= 0 && steps[last].node.Op == syntax.OpEndText {
		steps, matched = steps[:last], "i == len(s)"
	}
	w.sequence(steps, start, "i")

	switch {
	case w.anchored && w.method.result == yesOrNo && w.Kind == Shortcut:
		w.line("return %s || %s", matched, strings.TrimPrefix(w.callRegexp(), "return "))
		return
	case w.anchored && w.method.result == yesOrNo:
		w.line("return %s", matched)
		return
	case w.anchored && w.isFull() != "":
		matched += " && " + strings.Replace(w.isFull(), "==", "!=", 1)
	case !w.anchored && w.findsMany() && mayBeEmpty(w.tree):
		w.line("// An empty match right behind another does not count.")
		matched += " && (i > last || start == 0)"
	}
	w.open("if %s", matched)
	w.takeMatch(start)
	w.close()
	if !w.anchored {
		w.close()
	}
	w.endResult()
}

// groupCount returns the number of the last group that the result depends on.
func (w *writer) groupCount() (last int) {
	for group := range w.regexp.NumSubexp() + 1 {
		if w.wants(group) {
			last = group
		}
	}
	return last
}

// isFull returns the condition that the limit on matches is reached, if there is a limit.
func (w *writer) isFull() string {
	switch {
	case w.second().name != "n":
		return ""
	case w.method.result == splitText:
		return "len(out)+1 == n"
	}
	return "len(out) == n"
}

// openSearch starts the loop over the places at which a match can start. No attempt is made in front of next.
func (w *writer) openSearch() {
	_, pkg := w.method.text()
	prefix, first := fixedPrefix(w.tree), firstChars(w.tree)
	var cannotStart []string
	if code, _ := first.condition(w.tables); prefix == "" && !mayBeEmpty(w.tree) && code != "" && code != "true" {
		cannotStart = []string{"!" + w.class(first, "canStart") + "(r)"}
	}
	char := "_"
	if cannotStart != nil {
		char = "r"
	}
	switch {
	case prefix != "":
		w.open("for next := 0; ;")
		w.line("start := %s.Index(s[next:], %s)", pkg, w.method.literal(prefix))
		w.when("start < 0", "break")
		w.line("start += next\nnext = start + 1")
	case w.method.bytes || mayBeEmpty(w.tree):
		decode, within := "utf8.DecodeRuneInString", "<"
		if w.method.bytes {
			decode = "utf8.DecodeRune"
		}
		if mayBeEmpty(w.tree) {
			within = "<="
		}
		w.open("for start, next := 0, 0; start %s len(s); start = next", within)
		w.line("%s, size := %s(s[start:])\nnext = start + size", char, decode)
		if mayBeEmpty(w.tree) {
			w.when("size == 0", "next++")
		}
	default:
		if w.findsMany() || w.skipped != nil {
			w.line("next := 0")
			cannotStart = slices.Insert(cannotStart, 0, "start < next")
		}
		w.open("for %s := range s", strings.TrimSuffix("start, "+char, ", _"))
	}
	if cannotStart != nil {
		w.when(strings.Join(cannotStart, " || "), "continue")
	}
	if w.isFull() != "" {
		w.when(w.isFull(), "break")
	}
}

func (w *writer) startResult() {
	switch {
	case !w.findsMany():
		return
	case w.method.result == replacedText && !w.method.bytes:
		w.line("out := make([]byte, 0, 128)")
	default:
		w.line("var out %s", w.method.resultType())
	}
	if w.keepsLast() {
		w.line("last := 0 // where the last match ended")
	}
}

func (w *writer) keepsLast() bool {
	return w.method.result != allMatches || !w.anchored && mayBeEmpty(w.tree)
}

// takeMatch writes what is done with a match from start to i.
func (w *writer) takeMatch(start string) {
	switch w.method.result {
	case yesOrNo:
		w.line("return true")
		return
	case firstMatch:
		w.line("return %s", w.match(start))
		return
	case allMatches:
		w.line("out = append(out, %s)", w.match(start))
	case splitText:
		w.line("out = append(out, s[last:%s])", start)
	case replacedText:
		if !w.anchored {
			w.line("out = append(out, s[last:start]...)")
		}
		for _, part := range w.replacement(start) {
			w.line("out = append(out, %s...)", part)
		}
	}
	switch {
	case w.anchored && w.keepsLast():
		w.line("last = i")
	case w.anchored:
	case mayBeEmpty(w.tree):
		w.line("last = i")
		w.when("i > start", "next = i")
	case w.keepsLast():
		w.line("last, next = i, i")
	default:
		w.line("next = i")
	}
}

func sliceFrom(start string) string { return "s[" + strings.TrimPrefix(start, "0") + ":i]" }

// match returns one match as the method gives it.
func (w *writer) match(start string) string {
	typ, _ := w.method.text()
	text := sliceFrom(start)
	if w.method.bytes {
		text = strings.Replace(text, ":i", ":i:i", 1)
	}
	switch {
	case w.groupCount() > 0:
		w.line("m[0], m[1] = %s, i", start)
		if w.method.indexes {
			return "append([]int(nil), m[:]...)"
		}
		return w.helper(submatches) + "(s, m[:])"
	case w.method.indexes:
		return "[]int{" + start + ", i}"
	case w.method.groups:
		return "[]" + typ + "{" + text + "}"
	}
	return text
}

func (w *writer) replacement(start string) (parts []string) {
	switch {
	case w.method.calls:
		return []string{"replace(" + sliceFrom(start) + ")"}
	case w.template == nil:
		return []string{"with"}
	}
	for _, p := range w.template {
		switch {
		case p.group == 0:
			parts = append(parts, sliceFrom(start))
		case p.group > 0:
			parts = append(parts, fmt.Sprintf("s[m[%d]:m[%d]]", 2*p.group, 2*p.group+1))
		case p.text != "":
			parts = append(parts, strconv.Quote(p.text))
		}
	}
	return parts
}

func (w *writer) endResult() {
	switch {
	case w.method.result == allMatches:
		w.line("return out")
	case w.method.result == splitText:
		w.line("return append(out, s[last:])")
	case w.method.result == replacedText && w.method.bytes:
		w.line("return append(out, s[last:]...)")
	case w.method.result == replacedText:
		w.line("return string(append(out, s[last:]...))")
	default:
		w.line("%s", w.noMatch())
	}
}
