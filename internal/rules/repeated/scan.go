package repeated

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/query"
)

var QuadraticScan = &engine.Rule{
	Name:    "quadratic-scan",
	Message: "a list is searched from the start for every item",
	Advice:  "keep the keys that {function} searches for in a map, and look them up there",
	Manual: engine.Manual{
		Mechanism: "A search reads half of a list on average, and all of it on a miss. One search for each of n items is n×n steps, " +
			"which no one notices in a test with ten. Removing, inserting or prepending one element at a time has the same shape: " +
			"each moves all that follow. A map finds a key in constant time, but loses to a search on a list of a few items.",
		Gain:          "11 times faster on 1,000 distinct strings, for four times the memory",
		Before:        "for _, s := range items {\n\tif !slices.Contains(out, s) {\n\t\tout = append(out, s)\n\t}\n}",
		After:         "inOut := map[string]bool{}\nfor _, s := range items {\n\tif !inOut[s] {\n\t\tout = append(out, s)\n\t\tinOut[s] = true\n\t}\n}",
		RewrittenWhen: "a loop only asks whether a string, an integer or a pointer is in a slice, and at most appends to that slice.",
		WithheldWhen: []string{
			"the search is once per call: the map has to live beside the list, and follow every change to it",
			"the loop may change the list in another way, or calls code that may",
			"the position or the element that is found is used, or the test is not a plain ==",
			"elements are shifted: the loop needs another shape",
		},
	},
	Find:       findScans,
	LeastShare: leastPerCallScan,
}

// leastPerCallScan is the share that a search must have when no loop is in sight: it is the only sign that the list is long.
const leastPerCallScan = 0.1

// listSearch is code that goes through a list for the elements that equal a key.
type listSearch struct {
	at        query.Cursor // a loop or a call
	list, key ast.Expr
	nodes     []ast.Node
	mechanism engine.Mechanism
	stops     bool // at the first match
	// For a loop: the statement that tests, and the side of its comparison that comes from the list.
	test    *ast.IfStmt
	element ast.Expr
	// member is set for a call whose result is whether some element == key.
	member bool
}

func findScans(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for c := range f.Cursor.Preorder((*ast.RangeStmt)(nil), (*ast.ForStmt)(nil), (*ast.CallExpr)(nil)) {
		var s *engine.Site
		if search := searchAt(f, c, 0); search != nil {
			s = searchSite(f, search)
		} else if call, ok := c.Node().(*ast.CallExpr); ok {
			s = shiftSite(f, c, call)
		}
		if s != nil {
			sites = append(sites, s)
		}
	}
	return sites
}

func searchSite(f *query.Function, search *listSearch) *engine.Site {
	if f.IsShortList(search.list) {
		return nil
	}
	list, key := query.ShortExpr(search.list), query.ShortExpr(search.key)
	s := &engine.Site{Nodes: search.nodes, Mechanism: search.mechanism, Lifts: search.test == nil}
	loops := f.LoopsOverSame(search.at, search.list)
	if i := slices.IndexFunc(loops, func(loop query.Cursor) bool { return f.FollowsLoop(search.key, loop.Node()) }); i >= 0 {
		s.Message = fmt.Sprintf("%s is searched from the start for each %s, so the time grows with the product of their numbers", list, key)
		s.Advice = fmt.Sprintf("index %s in a map before the loop, or use one that is already kept, and look %s up there", list, key)
		s.Rewrite = func(r *engine.Rewriter) error { return searchInSet(r, search, loops[i:]) }
		return s
	}
	if !search.stops || !outlivesCall(f, search.list) || f.IsConst(search.key) {
		return nil
	}
	if ranging, ok := search.at.Node().(*ast.RangeStmt); ok && ranging.Value != nil && f.BytesOf(f.TypeOf(ranging.Value)) >= 128 {
		s.Nodes = s.Nodes[1:] // the time on that line goes to copying
	}
	s.Message = fmt.Sprintf("%s is searched from the start for %s on every call", list, key)
	s.Advice = fmt.Sprintf("if %s holds more than a dozen items, keep a map beside it, update that wherever it changes, and look %s up there", list, key)
	s.Confirm = engine.CpuAtLeast(leastPerCallScan)
	s.Rewrite = engine.Refuse("the map has to live beside the list, and follow every change to it")
	return s
}

