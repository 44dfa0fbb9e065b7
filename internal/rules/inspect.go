package rules

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

var transformToInspect = &Rule{
	Name:    "transform-to-inspect",
	Message: "a whole value is transformed only to test it or to take one piece",
	Advice:  "ask the question of the original, with Cut, Count, EqualFold or the like",
	Manual: Manual{
		Mechanism: "ToLower, Split, Fields, ReplaceAll and FindAll go through all of their input and allocate a result of its size. " +
			"Code that then tests a prefix, counts the pieces or takes one of them pays for the rest too. The strings package " +
			"can answer those questions in place, and stops as soon as it knows.",
		Gain:   "37 times faster on a 100-byte link",
		Before: "if strings.HasPrefix(strings.ToLower(link), \"https:\") {\n\thost := strings.Split(link[6:], \"?\")[0]\n\tvisit(host)\n}",
		After:  "if len(link) >= 6 && strings.EqualFold(link[:6], \"https:\") {\n\thost, _, _ := strings.Cut(link[6:], \"?\")\n\tvisit(host)\n}",
		RewrittenWhen: "a string changes case for a test of its start, its end or a constant; a split string is counted, ranged over, " +
			"joined again, or read at fixed places; or a pattern's matches are only tested for being there.",
		WithheldWhen: []string{
			"EqualFold would part from ToLower or ToUpper, as it does on İ, ı, ſ and the Kelvin sign",
			"the separator can be empty, which splits by character",
			"the value is a []byte, which can change while it is read",
			"the go line of go.mod is too old for Cut, min or SplitSeq",
			"a helper builds the value: it takes a second helper that answers the question",
		},
	},
	find: findInspections,
}

var (
	caseChangers  = inStringsAndBytes("ToLower", "ToUpper")
	textSplitters = inStringsAndBytes("Split", "SplitN", "SplitAfter", "Fields", "FieldsFunc")
	textReplacers = append(inStringsAndBytes("Replace", "ReplaceAll", "Map", "Join"), "(*strings.Replacer).Replace", "(*regexp.Regexp).ReplaceAllString")
	edgeTests     = inStringsAndBytes("HasPrefix", "HasSuffix")
)

func findInspections(f *function) []*site {
	var sites []*site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call := c.Node().(*ast.CallExpr)
		var s *site
		switch name := f.callee(call); {
		case len(call.Args) > 0 && is[*types.Tuple](f.typeOf(call.Args[0])):
		case slices.Contains(caseChangers, name):
			s = f.caseInspection(c)
		case slices.Contains(textSplitters, name):
			s = f.splitInspection(c)
		case slices.Contains(textReplacers, name):
			s = f.replaceInspection(c)
		case strings.HasPrefix(name, "(*regexp.Regexp).Find"):
			s = f.matchInspection(c)
		case name == "slices.Collect" || name == "slices.Sorted":
			s = f.listInspection(c, calling(name))
		default:
			s = f.helperInspection(c)
		}
		// A transform that is the same on every turn of a loop is better moved out of it.
		if s != nil && (len(f.invariantLoops(c, f.inputsOf(call))) == 0 || !f.seemsRepeatable(call)) {
			if s.nodes = []ast.Node{call}; s.mechanism == nil {
				s.mechanism = calling(frameName(f.callee(call)))
			}
			sites = append(sites, s)
		}
	}
	return sites
}

// frameName spells a callee as a profile does: (*regexp.Regexp).Find is regexp.(*Regexp).Find.
func frameName(callee string) string {
	if rest, ok := strings.CutPrefix(callee, "(*"); ok {
		return strings.Replace(rest, ".", ".(*", 1)
	}
	return callee
}

// testsEdge reports whether the text at c is tested for how it starts or ends.
func (f *function) testsEdge(c cursor) bool {
	return f.argumentOf(c, edgeTests...) != nil && c.ParentEdgeIndex() == 0
}

func (f *function) testsEquality(c cursor) bool {
	_, op := comparedWith(c)
	return op == token.EQL || op == token.NEQ || f.argumentOf(c, "bytes.Equal") != nil
}

// inspects reports whether a reader satisfies test, or hands the value to a helper whose readers all do.
func (f *function) inspects(c cursor, test func(*function, cursor) bool) bool {
	if test(f, c) {
		return true
	}
	inner, read := f.parameterReading(c)
	return read.all(func(c cursor) bool { return test(inner, c) })
}

