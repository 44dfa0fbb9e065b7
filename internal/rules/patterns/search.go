package patterns

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
)

// This file writes the search around a matcher's steps, and the result of its method.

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