// outlivesCall reports whether e is a package's variable, or a field of the receiver.
func outlivesCall(f *query.Function, e ast.Expr) bool {
	v := f.StartOf(e)
	return v != nil && (v.Kind() == types.PackageVar ||
		(v.Kind() == types.RecvVar && query.Is[*ast.SelectorExpr](ast.Unparen(e))))
}

func searchAt(f *query.Function, c query.Cursor, depth int) *listSearch {
	if call, ok := c.Node().(*ast.CallExpr); ok {
		return searchCall(f, c, call, depth)
	}
	return searchLoop(f, c)
}

var comparingValues = engine.Either(engine.OwnCode, engine.Calling("runtime.memequal", "memeqbody", "runtime.efaceeq", "runtime.ifaceeq", "runtime.strequal", "type:.eq.",
	"runtime.mapIter", "runtime.mapiter", "strings.EqualFold", "bytes.Equal"))

// searchLoop recognises a loop that does nothing with an element but test it against a key.
func searchLoop(f *query.Function, c query.Cursor) *listSearch {
	loop, t := c.Node(), f.Trips(c.Node())
	body := query.LoopBlock(loop).List
	if t == nil || t.Over == nil || query.HasInfo(f.TypeOf(t.Over), types.IsString) || query.IsBytes(f.TypeOf(t.Over)) {
		return nil
	}
	for len(body) > 1 {
		if _, value, op := query.Single(body[0]); op != token.DEFINE || !guess.OnlyComputes(f, value) {
			break
		}
		body = body[1:]
	}
	if len(body) == 0 {
		return nil
	}
	test, ok := body[0].(*ast.IfStmt)
	if !ok || test.Else != nil || test.Init != nil || len(test.Body.List) == 0 {
		return nil
	}
	wanted, onMatch := token.EQL, test.Body.List
	if skip, ok := onMatch[0].(*ast.BranchStmt); ok && skip.Tok == token.CONTINUE && skip.Label == nil && len(body) > 1 {
		wanted, onMatch = token.NEQ, body[1:]
	} else if len(body) > 1 {
		return nil
	}
	element, key, whole := keyComparison(f, test.Cond, wanted, loop)
	if element == nil {
		return nil
	}
	s := &listSearch{at: c, list: t.Over, key: key, element: element, test: test, mechanism: comparingValues, nodes: append(query.LoopHeader(loop), test.Cond)}
	if whole && !f.HasCallOrReceive(key) {
		s.mechanism = func(beneath []stack.Frame) bool { return !engine.Mallocs(beneath) }
	}
	for _, stmt := range query.LoopBlock(loop).List {
		if stmt.End() < test.Pos() {
			s.nodes = append(s.nodes, stmt)
		}
	}
	switch last := onMatch[len(onMatch)-1].(type) {
	case *ast.ReturnStmt:
		s.stops = true
	case *ast.BranchStmt:
		s.stops = last.Tok == token.BREAK || f.Target(f.CursorOf(last)) != loop
	}
	return s
}

// keyComparison finds in cond a test for equality between something of scope's own and a key from outside
// it. whole is set if that is all of cond. op is != for a condition that passes over the others.
func keyComparison(f *query.Function, cond ast.Expr, op token.Token, scope ast.Node) (element, key ast.Expr, whole bool) {
	switch e := ast.Unparen(cond).(type) {
	case *ast.UnaryExpr:
		if e.Op == token.NOT && op == token.NEQ {
			return keyComparison(f, e.X, token.EQL, scope)
		}
	case *ast.BinaryExpr:
		if (e.Op == token.LAND && op == token.EQL) || (e.Op == token.LOR && op == token.NEQ) {
			element, key, _ = keyComparison(f, e.X, op, scope)
			if element == nil {
				element, key, _ = keyComparison(f, e.Y, op, scope)
			}
			return element, key, false
		}
		if e.Op == op {
			element, key = e.X, e.Y
		}
	case *ast.CallExpr:
		sel, ok := e.Fun.(*ast.SelectorExpr)
		if !ok || op != token.EQL || !slices.Contains([]string{"Equal", "Equals", "EqualFold", "DeepEqual"}, sel.Sel.Name) {
			break
		}
		if len(e.Args) == 2 {
			element, key = e.Args[0], e.Args[1]
		} else if len(e.Args) == 1 {
			element, key = sel.X, e.Args[0]
		}
	}
	inner := func(e ast.Expr) bool {
		return f.ReadsVar(e, func(v *types.Var) bool { return query.DeclaredIn(v, scope) })
	}
	if element == nil || inner(element) == inner(key) {
		return nil, nil, false
	}
	if inner(key) {
		element, key = key, element
	}
	if f.IsConst(key) || f.Info.Types[key].IsNil() {
		return nil, nil, false
	}
	return element, key, true
}

