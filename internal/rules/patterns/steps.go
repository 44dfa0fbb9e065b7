package patterns

import (
	"cmp"
	"fmt"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// This file writes steps as Go. The text is s, and the positions of groups go to the array m. Each step is mostly
// one call of a helper, which takes a position and returns the next. A step that fails gives -1, and every helper
// hands that on, so a sequence needs only one test, at its end.

// writer collects the body of one function.
type writer struct {
	*Matcher
	scope   Scope
	site    Site
	lines   []string
	blocks  [][]string // the variables that each open block has declared
	depth   int        // how many position variables are in use
	classes []namedClass
	// counters are the variables of the loops that are being written.
	counters []string
	// tooLong is set if a class has no short test.
	tooLong bool
	// usesRegexp is set if the function needs the regexp itself.
	usesRegexp bool
}

type namedClass struct {
	name, code string
}

func (w *writer) line(format string, args ...any) {
	w.lines = append(w.lines, fmt.Sprintf(format, args...))
}

func (w *writer) open(format string, args ...any) {
	w.line(format+" {", args...)
	w.blocks = append(w.blocks, nil)
}

func (w *writer) close() {
	w.line("}")
	w.blocks = w.blocks[:len(w.blocks)-1]
}

// when writes an if statement with one line in it.
func (w *writer) when(condition, then string) { w.line("if %s {\n%s\n}", condition, then) }

// set assigns to a variable, and declares it unless an open block has.
func (w *writer) set(name, value string) {
	switch {
	case name == value:
	case slices.Contains(slices.Concat(w.blocks...), name):
		w.line("%s = %s", name, value)
	default:
		w.line("%s := %s", name, value)
		w.blocks[len(w.blocks)-1] = append(w.blocks[len(w.blocks)-1], name)
	}
}

// numbered gives each depth its own variable of some kind.
func (w *writer) numbered(name string) string {
	if w.depth <= 1 {
		return name
	}
	return name + strconv.Itoa(w.depth)
}

// counter names the variable of a loop. It is free again once the function that is also returned is called.
func (w *writer) counter(name string) (string, func()) {
	for base, n := name, 2; slices.Contains(w.counters, name); n++ {
		name = base + strconv.Itoa(n)
	}
	w.counters = append(w.counters, name)
	return name, func() { w.counters = w.counters[:len(w.counters)-1] }
}

// position returns a variable that is free until the function that is also returned is called.
func (w *writer) position() (name string, release func()) {
	w.depth++
	name = "i" + strconv.Itoa(w.depth)
	if names := "jkpq"; w.depth <= len(names) {
		name = names[w.depth-1 : w.depth]
	}
	return name, func() { w.depth-- }
}

// class returns the name of a local function that tests for a set.
func (w *writer) class(set charset, otherwise string) string {
	code, name := set.condition(w.tables)
	w.tooLong = w.tooLong || code == ""
	if function, ok := strings.CutSuffix(code, "(r)"); ok && !strings.ContainsAny(function, " !") {
		return function
	}
	if i := slices.IndexFunc(w.classes, func(c namedClass) bool { return c.code == code }); i >= 0 {
		return w.classes[i].name
	}
	base := cmp.Or(name, otherwise)
	name = base
	for n := 2; slices.ContainsFunc(w.classes, func(c namedClass) bool { return c.name == name }); n++ {
		name = base + strconv.Itoa(n)
	}
	w.classes = append(w.classes, namedClass{name, code})
	return name
}

func (w *writer) run(from string, set charset, least, most int) string {
	return fmt.Sprintf("%s(s, %s, %s, %d, %d)", w.helper(scanRun), from, w.class(set, "inClass"), least, most)
}

// sequence writes steps that start at from, and leave their end in to. Those may be one variable.
func (w *writer) sequence(steps []*step, from, to string) {
	for _, s := range steps {
		if s.kind == markStep {
			w.line("m[%d] = %s", s.node.Cap, from)
			continue
		}
		w.step(s, from, to)
		from = to
	}
	w.set(to, from)
}

func (w *writer) step(s *step, from, to string) {
	switch s.kind {
	case assertStep:
		w.assertion(s.node.Op, from, to)
	case textStep:
		helper := scanText
		if s.fold {
			helper = scanFolded
		}
		w.set(to, fmt.Sprintf("%s(s, %s, %s)", w.helper(helper), from, quoteAll(s.texts)))
	case runStep:
		w.set(to, w.run(from, s.set, s.least, s.most))
		if s == w.skipped {
			w.skipTo("", to)
		}
	case loopStep:
		w.set(to, from)
		w.describe(s.node)
		w.loop(s, to)
	default:
		if s.kind == choiceStep {
			w.describe(s.node)
		}
		name, release := w.position()
		defer release()
		// Each try starts at the same place, so that must outlast them.
		if from == to {
			w.set(name, from)
			from = name
		}
		if s.kind == choiceStep {
			w.choice(s, from, to)
		} else {
			w.retry(s, from, to)
		}
	}
}

// usualSpelling undoes the longer forms in which package syntax prints a pattern.
var usualSpelling = strings.NewReplacer(
	`\\`, `\\`, `(?-m:$)`, `$`, `(?:)`, ``, `(?:`, `(`, `\A`, `^`, `[^\n]`, `.`, `{0,1}`, `?`, `{0,}`, `*`, `{1,}`, `+`,
	`[0-9]`, `\d`, `[0-9A-Z_a-z]`, `\w`, `[\t\n\f\r ]`, `\s`, `[^\t\n\f\r ]`, `\S`,
)

// describe names the part of the pattern that the next lines match, if that is short.
func (w *writer) describe(n *node) {
	if text := Brief(usualSpelling.Replace(n.String()), 100); w.depth == 0 && len(text) <= 70 && !strings.Contains(text, "(?") {
		w.line("// %s", text)
	}
}

func (w *writer) assertion(op syntax.Op, from, to string) {
	if op == syntax.OpWordBoundary {
		w.set(to, fmt.Sprintf("%s(s, %s)", w.helper(scanBoundary), from))
		return
	}
	w.set(to, from)
	var fails string
	switch op {
	case syntax.OpBeginText:
		fails = "@ != 0"
	case syntax.OpEndText:
		fails = "@ != len(s)"
	case syntax.OpBeginLine:
		fails = `@ > 0 && s[@-1] != '\n'`
	case syntax.OpEndLine:
		fails = `@ >= 0 && @ < len(s) && s[@] != '\n'`
	default:
		fails = w.helper(scanBoundary) + "(s, @) >= 0"
	}
	w.when(strings.ReplaceAll(fails, "@", to), to+" = -1")
}

func hasMark(steps []*step) bool {
	return anyStep(steps, func(s *step) bool { return s.kind == markStep })
}

// save keeps the groups as they are, if a try that fails could leave some set. It returns the statement that restores them.
func (w *writer) save(needed bool) string {
	if !needed {
		return ""
	}
	w.set(w.numbered("saved"), "m")
	return "m = " + w.numbered("saved")
}

func (w *writer) choice(s *step, from, to string) {
	restore := w.save(slices.ContainsFunc(s.bodies[:len(s.bodies)-1], hasMark))
	for i, body := range s.bodies {
		if i == 0 {
			w.sequence(body, from, to)
			continue
		}
		w.open("if %s < 0", to)
		if hasMark(s.bodies[i-1]) {
			w.line("%s", restore)
		}
		w.sequence(body, from, to)
		w.close()
	}
}

func (w *writer) loop(s *step, at string) {
	end, release := w.position()
	defer release()
	turns, done := w.counter("turns")
	defer done()
	body := s.bodies[0]
	switch {
	case s.least == s.most:
		w.open("for %[1]s := 0; %[1]s < %[2]d; %[1]s++", turns, s.most)
		w.sequence(body, at, at)
		w.close()
		return
	case s.most > 1:
		w.open("for %[1]s := 0; %[1]s < %[2]d; %[1]s++", turns, s.most)
	case s.least > 0:
		w.open("for %[1]s := 0; ; %[1]s++", turns)
	case s.most == unbounded:
		w.open("for")
	}

	// A group around the whole body is set once that has matched, and so needs no undoing.
	keep := ""
	for last := len(body) - 1; last > 0 && body[0].kind == markStep && body[last].kind == markStep; last -= 2 {
		group := body[0].node.Cap
		if body[last].node.Cap != group+1 {
			break
		}
		keep += fmt.Sprintf("m[%d], m[%d] = %s, %s\n", group, group+1, at, end)
		body = body[1:last]
	}
	keep += at + " = " + end
	restore := w.save(hasMark(body))
	w.sequence(body, at, end)
	if s.most == 1 {
		if restore != "" {
			keep += "\n} else {\n" + restore
		}
		w.when(end+" >= 0", keep)
		return
	}
	w.open("if %s < 0", end)
	if restore != "" {
		w.line("%s", restore)
	}
	if s.least > 0 {
		w.when(fmt.Sprintf("%s < %d", turns, s.least), at+" = -1")
	}
	w.line("break")
	w.close()
	w.line("%s", keep)
	w.close()
}

func (w *writer) retry(s *step, from, to string) {
	end, done := w.counter("end")
	defer done()
	body := s.bodies[0]
	// The groups that every try sets need no undoing.
	restore := w.save(anyStep(body, func(s *step) bool { return s.kind != retryStep && slices.ContainsFunc(s.bodies, hasMark) }))
	w.set(to, "-1")
	if isLazy(s.node) {
		w.line("// The run takes one more character at a time, until the rest matches.")
		shortest, within := from, ""
		if s.least > 0 {
			shortest = w.run(from, s.set, s.least, s.least)
		}
		if s.most != unbounded {
			w.set(w.numbered("longest"), w.run(from, s.set, 0, s.most))
			within = fmt.Sprintf(" && %s <= %s", end, w.numbered("longest"))
		}
		w.open("for %[1]s := %[2]s; %[3]s < 0 && %[1]s >= 0%[4]s; %[1]s = %[5]s", end, shortest, to, within, w.run(end, s.set, 1, 1))
	} else {
		w.line("// The run gives back one character at a time, until the rest matches.")
		w.open("for %[1]s := %[2]s; %[3]s < 0 && %[4]s; %[5]s", end, w.run(from, s.set, s.least, s.most), to, w.isLongEnough(s, from, end), w.back(s, end))
	}
	if restore != "" {
		w.line("%s", restore)
	}
	w.sequence(body, end, to)
	w.close()
	if s == w.skipped {
		w.open("if %s < 0", to)
		w.skipTo("end := "+w.run(from, s.set, 0, unbounded)+"; ", "end")
		w.close()
	}
}

// isLongEnough returns the condition that a run has its least count of characters.
func (w *writer) isLongEnough(s *step, from, end string) string {
	switch {
	case s.least == 0:
		return end + " >= " + from
	case s.least == 1:
		return end + " > " + from
	case s.set.within(ascii):
		return fmt.Sprintf("%s >= %s+%d", end, from, s.least)
	}
	return fmt.Sprintf("%[1]s >= 0 && %[1]s >= %[2]s", end, w.run(from, s.set, s.least, s.least))
}

// back returns the statement that shortens a run. One byte will do if the rest cannot match inside a character.
func (w *writer) back(s *step, end string) string {
	if rest := nodeOf(s.bodies[0]); s.set.within(ascii) || !mayBeEmpty(rest) && !firstChars(rest).has(utf8.RuneError) {
		return end + "--"
	}
	return fmt.Sprintf("%[1]s = %[2]s(s, %[1]s)", end, w.helper(stepBack))
}

// skipTo lets the search go on behind a run, as skippable explains.
func (w *writer) skipTo(init, end string) {
	if w.skipBack > 0 {
		end += "-" + strconv.Itoa(w.skipBack)
	}
	w.when(init+end+" > next", "next = "+end+" // if this attempt fails, so would one that starts within the run")
}