// readOnEachTurn reports whether a value that is made once is read in a loop, which repays its making.
func readOnEachTurn(made cursor, read reading) bool {
	return slices.ContainsFunc(read.at, func(use cursor) bool {
		return bodyOf(use) != bodyOf(made) || len(loopsAround(use)) > len(loopsAround(made))
	})
}

func (f *function) caseInspection(c cursor) *site {
	call, read := c.Node().(*ast.CallExpr), f.readingOf(c)
	subject, change := f.brief(call.Args[0], "the text"), f.text(call.Fun)
	if is[*ast.SliceExpr](f.originOf(call.Args[0])) && !read.all(f.testsEquality) {
		return nil // it is only a part already
	}
	searches := func(f *function, c cursor) bool {
		return f.testsEdge(c) || f.testsEquality(c) || (f.argumentOf(c, inStringsAndBytes("Contains")...) != nil && c.ParentEdgeIndex() == 0)
	}
	switch {
	case read.all(func(c cursor) bool { return f.inspects(c, (*function).testsEdge) }):
		return &site{
			message: fmt.Sprintf("%s goes through all of %s, and only its start or end is tested", change, subject),
			advice:  fmt.Sprintf("cut from %s as many bytes as the test needs, and compare those with EqualFold", subject),
			rewrite: func(r *rewriter) error { return r.foldEdge(call, read) },
		}
	case readOnEachTurn(c, read) || len(read.at) > 2:
		return nil
	case read.all(f.testsEquality):
		return &site{
			message: fmt.Sprintf("%s makes a copy of %s only to compare it", change, subject),
			advice:  fmt.Sprintf("compare %s with EqualFold, which copies nothing and stops at the first difference", subject),
			rewrite: func(r *rewriter) error { return r.foldWhole(call, read) },
		}
	case read.all(func(c cursor) bool { return f.inspects(c, searches) }):
		return &site{
			message: fmt.Sprintf("%s makes a copy of %s only to search it", change, subject),
			advice:  fmt.Sprintf("search %s in place, with EqualFold at each likely start, or change its case once where it is stored", subject),
			rewrite: refuse("the standard library has no search that ignores case"),
		}
	}
	return nil
}

// caseTarget is an ASCII constant that text is compared with after a change of case.
type caseTarget struct {
	length, widest int  // its bytes, and the most that can turn into it
	foldsAlike     bool // EqualFold accepts just what the change of case does
}

// Four letters beyond ASCII meet it. ToLower takes İ to i and the Kelvin sign to k; ToUpper takes ı to I
// and ſ to S. EqualFold knows only the Kelvin sign and ſ.
func (f *function) caseTarget(change *ast.CallExpr, e ast.Expr) (t caseTarget, ok bool) {
	text, ok := f.constString(e)
	if !ok || strings.ContainsFunc(text, func(r rune) bool { return r > 127 }) {
		return t, false
	}
	n := len(text)
	if f.callee(change) == "strings.ToLower" {
		return caseTarget{n, n + strings.Count(text, "i") + 2*strings.Count(text, "k"), !strings.ContainsAny(text, "is")}, text == strings.ToLower(text)
	}
	return caseTarget{n, n + strings.Count(text, "I") + strings.Count(text, "S"), !strings.ContainsAny(text, "IK")}, text == strings.ToUpper(text)
}

