package patterns

import (
	"regexp/syntax"
	"slices"
	"strings"
)

// requirement is what every text with a match has: one of some texts, or else a character of a set.
type requirement struct {
	texts []string
	set   charset
}

func (r requirement) isMet(s string) bool {
	return strings.ContainsFunc(s, r.set.has) || slices.ContainsFunc(r.texts, func(text string) bool { return strings.Contains(s, text) })
}

// requirements returns those of a pattern that ordinary text may well fail.
func requirements(n *node) (found []requirement) {
	texts := requiredTexts(n)
	if texts != nil {
		found = append(found, requirement{texts: texts})
	}
	set := requiredChars(n)
	if set == nil || frequency(set) > frequency(letters) {
		return found
	}
	// One comparison then covers all characters beyond ASCII.
	if !set.within(ascii) {
		set = set.union(ascii.complement())
	}
	if texts == nil || !every(texts, func(text string) bool { return strings.ContainsFunc(text, set.has) }) {
		found = append(found, requirement{set: set})
	}
	return found
}

// frequency guesses how often ordinary text has a character of the set, in no unit.
func frequency(set charset) (sum int) {
	for c := range ascii[0].hi + 1 {
		switch {
		case !set.has(c):
		case c == ' ':
			sum += 20
		case digits.has(c) || strings.ContainsRune("acdeilmnoprstu.-", c):
			sum += 6
		case lower.has(c) || strings.ContainsRune(",/:_\n", c):
			sum += 3
		default:
			sum++
		}
	}
	if !set.within(ascii) {
		sum++
	}
	return sum
}

// requiredChars returns a rare set of which every match has a character, or nil.
func requiredChars(n *node) (best charset) {
	var candidates []charset
	switch n.Op {
	case syntax.OpAlternate:
		for _, sub := range n.Sub {
			set := requiredChars(sub)
			if set == nil {
				return nil
			}
			best = best.union(set)
		}
	case syntax.OpRepeat:
		if n.Min > 0 {
			return requiredChars(n.Sub[0])
		}
	case syntax.OpConcat:
		for _, sub := range n.Sub {
			candidates = append(candidates, requiredChars(sub))
		}
	default:
		candidates = charSets(n)
	}
	for _, set := range candidates {
		if set != nil && (best == nil || frequency(set) < frequency(best)) {
			best = set
		}
	}
	return best
}

// requiredTexts returns a few long texts of which every match has one, or nil.
func requiredTexts(n *node) (best []string) {
	shortest := func(texts []string) int {
		return len(slices.MinFunc(texts, func(a, b string) int { return len(a) - len(b) }))
	}
	if texts := fixedTexts(n, false); texts != nil && len(texts) <= mostSearched && shortest(texts) > 0 && n.Op != syntax.OpCharClass {
		return texts
	}
	for _, sub := range n.Sub {
		texts := requiredTexts(sub)
		switch {
		case n.Op == syntax.OpAlternate && (texts == nil || len(best)+len(texts) > mostSearched):
			return nil
		case n.Op == syntax.OpAlternate:
			best = append(best, texts...)
		case texts == nil || n.Op == syntax.OpRepeat && n.Min == 0:
		case best == nil || shortest(texts) > shortest(best):
			best = texts
		case shortest(texts) == shortest(best) && frequency(firstOfEach(texts)) < frequency(firstOfEach(best)):
			best = texts
		}
	}
	return best
}

func firstOfEach(texts []string) (set charset) {
	for _, text := range texts {
		first := []rune(text)[0]
		set = set.union(setOf(first, first))
	}
	return set
}

func (w *writer) filter() {
	_, pkg := w.method.text()
	if w.needs.texts != nil {
		w.when(w.testTexts(w.needs.texts, false, false), w.callRegexp())
	} else {
		w.line("// Every match has such a character.")
		w.when(pkg+".IndexFunc(s, "+w.class(w.needs.set, "isNeeded")+") >= 0", w.callRegexp())
	}
	w.line("%s", w.noMatch())
}
