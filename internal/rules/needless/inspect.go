package needless

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/identity"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/unused"
)

var TransformToInspect = &engine.Rule{
	Name:    "transform-to-inspect",
	Message: "a whole value is transformed only to test it or to take one piece",
	Advice:  "in place of {call}, ask the question of the original, with Cut, Count, EqualFold or the like",
	Manual: engine.Manual{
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
			"the loop over the pieces looks at its callers, as log.Output does, and Cut cannot stand in for the iterator",
			"a URL, an address or an encoded text is parsed only to be validated: a quicker test has to be written for the forms that you get",
			"a helper builds the value, and is too long or does too much for whet to derive one that counts or stops early",
		},
	},
	Find: findInspections,
}

var (
	caseChangers  = query.InStringsAndBytes("ToLower", "ToUpper")
	textSplitters = query.InStringsAndBytes("Split", "SplitN", "SplitAfter", "Fields", "FieldsFunc")
	textReplacers = append(query.InStringsAndBytes("Replace", "ReplaceAll", "Map", "Join"), "(*strings.Replacer).Replace", "(*regexp.Regexp).ReplaceAllString")
	edgeTests     = query.InStringsAndBytes("HasPrefix", "HasSuffix")
)

func findInspections(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call := c.Node().(*ast.CallExpr)
		var s *engine.Site
		switch name := f.Callee(call); {
		case len(call.Args) > 0 && query.Is[*types.Tuple](f.TypeOf(call.Args[0])):
		case slices.Contains(caseChangers, name):
			s = caseInspection(f, c)
		case slices.Contains(textSplitters, name):
			s = splitInspection(f, c)
		case slices.Contains(textReplacers, name):
			s = replaceInspection(f, c)
		case strings.HasPrefix(name, "(*regexp.Regexp).Find"):
			s = matchInspection(f, c)
		case slices.Contains(buildingParsers, name):
			s = parseInspection(f, c)
		case name == "slices.Collect" || name == "slices.Sorted":
			s = listInspection(f, c, engine.Calling(name))
		default:
			s = helperInspection(f, c)
		}
		// A transform that is the same on every turn of a loop is better moved out of it.
		if s != nil && (len(guess.InvariantLoops(f, c, f.InputsOf(call))) == 0 || !guess.Repeatable(f, call)) {
			s.Nodes = []ast.Node{call}
			if s.Mechanism == nil {
				s.Mechanism = engine.Calling(engine.FrameName(f.Callee(call)))
			}
			sites = append(sites, s)
		}
	}
	return identity.Add(f, identity.Inspection, sites)
}

// testsEdge reports whether the text at c is tested for how it starts or ends.
func testsEdge(f *query.Function, c query.Cursor) bool {
	return f.ArgumentOf(c, edgeTests...) != nil && c.ParentEdgeIndex() == 0
}

func testsEquality(f *query.Function, c query.Cursor) bool {
	_, op := query.ComparedWith(c)
	return op == token.EQL || op == token.NEQ || f.ArgumentOf(c, "bytes.Equal") != nil
}

// inspects reports whether a reader satisfies test, or hands the value to a helper whose readers all do.
func inspects(f *query.Function, c query.Cursor, test func(*query.Function, query.Cursor) bool) bool {
	if test(f, c) {
		return true
	}
	inner, read := f.ParameterReading(c)
	return read.All(func(c query.Cursor) bool { return test(inner, c) })
}

// readOnEachTurn reports whether a value that is made once is read in a loop, which repays its making.
func readOnEachTurn(made query.Cursor, read query.Reading) bool {
	return slices.ContainsFunc(read.At, func(use query.Cursor) bool {
		return query.BodyOf(use) != query.BodyOf(made) || len(query.LoopsAround(use)) > len(query.LoopsAround(made))
	})
}