func (r *rewriter) foldEdge(call *ast.CallExpr, read reading) error {
	switch {
	case !strings.HasPrefix(r.callee(call), "strings."):
		return withhold("whet rewrites this only for strings")
	case !read.exact || !read.all(r.testsEdge):
		return withhold("the text is tested in a helper, or its variable is set more than once")
	case !r.isNamePath(call.Args[0]):
		return withhold("the text would be computed twice: put it in a variable first")
	}
	s, first, widest := r.text(call.Args[0]), read.at[0].Parent().Node().(*ast.CallExpr), 0
	atEnd, length := r.callee(first) == "strings.HasSuffix", r.builtin("len", call.Pos())+"("+s+")"
	var limit string
	for _, use := range read.at {
		test := use.Parent().Node().(*ast.CallExpr)
		target, known := r.caseTarget(call, test.Args[1])
		switch {
		case r.callee(test) != r.callee(first):
			return withhold("both its start and its end are tested")
		case known && read.holder == nil && target.widest == target.length:
			part := fmt.Sprintf("%s[:%d]", s, target.length)
			if atEnd {
				part = fmt.Sprintf("%s[%s-%d:]", s, length, target.length)
			}
			fold := fmt.Sprintf("%sEqualFold(%s, %s)", r.pkg("strings", call.Pos()), part, r.text(test.Args[1]))
			r.replaceTest(use.Parent(), fmt.Sprintf("%s >= %d && %s", length, target.length, fold), fmt.Sprintf("%s < %d || !%s", length, target.length, fold))
			return r.done("compare only the tested part of %s", s)
		case known:
			widest = max(widest, target.widest)
			limit = fmt.Sprint(widest)
		case read.holder == nil && (r.isNamePath(test.Args[1]) || r.isConst(test.Args[1])):
			limit = fmt.Sprintf("%sUTFMax*len(%s)", r.pkg("unicode/utf8", call.Pos()), r.text(test.Args[1]))
		default:
			return withhold("the length that is tested is not known where the case changes")
		}
	}
	if !r.allows("go1.21") {
		return withhold("letters such as İ change their length with their case, and the cut that allows for it needs min, from Go 1.21")
	}
	if atEnd {
		r.replace(call.Args[0], fmt.Sprintf("%s[%s(0, %s-%s):]", s, r.builtin("max", call.Pos()), length, limit))
	} else {
		r.replace(call.Args[0], fmt.Sprintf("%s[:%s(%s, %s)]", s, r.builtin("min", call.Pos()), length, limit))
	}
	return r.done("change the case of only the tested part of %s", s)
}

func (r *rewriter) foldWhole(call *ast.CallExpr, read reading) error {
	other, op := comparedWith(read.at[0])
	if read.holder != nil || other == nil {
		return withhold("the copy is a []byte or is kept in a variable, and EqualFold differs on a few letters beyond ASCII")
	}
	target, known := r.caseTarget(call, other)
	s := r.text(call.Args[0])
	yes := fmt.Sprintf("%sEqualFold(%s, %s)", r.pkg("strings", call.Pos()), s, r.text(other))
	no := "!" + yes
	switch {
	case known && target.foldsAlike:
	case known && target.widest == target.length && r.isNamePath(call.Args[0]):
		length := r.builtin("len", call.Pos()) + "(" + s + ")"
		yes, no = fmt.Sprintf("%s == %d && %s", length, target.length, yes), fmt.Sprintf("%s != %d || %s", length, target.length, no)
	default:
		return withhold("EqualFold and %s differ on a few letters beyond ASCII, such as İ: change it if those cannot occur or do not matter", r.text(call.Fun))
	}
	if op == token.NEQ {
		yes, no = no, yes
	}
	r.replaceTest(read.at[0].Parent(), yes, no)
	return r.done("compare %s with EqualFold", s)
}

func (f *function) replaceInspection(c cursor) *site {
	call, read := c.Node().(*ast.CallExpr), f.readingOf(c)
	tests := func(f *function, c cursor) bool {
		other, _ := comparedWith(c)
		return f.testsEdge(c) || f.argumentOf(c, "len", "unicode/utf8.RuneCountInString") != nil || (f.testsEquality(c) && other != nil && f.isConst(other))
	}
	if readOnEachTurn(c, read) || !read.all(func(c cursor) bool { return f.inspects(c, tests) }) {
		return nil
	}
	return &site{
		message: fmt.Sprintf("%s builds a new text that is only measured or tested", f.brief(call.Fun, "the call")),
		advice:  fmt.Sprintf("work out %s from the original: Count gives a length, and Trim or a loop answers a test", f.brief(read.at[0].Parent().Node().(ast.Expr), "the answer")),
		rewrite: refuse("the equivalent test depends on what is replaced or joined"),
	}
}

