package rules

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/toolchain/source"
)

var quadraticScan = &Rule{
	Name:    "quadratic-scan",
	Message: "a list is searched from the start for every item",
	Advice:  "keep its keys in a map, and look them up there",
	Manual: Manual{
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
	find: findScans,
}

const (
	// shortList is the length up to which a search is about as fast as a map.
	shortList = 12
	// leastPerCallScan is the share that a search must have when no loop is in sight: it is the only sign that the list is long.
	leastPerCallScan = 0.1
)

// listSearch is code that goes through a list for the elements that equal a key.
type listSearch struct {
	at        cursor // a loop or a call
	list, key ast.Expr
	nodes     []ast.Node
	mechanism mechanism
	stops     bool // at the first match
	// For a loop: the statement that tests, and the side of its comparison that comes from the list.
	test    *ast.IfStmt
	element ast.Expr
	// member is set for a call whose result is whether some element == key.
	member bool
}

func findScans(f *function) []*site {
	var sites []*site
	for c := range f.Cursor.Preorder((*ast.RangeStmt)(nil), (*ast.ForStmt)(nil), (*ast.CallExpr)(nil)) {
		var s *site
		if search := f.searchAt(c, 0); search != nil {
			s = f.searchSite(search)
		} else if call, ok := c.Node().(*ast.CallExpr); ok {
			s = f.shiftSite(c, call)
		}
		if s != nil {
			sites = append(sites, s)
		}
	}
	return sites
}

func (f *function) searchSite(search *listSearch) *site {
	if f.isShortList(search.list) {
		return nil
	}
	list, key := shortExpr(search.list), shortExpr(search.key)
	s := &site{nodes: search.nodes, mechanism: search.mechanism, lifts: search.test == nil}
	loops := f.loopsOverSame(search.at, search.list)
	if i := slices.IndexFunc(loops, func(loop cursor) bool { return f.followsLoop(search.key, loop.Node()) }); i >= 0 {
		s.message = fmt.Sprintf("%s is searched from the start for each %s, so the time grows with the product of their numbers", list, key)
		s.advice = fmt.Sprintf("index %s in a map before the loop, or use one that is already kept, and look %s up there", list, key)
		s.rewrite = func(r *rewriter) error { return r.searchInSet(search, loops[i:]) }
		return s
	}
	if !search.stops || !f.outlivesCall(search.list) || f.isConst(search.key) {
		return nil
	}
	if ranging, ok := search.at.Node().(*ast.RangeStmt); ok && ranging.Value != nil && f.bytesOf(f.typeOf(ranging.Value)) >= 128 {
		s.nodes = s.nodes[1:] // the time on that line goes to copying
	}
	s.message = fmt.Sprintf("%s is searched from the start for %s on every call", list, key)
	s.advice = fmt.Sprintf("if %s holds more than a dozen items, keep a map beside it, update that wherever it changes, and look %s up there", list, key)
	s.confirm = cpuAtLeast(leastPerCallScan)
	s.rewrite = refuse("the map has to live beside the list, and follow every change to it")
	return s
}

// loopsOverSame returns the loops around c, innermost first, on all of whose turns list is the same list.
func (f *function) loopsOverSame(c cursor, list ast.Expr) []cursor {
	return slices.DeleteFunc(f.workLoops(c), func(loop cursor) bool {
		if t := f.trips(loop.Node()); t != nil && t.over != nil && f.isShortList(t.over) {
			return true
		}
		return f.readsVar(list, func(v *types.Var) bool { return declaredIn(v, loop.Node()) }) ||
			slices.ContainsFunc(f.assignedIn(loop.Node()), func(target ast.Expr) bool {
				return !f.same(target, list) && f.variable(target) != nil && f.readsVar(list, func(v *types.Var) bool { return v == f.root(target) })
			})
	})
}

// outlivesCall reports whether e is a package's variable, or a field of the receiver.
func (f *function) outlivesCall(e ast.Expr) bool {
	v := f.startOf(e)
	return v != nil && (v.Kind() == types.PackageVar || (v.Kind() == types.RecvVar && is[*ast.SelectorExpr](ast.Unparen(e))))
}

// isShortList reports whether e is, or starts as, a literal of a few elements to which this function adds none.
func (f *function) isShortList(e ast.Expr) bool {
	if array, ok := f.typeOf(e).Underlying().(*types.Array); ok {
		return array.Len() <= shortList
	}
	value := ast.Unparen(e)
	if v := f.variable(e); v != nil && !slices.ContainsFunc(v.uses, isWrite) {
		_, value, _ = declaration(v.def)
	} else if v := f.root(e); v != nil && v.Kind() == types.PackageVar && is[*ast.Ident](value) {
		if i := slices.IndexFunc(f.info.InitOrder, func(init *types.Initializer) bool { return init.Lhs[0] == v }); i >= 0 {
			value = f.info.InitOrder[i].Rhs
		}
	}
	literal, ok := value.(*ast.CompositeLit)
	return ok && len(literal.Elts) > 0 && len(literal.Elts) <= shortList
}

func (f *function) searchAt(c cursor, depth int) *listSearch {
	if call, ok := c.Node().(*ast.CallExpr); ok {
		return f.searchCall(c, call, depth)
	}
	return f.searchLoop(c)
}

var comparingValues = either(ownCode, calling("runtime.memequal", "memeqbody", "runtime.efaceeq", "runtime.ifaceeq", "runtime.strequal", "type:.eq.",
	"runtime.mapIter", "runtime.mapiter", "strings.EqualFold", "bytes.Equal"))

// searchLoop recognises a loop that does nothing with an element but test it against a key.
func (f *function) searchLoop(c cursor) *listSearch {
	loop, t := c.Node(), f.trips(c.Node())
	body := loopBlock(loop).List
	if t == nil || t.over == nil || hasInfo(f.typeOf(t.over), types.IsString) || isBytes(f.typeOf(t.over)) {
		return nil
	}
	for len(body) > 1 {
		if _, value, op := single(body[0]); op != token.DEFINE || !f.seemsToOnlyCompute(value) {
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
	element, key, whole := f.keyComparison(test.Cond, wanted, loop)
	if element == nil {
		return nil
	}
	s := &listSearch{at: c, list: t.over, key: key, element: element, test: test, mechanism: comparingValues, nodes: append(loopHeader(loop), test.Cond)}
	if whole && !f.hasCallOrReceive(key) {
		s.mechanism = func(beneath []stack.Frame) bool { return !mallocs(beneath) }
	}
	for _, stmt := range loopBlock(loop).List {
		if stmt.End() < test.Pos() {
			s.nodes = append(s.nodes, stmt)
		}
	}
	switch last := onMatch[len(onMatch)-1].(type) {
	case *ast.ReturnStmt:
		s.stops = true
	case *ast.BranchStmt:
		s.stops = last.Tok == token.BREAK || f.target(f.cursorOf(last)) != loop
	}
	return s
}

// keyComparison finds in cond a test for equality between something of scope's own and a key from outside
// it. whole is set if that is all of cond. op is != for a condition that passes over the others.
func (f *function) keyComparison(cond ast.Expr, op token.Token, scope ast.Node) (element, key ast.Expr, whole bool) {
	switch e := ast.Unparen(cond).(type) {
	case *ast.UnaryExpr:
		if e.Op == token.NOT && op == token.NEQ {
			return f.keyComparison(e.X, token.EQL, scope)
		}
	case *ast.BinaryExpr:
		if (e.Op == token.LAND && op == token.EQL) || (e.Op == token.LOR && op == token.NEQ) {
			if element, key, _ = f.keyComparison(e.X, op, scope); element == nil {
				element, key, _ = f.keyComparison(e.Y, op, scope)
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
	inner := func(e ast.Expr) bool { return f.readsVar(e, func(v *types.Var) bool { return declaredIn(v, scope) }) }
	if element == nil || inner(element) == inner(key) {
		return nil, nil, false
	}
	if inner(key) {
		element, key = key, element
	}
	if f.isConst(key) || f.info.Types[key].IsNil() {
		return nil, nil, false
	}
	return element, key, true
}

// searchCall recognises a search by package slices, or by a helper that is given the list.
func (f *function) searchCall(c cursor, call *ast.CallExpr, depth int) *listSearch {
	callee := typeutil.StaticCallee(f.info, call)
	if callee == nil || callee.Pkg() == nil || len(call.Args) == 0 {
		return nil
	}
	s := &listSearch{at: c, nodes: []ast.Node{call}, mechanism: enters(callee.Name()), stops: true}
	if path := callee.Pkg().Path(); (path == "slices" || path == "golang.org/x/exp/slices") && len(call.Args) == 2 {
		s.list, s.key, s.member = call.Args[0], call.Args[1], callee.Name() == "Contains"
		switch callee.Name() {
		case "Contains", "Index":
			return s
		case "ContainsFunc", "IndexFunc":
			if test, ok := call.Args[1].(*ast.FuncLit); ok && len(test.Body.List) == 1 {
				if result, ok := test.Body.List[0].(*ast.ReturnStmt); ok && len(result.Results) == 1 {
					if _, s.key, _ = f.keyComparison(result.Results[0], token.EQL, test); s.key != nil {
						s.mechanism = either(s.mechanism, comparingValues)
						return s
					}
				}
			}
		}
		return nil
	}
	if helper := f.calledBy(call); helper != nil {
		inner := helper.onlySearch(depth + 1)
		if inner == nil || !is[*ast.Ident](inner.list) {
			return nil
		}
		s.list, s.key = passedFor(call, helper, helper.root(inner.list)), passedFor(call, helper, helper.startOf(inner.key))
		if s.member = helper.answersMembership(inner); s.list == nil || s.key == nil {
			return nil
		}
		return s
	}
	// Another package's source is read only when a profile leads there.
	i := slices.IndexFunc(call.Args, func(arg ast.Expr) bool { return is[*types.Slice](f.typeOf(arg).Underlying()) })
	if len(call.Args) != 2 || i < 0 || callee.Signature().Recv() != nil ||
		!types.Identical(f.typeOf(call.Args[i]).Underlying().(*types.Slice).Elem(), f.typeOf(call.Args[1-i])) {
		return nil
	}
	s.list, s.key = call.Args[i], call.Args[1-i]
	searches := map[stack.Frame]bool{}
	s.mechanism = func(beneath []stack.Frame) bool {
		if !enters(callee.Name())(beneath) || beneath[0].File == "" || source.IsStandard(beneath[0]) {
			return false
		}
		if _, known := searches[beneath[0]]; !known {
			fn, _ := f.Package.Program.FuncAt(f.Package.Program.Locate(beneath[0]), beneath[0].Line)
			searches[beneath[0]] = fn != nil && newFunction(fn).onlySearch(1) != nil
		}
		return searches[beneath[0]]
	}
	return s
}

// onlySearch returns the search that is all of a small function's work, or nil.
func (f *function) onlySearch(depth int) (found *listSearch) {
	if depth > deepestHelper || len(f.Decl.Body.List) > 3 {
		return nil
	}
	for c := range f.Cursor.Preorder((*ast.RangeStmt)(nil), (*ast.ForStmt)(nil), (*ast.CallExpr)(nil)) {
		if found != nil && inside(c.Node(), found.at.Node()) {
			continue
		}
		if s := f.searchAt(c, depth); s != nil && found == nil {
			found = s
		} else if !is[*ast.CallExpr](c.Node()) || (f.isCallOrReceive(c.Node()) && f.callTo(c.Node(), "append") == nil) {
			return nil
		}
	}
	return found
}

// answersMembership reports whether the function returns whether its key is in its list, and does nothing else.
func (f *function) answersMembership(s *listSearch) bool {
	returns := func(stmt ast.Stmt, match func(ast.Expr) bool) bool {
		ret, ok := stmt.(*ast.ReturnStmt)
		return ok && len(ret.Results) == 1 && match(ret.Results[0])
	}
	constant := func(text string) func(ast.Expr) bool {
		return func(e ast.Expr) bool { return f.isConst(e) && f.info.Types[e].Value.String() == text }
	}
	body, results := f.Decl.Body.List, f.ownSignature().Results()
	if !is[*ast.Ident](s.key) || results.Len() != 1 || !isPlain(results.At(0).Type(), types.Bool) {
		return false
	}
	if s.test == nil {
		return s.member && len(body) == 1 && returns(body[0], func(e ast.Expr) bool { return e == s.at.Node() })
	}
	path, plain := f.plainSearch(s)
	return plain && path == "" && len(body) == 2 && body[0] == s.at.Node() && returns(body[1], constant("false")) &&
		len(s.test.Body.List) == 1 && returns(s.test.Body.List[0], constant("true"))
}

var shiftingElements = through("runtime.memmove", "runtime.typedslicecopy", "runtime.growslice")

// shiftSite recognises the removal or insertion of an element by moving all that follow it.
func (f *function) shiftSite(c cursor, call *ast.CallExpr) *site {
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
	s := &site{nodes: []ast.Node{call}, mechanism: shiftingElements, rewrite: refuse("the code needs another shape, and other slices may see the elements move")}
	switch name := f.callee(call); {
	case name == "slices.Insert" || name == "slices.Delete":
	case (name == "copy" || (name == "append" && call.Ellipsis.IsValid())) && f.same(list, whole(second)) && is[*ast.SliceExpr](second):
		if isBytes(f.typeOf(list)) {
			return nil // a buffer that is slid or a match that is copied
		}
	case name == "append" && call.Ellipsis.IsValid() && is[*ast.CompositeLit](first):
		if left, _, _ := single(c.Parent().Node()); left == nil || !f.same(left, second) {
			return nil
		}
		list, s.allocates = second, true
		advice = fmt.Sprintf("append to %s, and reverse it once at the end with slices.Reverse, or read it backwards", shortExpr(list))
	default:
		return nil
	}
	loops := f.loopsOverSame(c, list)
	if next, ok := c.Parent().NextSibling(); ok && len(loops) > 0 && (is[*ast.ReturnStmt](next.Node()) || strings.HasPrefix(f.text(next.Node()), "break")) {
		loops = loops[1:] // that loop shifts once
	}
	s.message, s.advice = fmt.Sprintf("the elements of %s are moved along on every turn of the loop", shortExpr(list)), advice
	if len(loops) == 0 {
		if !f.outlivesCall(list) {
			return nil
		}
		s.message, s.confirm = fmt.Sprintf("the elements of %s are moved along on every call", shortExpr(list)), cpuAtLeast(leastPerCallScan)
	}
	return s
}