// searchCall recognises a search by package slices, or by a helper that is given the list.
func searchCall(f *query.Function, c query.Cursor, call *ast.CallExpr, depth int) *listSearch {
	callee := typeutil.StaticCallee(f.Info, call)
	if callee == nil || callee.Pkg() == nil || len(call.Args) == 0 {
		return nil
	}
	s := &listSearch{at: c, nodes: []ast.Node{call}, mechanism: engine.Enters(callee.Name()), stops: true}
	if path := callee.Pkg().Path(); (path == "slices" || path == "golang.org/x/exp/slices") && len(call.Args) == 2 {
		s.list, s.key, s.member = call.Args[0], call.Args[1], callee.Name() == "Contains"
		switch callee.Name() {
		case "Contains", "Index":
			return s
		case "ContainsFunc", "IndexFunc":
			if test, ok := call.Args[1].(*ast.FuncLit); ok && len(test.Body.List) == 1 {
				if result, ok := test.Body.List[0].(*ast.ReturnStmt); ok && len(result.Results) == 1 {
					_, s.key, _ = keyComparison(f, result.Results[0], token.EQL, test)
					if s.key != nil {
						s.mechanism = engine.Either(s.mechanism, comparingValues)
						return s
					}
				}
			}
		}
		return nil
	}
	if helper := f.CalledBy(call); helper != nil {
		inner := onlySearch(helper, depth+1)
		if inner == nil || !query.Is[*ast.Ident](inner.list) {
			return nil
		}
		s.list, s.key = query.PassedFor(call, helper, helper.Root(inner.list)), query.PassedFor(call, helper, helper.StartOf(inner.key))
		s.member = answersMembership(helper, inner)
		if s.list == nil || s.key == nil {
			return nil
		}
		return s
	}
	// Another package's source is read only when a profile leads there.
	i := slices.IndexFunc(call.Args, func(arg ast.Expr) bool { return query.Is[*types.Slice](f.TypeOf(arg).Underlying()) })
	if len(call.Args) != 2 || i < 0 || callee.Signature().Recv() != nil ||
		!types.Identical(f.TypeOf(call.Args[i]).Underlying().(*types.Slice).Elem(), f.TypeOf(call.Args[1-i])) {
		return nil
	}
	s.list, s.key = call.Args[i], call.Args[1-i]
	searches := map[stack.Frame]bool{}
	s.mechanism = func(beneath []stack.Frame) bool {
		if !engine.Enters(callee.Name())(beneath) || beneath[0].File == "" || stack.IsStandard(beneath[0]) {
			return false
		}
		if _, known := searches[beneath[0]]; !known {
			fn, _ := f.Package.Program.FuncAt(f.Package.Program.Locate(beneath[0]), beneath[0].Line)
			searches[beneath[0]] = fn != nil && onlySearch(query.NewFunction(fn), 1) != nil
		}
		return searches[beneath[0]]
	}
	return s
}

// onlySearch returns the search that is all of a small function's work, or nil.
func onlySearch(f *query.Function, depth int) (found *listSearch) {
	if depth > query.DeepestHelper || len(f.Decl.Body.List) > 3 {
		return nil
	}
	for c := range f.Cursor.Preorder((*ast.RangeStmt)(nil), (*ast.ForStmt)(nil), (*ast.CallExpr)(nil)) {
		if found != nil && query.Inside(c.Node(), found.at.Node()) {
			continue
		}
		if s := searchAt(f, c, depth); s != nil && found == nil {
			found = s
		} else if !query.Is[*ast.CallExpr](c.Node()) || (f.IsCallOrReceive(c.Node()) && f.CallTo(c.Node(), "append") == nil) {
			return nil
		}
	}
	return found
}