func (f *function) matchInspection(c cursor) *site {
	call, read := c.Node().(*ast.CallExpr), f.readingOf(c)
	method := strings.TrimPrefix(f.callee(call), "(*regexp.Regexp).")
	all := strings.HasPrefix(method, "FindAll")
	if methodOperand(call) == nil || f.info.Types[methodOperand(call)].IsType() || strings.Contains(method, "Reader") || (!all && !strings.Contains(method, "Submatch")) {
		return nil
	}
	if limit, ok := f.constInt(call.Args[len(call.Args)-1]); all && (!ok || limit >= 0) {
		return nil
	}
	match := "Match"
	if strings.Contains(method, "String") {
		match = "MatchString"
	}
	if read.all(func(c cursor) bool { test, _ := f.presenceTest(c); return test.Valid() }) {
		return &site{
			message: method + " collects what matches, only to learn whether anything does",
			advice:  fmt.Sprintf("call %s.%s, which records nothing and stops at the first match", f.brief(methodOperand(call), "the pattern"), match),
			rewrite: func(r *rewriter) error {
				if read.holder != nil {
					return withhold("the matches are kept in %s", read.holder.Name())
				}
				test, present := r.presenceTest(read.at[0])
				yes := fmt.Sprintf("%s%s(%s)", r.text(methodOperand(call)), r.methodTwin(call, "(*regexp.Regexp)."+match), r.text(call.Args[0]))
				no := "!" + yes
				if !present {
					yes, no = no, yes
				}
				r.replaceTest(test, yes, no)
				return r.done("test with %s", match)
			},
		}
	}
	if use := f.piecesUsed(read); all && use.fixed() && use.highest >= 0 {
		return &site{
			message: fmt.Sprintf("%s finds every match, and %d would do", method, use.needed()),
			advice:  fmt.Sprintf("pass %d as the limit of %s", use.needed(), method),
			rewrite: func(r *rewriter) error {
				if !read.exact {
					return withhold("%s is also set elsewhere", read.holder.Name())
				}
				r.replace(call.Args[1], fmt.Sprint(use.needed()))
				return r.done("stop %s at the last match that is used", method)
			},
		}
	}
	return nil
}

// presenceTest returns the comparison that asks whether the list at c is nil or empty, and whether it holds if it is not.
func (f *function) presenceTest(c cursor) (test cursor, present bool) {
	if other, op := comparedWith(c); other != nil && f.info.Types[other].IsNil() {
		return c.Parent(), op == token.NEQ
	}
	if t, ok := f.lengthTest(c); ok && t.holds(0) != t.holds(1) && t.holds(1) == t.holds(2) && t.bound <= 1 {
		return t.at, t.holds(1)
	}
	return cursor{}, false
}

// helperInspection finds a helper that builds a list or a text for a caller that wants little of it.
func (f *function) helperInspection(c cursor) *site {
	helper := f.calledBy(c.Node().(*ast.CallExpr))
	if helper == nil || helper.lastResult() == nil {
		return nil
	}
	result := helper.lastResult()
	made := helper.originOf(result)
	var s *site
	switch {
	case helper.callTo(made, caseChangers...) != nil && f.readingOf(c).all(f.testsEdge):
		s = &site{
			message:   helper.Decl.Name.Name + " changes the case of a whole text, and only its start or end is tested",
			advice:    "cut as many bytes as the test needs, and compare those with EqualFold",
			rewrite:   refuse("the case changes in a helper"),
			mechanism: helper.entering(),
		}
	case helper.callTo(made, textSplitters...) != nil && len(helper.Decl.Body.List) <= 2, helper.gathers(result):
		s = f.listInspection(c, helper.entering())
	}
	if s != nil {
		s.lifts = true
	}
	return s
}

// gathers reports whether e is a local slice that a loop fills, in a function that does nothing else.
func (f *function) gathers(e ast.Expr) bool {
	v := f.variable(e)
	return v != nil && v.Kind() == types.LocalVar && is[*types.Slice](v.Type().Underlying()) &&
		slices.ContainsFunc(v.uses, func(use cursor) bool {
			return f.argumentOf(use, "append") != nil && use.ParentEdgeIndex() == 0 && len(loopsAround(use)) > 0
		}) && f.seemsToOnlyCompute(f.Decl.Body)
}

func (f *function) listInspection(c cursor, m mechanism) *site {
	read, maker := f.readingOf(c), f.brief(c.Node().(*ast.CallExpr).Fun, "the call")
	s := &site{mechanism: m, rewrite: refuse("it takes a function that answers the question without the list")}
	switch use := f.piecesUsed(read); {
	case readOnEachTurn(c, read) || use.other || use.ranged || use.joined || use.last || len(read.at) == 0:
		return nil
	case use.searched:
		s.message, s.advice = maker+" builds a whole list only to look for one item", "look for the item where "+maker+" gets its items, and stop at the first"
	case use.highest < 0:
		s.message, s.advice = maker+" builds a whole list only for its length", "count the items where "+maker+" gets them, without keeping them"
	case use.highest == 0:
		s.message, s.advice = maker+" builds a whole list, and only its first item is read", "find that item in one pass over what "+maker+" reads, without keeping the rest"
	default:
		return nil
	}
	return s
}
