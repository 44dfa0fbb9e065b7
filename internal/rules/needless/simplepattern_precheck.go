package needless

import (
	"fmt"
	"go/ast"
	"strings"

	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file is for a call that tries many regexps, of which few match, as a router or a list of rules does. Their patterns
// may be known only at run time, so the new code reads each pattern itself, once, for the texts that every match has.

const (
	// fewestTried is the fewest regexps that count as a list, and mostMatching the largest share of calls that may find a match.
	fewestTried  = 3
	mostMatching = 0.1
	// longestPrechecked bounds the search for the texts. An anchored regexp may read only the start of a long text.
	longestPrechecked = 512
	// mostPatterns and longestPattern bound the cache of what the patterns require.
	mostPatterns, longestPattern = 2048, 2048
)

const precheckedSuffix = "Prechecked"

// precheckedResults has, for each method that can be prechecked, its result type and what it returns if nothing matches.
var precheckedResults = map[string]struct{ typ, none string }{
	"MatchString":             {"bool", "false"},
	"FindString":              {"string", `""`},
	"FindStringIndex":         {"[]int", "nil"},
	"FindStringSubmatch":      {"[]string", "nil"},
	"FindStringSubmatchIndex": {"[]int", "nil"},
}

const precheckedCode = `// NAME is re.%[1]s(s). It skips the regexp if s lacks a text that every match has.
// A long s goes straight to the regexp, which may need to read only its start.
func NAME(re *regexp.Regexp, s string) %[2]s {
if len(s) <= %[4]d && !%[5]s(re, s) {
return %[3]s
}
return re.%[1]s(s)
}`

const mayMatchCode = `// NAME reports false only if s lacks a text that every match of re has.
func NAME(re *regexp.Regexp, s string) bool {
required := %[1]s(re.String())
for _, text := range required.exact {
if !%[2]s(s, text, false) {
return false
}
}
for _, text := range required.anyCase {
if !%[2]s(s, text, true) {
return false
}
}
return true
}`

// cacheCode does not use the engine's store, which copies its map for each new key: with hundreds of
// patterns, filling that takes longer than a short program runs. Parsing costs more than a match does, so a pattern
// that there is no room for is not parsed.
const cacheCode = `// NAMEResult has texts that every match of a pattern has: as they are, and in any case.
type NAMEResult struct{ exact, anyCase []string }

var (
NAMEByPattern sync.Map // of NAMEResult
NAMECount int32
)

// NAME reads each pattern only once. After %[1]d patterns it returns no texts for new ones.
func NAME(pattern string) (required NAMEResult) {
if hit, ok := NAMEByPattern.Load(pattern); ok {
return hit.(NAMEResult)
}
if len(pattern) > %[2]d || atomic.LoadInt32(&NAMECount) >= %[1]d {
return required
}
if tree, err := syntax.Parse(pattern, syntax.Perl); err == nil {
required = NAMEResult{%[3]s(nil, tree, 0), %[3]s(nil, tree, syntax.FoldCase)}
}
atomic.AddInt32(&NAMECount, 1)
NAMEByPattern.Store(string([]byte(pattern)), required) // a copy keeps no larger text alive
return required
}`

// mayContainCode gives up beyond ASCII, where a letter's other cases can have another length, as the Kelvin sign does for k.
// It serves both kinds of text, because the proof withholds a helper that no call reaches.
const mayContainCode = `// NAME reports whether s has text. With anyCase, it is also true for any s that is not ASCII.
func NAME(s, text string, anyCase bool) bool {
if !anyCase {
return strings.Contains(s, text)
}
for i := 0; i < len(s); i++ {
if s[i] >= utf8.RuneSelf {
return true
}
if s[i]|0x20 == text[0]|0x20 && len(s)-i >= len(text) && strings.EqualFold(s[i:i+len(text)], text) {
return true
}
}
return false
}`

// requiredTextsCode has to hold for a regexp from CompilePOSIX too, whose source it reads as Perl's. The two differ
// in what a repetition such as a+? means, so it looks into none.
const requiredTextsCode = `// NAME appends the literal texts that every match of re has: those whose flag FoldCase equals fold.
func NAME(texts []string, re *syntax.Regexp, fold syntax.Flags) []string {
switch re.Op {
case syntax.OpConcat, syntax.OpCapture:
for _, sub := range re.Sub {
texts = NAME(texts, sub, fold)
}
case syntax.OpLiteral:
// In a pattern, U+FFFD also matches any byte that is not valid UTF-8.
if text := string(re.Rune); re.Flags&syntax.FoldCase == fold && !strings.Contains(text, "\uFFFD") {
texts = append(texts, text)
}
}
return texts
}`

// triedInTurn returns the counts of the call, if they show that it runs several regexps again and again, on short texts that seldom match.
func (s *patternSite) triedInTurn() *values.Call {
	_, isHandled := precheckedResults[s.method]
	share, isCounted := s.matchShare()
	if !isHandled || !isCounted || share > mostMatching || strings.Contains(s.f.Decl.Name.Name, precheckedSuffix) {
		return nil
	}
	counts := s.f.CountedCall(s.Node().(*ast.CallExpr))
	if text := counts.Arg(0); text == nil || text.MedianLen > longestPrechecked {
		return nil
	}
	// A regexp that is compiled for one use has nothing to gain from what is known of its pattern.
	if regexps := counts.Receiver; regexps == nil || regexps.Many || regexps.Distinct < fewestTried || counts.N < 2*int64(regexps.Distinct) {
		return nil
	}
	return counts
}

// prechecks returns the rewrite for regexps that are tried in turn, or none.
func (s *patternSite) prechecks() []func(*engine.Rewriter) error {
	if s.triedInTurn() == nil {
		return nil
	}
	return []func(*engine.Rewriter) error{s.precheck}
}

// confirmTriedInTurn is confirm for a site none of whose patterns is a constant.
func (s *patternSite) confirmTriedInTurn() bool {
	counts := s.triedInTurn()
	if counts == nil {
		return false
	}
	s.Message = fmt.Sprintf("%s runs the regexp engine for each of %d regexps, and most cannot match", s.f.Brief(s.receiver, "this call"), counts.Receiver.Distinct)
	s.Advice = "first look for the texts that every match of a regexp has, and run {call} only if they are there"
	s.Rewrite, s.Variants = s.precheck, nil
	return true
}

func (s *patternSite) precheck(r *engine.Rewriter) error {
	pos := s.Node().Pos()
	if err := r.KeepsInitOrder(); err != nil {
		return err
	}
	collect := r.Helper(requiredTextsCode, pos, "appendRequiredTexts")
	texts := r.Helper(fmt.Sprintf(cacheCode, mostPatterns, longestPattern, collect), pos, "cachedTexts")
	mayMatch := r.Helper(fmt.Sprintf(mayMatchCode, texts, r.Helper(mayContainCode, pos, "mayContain")), pos, "mayMatch")
	result := precheckedResults[s.method]
	code := fmt.Sprintf(precheckedCode, s.method, result.typ, result.none, longestPrechecked, mayMatch)
	r.Replace(s.Node(), r.Helper(code, pos, query.LowerFirst(s.method)+precheckedSuffix)+"(", s.receiver, ", ", s.text(r), ")")
	r.Warn("each call of %s costs one look-up more than before, which is lost on a pattern that has no literal text", query.ShortExpr(s.receiver))
	return r.Done("skip %s for text that lacks a part of every match", r.Brief(s.receiver, "each regexp"))
}