// answersMembership reports whether the function returns whether its key is in its list, and does nothing else.
func answersMembership(f *query.Function, s *listSearch) bool {
	returns := func(stmt ast.Stmt, match func(ast.Expr) bool) bool {
		ret, ok := stmt.(*ast.ReturnStmt)
		return ok && len(ret.Results) == 1 && match(ret.Results[0])
	}
	constant := func(text string) func(ast.Expr) bool {
		return func(e ast.Expr) bool { return f.IsConst(e) && f.Info.Types[e].Value.String() == text }
	}
	body, results := f.Decl.Body.List, f.OwnSignature().Results()
	if !query.Is[*ast.Ident](s.key) || results.Len() != 1 || !query.IsPlain(results.At(0).Type(), types.Bool) {
		return false
	}
	if s.test == nil {
		return s.member && len(body) == 1 && returns(body[0], func(e ast.Expr) bool { return e == s.at.Node() })
	}
	path, plain := plainSearch(f, s)
	return plain && path == "" && len(body) == 2 && body[0] == s.at.Node() && returns(body[1], constant("false")) &&
		len(s.test.Body.List) == 1 && returns(s.test.Body.List[0], constant("true"))
}

var shiftingElements = engine.Through("runtime.memmove", "runtime.typedslicecopy", "runtime.growslice")

// shiftSite recognises the removal or insertion of an element by moving all that follow it.
func shiftSite(f *query.Function, c query.Cursor, call *ast.CallExpr) *engine.Site {
	whole := func(e ast.Expr) ast.Expr {
		if part, ok := ast.Unparen(e).(*ast.SliceExpr); ok {
			return part.X
		}
		return e
	}
	if len(call.Args) < 2 {
		return nil
	}
	first, second := ast.Unparen(call.Args[0]), ast.Unparen(call.Args[1])
	list := whole(first)
	advice := "build the result in one pass (slices.DeleteFunc does, for removals), or append and sort once; for a queue, reslice or use a ring"
	s := &engine.Site{Nodes: []ast.Node{call}, Mechanism: shiftingElements, Rewrite: engine.Refuse("the fix gives the code another shape, and other slices may see the elements move")}
	switch name := f.Callee(call); {
	case name == "slices.Insert" || name == "slices.Delete":
	case (name == "copy" || (name == "append" && call.Ellipsis.IsValid())) && f.Same(list, whole(second)) &&
		query.Is[*ast.SliceExpr](second):
		if query.IsBytes(f.TypeOf(list)) {
			return nil // a buffer that is slid or a match that is copied
		}
	case name == "append" && call.Ellipsis.IsValid() && query.Is[*ast.CompositeLit](first):
		if left, _, _ := query.Single(c.Parent().Node()); left == nil || !f.Same(left, second) {
			return nil
		}
		list, s.Allocates = second, true
		advice = fmt.Sprintf("append to %s, and reverse it once at the end with slices.Reverse, or read it backwards", query.ShortExpr(list))
	default:
		return nil
	}
	loops := f.LoopsOverSame(c, list)
	if next, ok := c.Parent().NextSibling(); ok && len(loops) > 0 &&
		(query.Is[*ast.ReturnStmt](next.Node()) || strings.HasPrefix(f.Text(next.Node()), "break")) {
		loops = loops[1:] // that loop shifts once
	}
	s.Message, s.Advice = fmt.Sprintf("the elements of %s are moved along on every turn of the loop", query.ShortExpr(list)), advice
	if len(loops) == 0 {
		if !outlivesCall(f, list) {
			return nil
		}
		s.Message, s.Confirm = fmt.Sprintf("the elements of %s are moved along on every call", query.ShortExpr(list)), engine.CpuAtLeast(leastPerCallScan)
	}
	return s
}