func caseInspection(f *query.Function, c query.Cursor) *engine.Site {
	call, read := c.Node().(*ast.CallExpr), f.ReadingOf(c)
	subject, change := f.Brief(call.Args[0], "the text"), f.Text(call.Fun)
	if query.Is[*ast.SliceExpr](f.OriginOf(call.Args[0])) && !read.All(func(x query.Cursor) bool { return testsEquality(f, x) }) {
		return nil // it is only a part already
	}
	searches := func(f *query.Function, c query.Cursor) bool {
		return testsEdge(f, c) || testsEquality(f, c) ||
			(f.ArgumentOf(c, query.InStringsAndBytes("Contains")...) != nil && c.ParentEdgeIndex() == 0)
	}
	switch {
	case read.All(func(c query.Cursor) bool { return inspects(f, c, testsEdge) }):
		return &engine.Site{
			Message: fmt.Sprintf("%s goes through all of %s, and only its start or end is tested", change, subject),
			Advice:  fmt.Sprintf("cut from %s as many bytes as the test needs, and compare those with EqualFold", subject),
			Rewrite: func(r *engine.Rewriter) error { return foldEdge(r, call, read) },
		}
	case readOnEachTurn(c, read) || len(read.At) > 2:
		return nil
	case read.All(func(x query.Cursor) bool { return testsEquality(f, x) }):
		return &engine.Site{
			Message: fmt.Sprintf("%s makes a copy of %s only to compare it", change, subject),
			Advice:  fmt.Sprintf("compare %s with EqualFold, which copies nothing and stops at the first difference", subject),
			Rewrite: func(r *engine.Rewriter) error { return foldWhole(r, call, read) },
		}
	case read.All(func(c query.Cursor) bool { return inspects(f, c, searches) }):
		return &engine.Site{
			Message: fmt.Sprintf("%s makes a copy of %s only to search it", change, subject),
			Advice:  fmt.Sprintf("search %s in place, with EqualFold at each likely start, or change its case once where it is stored", subject),
			Rewrite: engine.Refuse("the standard library has no search that ignores case"),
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
func caseTargetOf(f *query.Function, change *ast.CallExpr, e ast.Expr) (t caseTarget, ok bool) {
	text, ok := f.PortableString(e)
	if !ok || strings.ContainsFunc(text, func(r rune) bool { return r > 127 }) {
		return t, false
	}
	n := len(text)
	if f.Callee(change) == "strings.ToLower" {
		return caseTarget{n, n + strings.Count(text, "i") + 2*strings.Count(text, "k"), !strings.ContainsAny(text, "is")}, text == strings.ToLower(text)
	}
	return caseTarget{n, n + strings.Count(text, "I") + strings.Count(text, "S"), !strings.ContainsAny(text, "IK")}, text == strings.ToUpper(text)
}

func foldEdge(r *engine.Rewriter, call *ast.CallExpr, read query.Reading) error {
	switch {
	case !strings.HasPrefix(r.Callee(call), "strings."):
		return engine.Withhold("whet rewrites this only for strings")
	case !read.Exact || !read.All(func(x query.Cursor) bool { return testsEdge(r.Function, x) }):
		return engine.Withhold("the text is tested in a helper, or its variable is set more than once")
	case !r.IsNamePath(call.Args[0]):
		return engine.Withhold("the text would be computed twice: put it in a variable first")
	}
	s, first, widest := r.Text(call.Args[0]), read.At[0].Parent().Node().(*ast.CallExpr), 0
	atEnd, length := r.Callee(first) == "strings.HasSuffix", r.Builtin("len", call.Pos())+"("+s+")"
	var limit string
	for _, use := range read.At {
		test := use.Parent().Node().(*ast.CallExpr)
		target, known := caseTargetOf(r.Function, call, test.Args[1])
		switch {
		case r.Callee(test) != r.Callee(first):
			return engine.Withhold("both its start and its end are tested, and whet rewrites only one of those tests")
		case known && read.Holder == nil && target.widest == target.length:
			part := fmt.Sprintf("%s[:%d]", s, target.length)
			if atEnd {
				part = fmt.Sprintf("%s[%s-%d:]", s, length, target.length)
			}
			fold := fmt.Sprintf("%sEqualFold(%s, %s)", r.Pkg("strings", call.Pos()), part, r.Text(test.Args[1]))
			r.ReplaceTest(use.Parent(), fmt.Sprintf("%s >= %d && %s", length, target.length, fold), fmt.Sprintf("%s < %d || !%s", length, target.length, fold))
			return r.Done("compare only the tested part of %s", s)
		case known:
			widest = max(widest, target.widest)
			limit = fmt.Sprint(widest)
		case read.Holder == nil && (r.IsNamePath(test.Args[1]) || r.IsConst(test.Args[1])):
			limit = fmt.Sprintf("%sUTFMax*len(%s)", r.Pkg("unicode/utf8", call.Pos()), r.Text(test.Args[1]))
		default:
			return engine.Withhold("the length that is tested is not known where the case changes")
		}
	}
	if !r.Allows("go1.21") {
		return engine.Withhold("letters such as İ change their length with their case, and the cut that allows for it needs min, from Go 1.21")
	}
	if atEnd {
		r.Replace(call.Args[0], fmt.Sprintf("%s[%s(0, %s-%s):]", s, r.Builtin("max", call.Pos()), length, limit))
	} else {
		r.Replace(call.Args[0], fmt.Sprintf("%s[:%s(%s, %s)]", s, r.Builtin("min", call.Pos()), length, limit))
	}
	return r.Done("change the case of only the tested part of %s", s)
}

func foldWhole(r *engine.Rewriter, call *ast.CallExpr, read query.Reading) error {
	other, op := query.ComparedWith(read.At[0])
	if read.Holder != nil || other == nil {
		return engine.Withhold("the copy is a []byte or is kept in a variable, and EqualFold differs on a few letters beyond ASCII")
	}
	target, known := caseTargetOf(r.Function, call, other)
	s := r.Text(call.Args[0])
	yes := fmt.Sprintf("%sEqualFold(%s, %s)", r.Pkg("strings", call.Pos()), s, r.Text(other))
	no := "!" + yes
	switch {
	case known && target.foldsAlike:
	case known && target.widest == target.length && r.IsNamePath(call.Args[0]):
		length := r.Builtin("len", call.Pos()) + "(" + s + ")"
		yes, no = fmt.Sprintf("%s == %d && %s", length, target.length, yes), fmt.Sprintf("%s != %d || %s", length, target.length, no)
	default:
		return engine.Withhold("EqualFold and %s differ on a few letters beyond ASCII, such as İ: change it if those cannot occur or do not matter", r.Text(call.Fun))
	}
	if op == token.NEQ {
		yes, no = no, yes
	}
	r.ReplaceTest(read.At[0].Parent(), yes, no)
	return r.Done("compare %s with EqualFold", s)
}

func replaceInspection(f *query.Function, c query.Cursor) *engine.Site {
	call, read := c.Node().(*ast.CallExpr), f.ReadingOf(c)
	tests := func(f *query.Function, c query.Cursor) bool {
		other, _ := query.ComparedWith(c)
		return testsEdge(f, c) || f.ArgumentOf(c, "len", "unicode/utf8.RuneCountInString") != nil ||
			(testsEquality(f, c) && other != nil && f.IsConst(other))
	}
	if readOnEachTurn(c, read) || !read.All(func(c query.Cursor) bool { return inspects(f, c, tests) }) {
		return nil
	}
	return &engine.Site{
		Message: fmt.Sprintf("%s builds a new text that is only measured or tested", f.Brief(call.Fun, "the call")),
		Advice:  fmt.Sprintf("work out %s from the original: Count gives a length, and Trim or a loop answers a test", f.Brief(read.At[0].Parent().Node().(ast.Expr), "the answer")),
		Rewrite: engine.Refuse("the equivalent test depends on what is replaced or joined"),
	}
}

func matchInspection(f *query.Function, c query.Cursor) *engine.Site {
	call, read := c.Node().(*ast.CallExpr), f.ReadingOf(c)
	method := strings.TrimPrefix(f.Callee(call), "(*regexp.Regexp).")
	all := strings.HasPrefix(method, "FindAll")
	if query.MethodOperand(call) == nil || f.Info.Types[query.MethodOperand(call)].IsType() ||
		strings.Contains(method, "Reader") || (!all && !strings.Contains(method, "Submatch")) {
		return nil
	}
	if limit, ok := f.PortableInt(call.Args[len(call.Args)-1]); all && (!ok || limit >= 0) {
		return nil
	}
	match := "Match"
	if strings.Contains(method, "String") {
		match = "MatchString"
	}
	if read.All(func(c query.Cursor) bool { test, _ := presenceTest(f, c); return test.Valid() }) {
		return &engine.Site{
			Message: method + " collects what matches, only to learn whether anything does",
			Advice:  fmt.Sprintf("call %s.%s, which records nothing and stops at the first match", f.Brief(query.MethodOperand(call), "the pattern"), match),
			Rewrite: func(r *engine.Rewriter) error {
				if read.Holder != nil {
					return engine.Withhold("the matches are kept in %s, and whet rewrites only a test of the call itself", read.Holder.Name())
				}
				test, present := presenceTest(r.Function, read.At[0])
				yes := fmt.Sprintf("%s%s(%s)", r.Text(query.MethodOperand(call)), r.MethodTwin(call, "(*regexp.Regexp)."+match), r.Text(call.Args[0]))
				no := "!" + yes
				if !present {
					yes, no = no, yes
				}
				r.ReplaceTest(test, yes, no)
				return r.Done("test with %s", match)
			},
		}
	}
	if use := piecesUsed(f, read); all && use.fixed() && use.highest >= 0 {
		return &engine.Site{
			Message: fmt.Sprintf("%s finds every match, and %d would do", method, use.needed()),
			Advice:  fmt.Sprintf("pass %d as the limit of %s", use.needed(), method),
			Rewrite: func(r *engine.Rewriter) error {
				if !read.Exact {
					return engine.Withhold("%s is also set elsewhere, so whet cannot tell which value it holds", read.Holder.Name())
				}
				r.Replace(call.Args[1], fmt.Sprint(use.needed()))
				return r.Done("stop %s at the last match that is used", method)
			},
		}
	}
	return nil
}

// presenceTest returns the comparison that asks whether the list at c is nil or empty, and whether it holds if it is not.
func presenceTest(f *query.Function, c query.Cursor) (test query.Cursor, present bool) {
	if other, op := query.ComparedWith(c); other != nil && f.Info.Types[other].IsNil() {
		return c.Parent(), op == token.NEQ
	}
	if t, ok := lengthTestOf(f, c); ok && t.holds(0) != t.holds(1) && t.holds(1) == t.holds(2) && t.bound <= 1 {
		return t.at, t.holds(1)
	}
	return query.Cursor{}, false
}

// helperInspection finds a helper that builds a list or a text for a caller that wants little of it.
func helperInspection(f *query.Function, c query.Cursor) *engine.Site {
	helper := f.CalledBy(c.Node().(*ast.CallExpr))
	if helper == nil || helper.LastResult() == nil {
		return nil
	}
	result := helper.LastResult()
	made := helper.OriginOf(result)
	var s *engine.Site
	switch {
	case helper.CallTo(made, caseChangers...) != nil && f.ReadingOf(c).All(func(x query.Cursor) bool { return testsEdge(f, x) }):
		s = &engine.Site{
			Message:   helper.Decl.Name.Name + " changes the case of a whole text, and only its start or end is tested",
			Advice:    "in place of {call}, cut as many bytes as the test needs, and compare those with EqualFold",
			Rewrite:   engine.Refuse("the case changes in a helper, whose other callers may need the whole text"),
			Mechanism: engine.Entering(helper),
		}
	case helper.CallTo(made, textSplitters...) != nil && len(helper.Decl.Body.List) <= 2, gathers(helper, result):
		s = listInspection(f, c, engine.Entering(helper))
		if s != nil && gathers(helper, result) {
			s.Rewrite = func(r *engine.Rewriter) error { return unused.AnswerWithoutList(r, c) }
		}
	}
	if s != nil {
		s.Lifts = true
	}
	return s
}

// gathers reports whether e is a local slice that a loop fills, in a function that does nothing else.
func gathers(f *query.Function, e ast.Expr) bool {
	v := f.Variable(e)
	return v != nil && v.Kind() == types.LocalVar && query.Is[*types.Slice](v.Type().Underlying()) &&
		slices.ContainsFunc(v.Uses, func(use query.Cursor) bool {
			return f.ArgumentOf(use, "append") != nil && use.ParentEdgeIndex() == 0 && len(query.LoopsAround(use)) > 0
		}) && guess.OnlyComputes(f, f.Decl.Body)
}

func listInspection(f *query.Function, c query.Cursor, m engine.Mechanism) *engine.Site {
	read, maker := f.ReadingOf(c), f.Brief(c.Node().(*ast.CallExpr).Fun, "the call")
	s := &engine.Site{Mechanism: m, Rewrite: engine.Refuse("the fix needs a function that answers the question without the list")}
	switch use := piecesUsed(f, read); {
	case readOnEachTurn(c, read) || use.other || use.ranged || use.joined || use.last || len(read.At) == 0:
		return nil
	case use.searched:
		s.Message, s.Advice = maker+" builds a whole list only to look for one item", "look for the item where "+maker+" gets its items, and stop at the first"
	case use.highest < 0:
		s.Message, s.Advice = maker+" builds a whole list only for its length", "count the items where "+maker+" gets them, without keeping them"
	case use.highest == 0:
		s.Message, s.Advice = maker+" builds a whole list, and only its first item is read", "find that item in one pass over what "+maker+" reads, without keeping the rest"
	default:
		return nil
	}
	return s
}
