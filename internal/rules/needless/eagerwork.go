// Package needless has the rules about work that is not needed, or is done the slow way.
package needless

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/query"
)

var EagerWork = &engine.Rule{
	Name:    "eager-work",
	Message: "a value is always built, but used on only some paths",
	Advice:  "build {variable} in the branch that uses it",
	Manual: engine.Manual{
		Mechanism: "The compiler does not move a call down to where its result is needed. A message for an error that does not happen, or " +
			"a key for a path that an early return skips, is paid for every time. whet names it when the path that uses the value " +
			"is one of failure or of a miss, or when the counts or the profile show that it seldom runs.",
		Gain:   "about 140 times faster where the message is all the work",
		Before: "where := fmt.Sprintf(\"%s:%d\", file, line)\nif n < 0 {\n\treturn errors.New(where + \": negative\")\n}",
		After:  "if n < 0 {\n\twhere := fmt.Sprintf(\"%s:%d\", file, line)\n\treturn errors.New(where + \": negative\")\n}",
		RewrittenWhen: "the work has no effect and cannot panic, and its inputs stay the same until it is used. Up to three branches each get " +
			"a copy of it. The call of a helper that does nothing unless one argument says so gets that test in front of it.",
		WithheldWhen: []string{
			"the work could panic or have an effect, which the other paths would lose",
			"its inputs could change before the branch, or would stay in memory through a long wait",
			"many branches use it, or a loop does: it takes a small function",
			"it is an argument of a helper that seldom uses it, and always does something: the helper has to take the parts",
		},
	},
	Find: findEagerWork,
}

// rarePath is code that runs on only some calls.
type rarePath struct {
	stmts []ast.Stmt
	when  string // as in "when n < 0"
	// unlikely is set if the code itself says that the path is seldom taken.
	unlikely bool
}

var debugWords = regexp.MustCompile(`(?i)debug|verbose`)

// pathTo returns the outermost conditional code that lies between a statement and a later use.
func pathTo(f *query.Function, use, from query.Cursor) (path *rarePath) {
	for c := use; c != from.Parent() && c != f.Cursor; c = c.Parent() {
		var found *rarePath
		switch parent := c.Parent().Node().(type) {
		case *ast.FuncLit:
			return nil
		case *ast.IfStmt:
			if kind := c.ParentEdgeKind(); kind == edge.IfStmt_Body ||
				(kind == edge.IfStmt_Else && query.Is[*ast.BlockStmt](c.Node())) {
				test := f.Brief(parent.Cond, fmt.Sprintf("the test on line %d holds", f.File.Line(parent.Pos())))
				found = &rarePath{stmts: c.Node().(*ast.BlockStmt).List, when: "when " + test}
				found.unlikely = signalsTrouble(f, parent.Cond)
				if kind == edge.IfStmt_Else {
					found.when, found.unlikely = "unless "+test, false
				}
			}
		case *ast.CaseClause:
			if c.ParentEdgeKind() == edge.CaseClause_Body && c.Parent() != from.Parent() {
				found = &rarePath{stmts: parent.Body, when: "in one case of a switch"}
			}
		}
		if found != nil {
			found.unlikely = found.unlikely || endsInFailure(f, found.stmts)
		} else if query.InList(c) {
			found = pathPastExit(f, c, from)
		}
		// An unlikely path says more than one around it that is merely conditional.
		if found != nil && (path == nil || !path.unlikely || found.unlikely) {
			path = found
		}
	}
	return path
}

// pathPastExit returns the statements that lie behind an early exit between from and stmt. An exit on failure is seldom taken, and does not count.
func pathPastExit(f *query.Function, stmt, from query.Cursor) *rarePath {
	for c, ok := stmt.PrevSibling(); ok && c.Node().Pos() > from.Node().Pos(); c, ok = c.PrevSibling() {
		exit, isIf := c.Node().(*ast.IfStmt)
		if !isIf || !f.EndsByLeaving(exit.Body.List) || endsInFailure(f, exit.Body.List) || signalsTrouble(f, exit.Cond) {
			continue
		}
		if branch := len(query.Own[*ast.BranchStmt](c)) > 0; branch && c.Parent() != from.Parent() {
			continue // it leaves only a turn of an inner loop
		}
		path := &rarePath{when: "unless " + f.Brief(exit.Cond, "an early exit is taken")}
		if other, ok := exit.Cond.(*ast.BinaryExpr); ok && other.Op == token.EQL {
			path.unlikely = f.TypeOf(other.X).String() == "error" && f.Info.Types[other.Y].IsNil()
		}
		for rest, ok := c.NextSibling(); ok; rest, ok = rest.NextSibling() {
			path.stmts = append(path.stmts, rest.Node().(ast.Stmt))
		}
		path.unlikely = path.unlikely || (len(path.stmts) == 1 && endsInFailure(f, path.stmts))
		return path
	}
	return nil
}

func signalsTrouble(f *query.Function, cond ast.Expr) bool {
	if test, ok := cond.(*ast.BinaryExpr); ok {
		return test.Op == token.NEQ && f.TypeOf(test.X).String() == "error" && f.Info.Types[test.Y].IsNil()
	}
	return f.IsNamePath(cond) && debugWords.MatchString(types.ExprString(cond))
}

// endsInFailure reports whether statements end in a panic, or by returning an error that is surely one.
func endsInFailure(f *query.Function, stmts []ast.Stmt) bool {
	if len(stmts) == 0 {
		return false
	}
	switch last := stmts[len(stmts)-1].(type) {
	case *ast.ExprStmt:
		return f.CallTo(last.X, "panic", "log.Fatal", "log.Fatalf", "log.Panicf") != nil
	case *ast.ReturnStmt:
		if len(last.Results) == 0 {
			return false
		}
		e := last.Results[len(last.Results)-1]
		if !types.Implements(f.TypeOf(e), types.Universe.Lookup("error").Type().Underlying().(*types.Interface)) {
			return false
		}
		sentinel := f.IsPackageVariable(e) || (query.Is[*ast.Ident](e) && f.Root(e) != nil && f.Variable(e) == nil)
		return sentinel || f.CallTo(e, "errors.New", "fmt.Errorf") != nil || query.Is[*ast.UnaryExpr](e) ||
			query.Is[*ast.CompositeLit](e)
	}
	return false
}

// rarePaths returns the path of each use, or nil if some use is on every path.
func rarePaths(f *query.Function, uses []query.Cursor, from query.Cursor) (paths []*rarePath) {
	for _, use := range uses {
		path := pathTo(f, use, from)
		if path == nil || len(path.stmts) == 0 {
			return nil
		}
		paths = append(paths, path)
	}
	return paths
}

func allUnlikely(paths []*rarePath) bool {
	return len(paths) > 0 && !slices.ContainsFunc(paths, func(p *rarePath) bool { return !p.unlikely })
}

// buildsSomething reports whether e is work that could be put off.
func buildsSomething(f *query.Function, e ast.Expr) bool {
	return !f.IsConst(e) && !query.Has(e, func(n ast.Node) bool { return query.Is[*ast.FuncLit](n) }) &&
		query.Has(e, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.CallExpr:
				operand, _, _ := f.TextConversion(n)
				return operand != nil || (f.Conversion(n) == nil && f.CallTo(n, "len", "cap", "min", "max") == nil)
			case *ast.BinaryExpr:
				return n.Op == token.ADD && query.HasInfo(f.TypeOf(n), types.IsString)
			case *ast.CompositeLit:
				return len(n.Elts) > 0
			}
			return false
		}) && guess.OnlyComputes(f, e) && f.CodeOf(e).LacksSeen(effects.Varies) == nil
}

func findEagerWork(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, v := range f.DeclaredLocals() {
		stmt, value, alone := query.Declaration(v.Def)
		if !alone || value == nil || len(v.Uses) == 0 || query.HasGoto(stmt) {
			continue
		}
		if paths := rarePaths(f, v.Uses, stmt); paths != nil && buildsSomething(f, value) {
			if s := eagerLocal(f, v, stmt, value, paths); s != nil {
				sites = append(sites, s)
			}
		}
	}
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil), (*ast.BinaryExpr)(nil)) {
		if s := eagerArgument(f, c); s != nil {
			sites = append(sites, s)
		}
	}
	return sites
}

func eagerLocal(f *query.Function, v *query.Variable, stmt query.Cursor, value ast.Expr, paths []*rarePath) *engine.Site {
	s := &engine.Site{
		Nodes: []ast.Node{value}, Mechanism: engine.Anything, Allocates: true, Lifts: true,
		Message: fmt.Sprintf("%s is always built, but used only %s", v.Name(), paths[0].when),
		Advice:  fmt.Sprintf("build %s on the path that uses it, from line %d", v.Name(), f.File.Line(v.Uses[0].Node().Pos())),
		Rewrite: func(r *engine.Rewriter) error { return buildWhereUsed(r, v, stmt) },
	}
	if allUnlikely(paths) {
		return s
	}
	// Otherwise the profile has to show that the path is cold, which it can only if there is work on it.
	path := paths[0]
	if slices.ContainsFunc(paths, func(p *rarePath) bool { return p.stmts[0] != path.stmts[0] }) ||
		len(query.LoopsAround(f.CursorOf(path.stmts[0]))) > len(query.LoopsAround(stmt)) {
		return nil
	}
	const seldom = 4
	if built, used := countedUse(f, value, path); used*seldom < built {
		s.Facts = []string{fmt.Sprintf("Of %d counted runs that built %s, %d went on to line %d.", built, v.Name(), used, f.File.Line(path.stmts[0].Pos()))}
		return s
	}
	byBytes := slices.ContainsFunc(path.stmts, func(stmt ast.Stmt) bool { return growsWith(f, stmt, v) })
	if !byBytes && !slices.ContainsFunc(path.stmts, func(stmt ast.Stmt) bool {
		return query.Has(stmt, func(x ast.Node) bool { return showsInProfile(f, x) })
	}) {
		return nil
	}
	for _, stmt := range path.stmts {
		s.Nodes = append(s.Nodes, stmt)
	}
	s.Confirm = func(costs []evidence.Cost) bool {
		const enough, coldRatio = 20, 50
		var building, using, built, kept float64
		samples := 0
		for _, c := range costs {
			if !f.File.Covers(value, c.Site.Line) {
				using, kept = using+c.Share, kept+c.Bytes
			} else {
				building, built, samples = building+c.Share, built+c.Bytes, samples+c.Samples
			}
		}
		if byBytes {
			return kept*coldRatio < built
		}
		return samples >= enough && using*coldRatio < building
	}
	return s
}

// showsInProfile reports whether a node costs enough to be sampled, if it runs about as often as other hot code.
func showsInProfile(f *query.Function, n ast.Node) bool {
	switch n := n.(type) {
	case *ast.CallExpr:
		helper := f.CalledBy(n)
		return f.Conversion(n) == nil && !query.Is[*types.Builtin](f.Info.Uses[query.CalleeIdent(n)]) &&
			(helper == nil || len(helper.Decl.Body.List) > 1)
	case *ast.AssignStmt:
		return f.MapEntry(n) != nil
	}
	return false
}

// growsWith reports whether a statement adds a small object to a slice that starts as nil. The slice's growth then
// shows how many are kept.
func growsWith(f *query.Function, stmt ast.Stmt, v *query.Variable) bool {
	const small = 256
	left, right, _ := query.Single(stmt)
	pointer, ok := v.Type().(*types.Pointer)
	if call := f.CallTo(right, "append"); !ok || call == nil || !f.Same(left, call.Args[0]) || len(v.UsesIn(call)) == 0 {
		return false
	}
	list := f.Variable(left)
	return list != nil && list.StartsZero() && f.BytesOf(pointer.Elem()) <= small
}

// eagerArgument finds work for a helper that needs it only on failure, as an assertion does its message.
func eagerArgument(f *query.Function, c query.Cursor) *engine.Site {
	e := c.Node().(ast.Expr)
	helper, read := f.ParameterReading(c)
	if helper == nil || len(read.At) == 0 {
		return nil
	}
	// The search for paths ends at the parent of where it starts, and counts only the exits after that.
	start := helper.CursorOf(helper.Decl.Name)
	paths := rarePaths(helper, read.At, start)
	if !allUnlikely(paths) || !buildsSomething(f, e) {
		return nil
	}
	name, own := helper.Decl.Name.Name, engine.Entering(helper)
	others := slices.ContainsFunc(c.Parent().Node().(*ast.CallExpr).Args, func(arg ast.Expr) bool {
		return arg != e && f.HasCallOrReceive(arg)
	})
	m := engine.Calling("runtime.concatstring")
	if call, ok := e.(*ast.CallExpr); ok && f.CalledBy(call) != nil {
		m = engine.Entering(f.CalledBy(call))
	} else if ok && f.Callee(call) != "" {
		m = engine.Either(m, engine.Calling(engine.FrameName(f.Callee(call))))
	}
	return &engine.Site{
		Nodes: []ast.Node{e}, Allocates: !others, Lifts: true,
		Mechanism: func(beneath []stack.Frame) bool { return !own(beneath) && m(beneath) },
		Message:   fmt.Sprintf("%s is always built, but %s uses it only %s", f.Brief(e, "an argument"), name, paths[0].when),
		Advice:    fmt.Sprintf("make that test before the call, or let %s take the parts and build %s itself", name, read.Holder.Name()),
		Rewrite:   func(r *engine.Rewriter) error { return testBeforeCall(r, c.Parent(), helper) },
	}
}

// mostCopies is how many branches may each get their own copy of a declaration.
const mostCopies = 3

// buildWhereUsed moves a declaration down to the last statement that comes before all its uses, outside any further loop.
// If that is on every path, each branch gets its own.
func buildWhereUsed(r *engine.Rewriter, v *query.Variable, stmt query.Cursor) error {
	isRare := func(target query.Cursor) bool { return target.Valid() && pathTo(r.Function, target, stmt) != nil }
	targets := []query.Cursor{frontOfUses(v.Uses[0], v.Uses[len(v.Uses)-1], stmt)}
	if !isRare(targets[0]) {
		targets = nil
		for _, use := range v.Uses {
			if len(targets) == 0 || !query.Inside(use.Node(), targets[len(targets)-1].Parent().Node()) {
				targets = append(targets, frontOfUses(use, use, stmt))
			}
		}
		// Two branches that both run would no longer share one value.
		isPlain := effects.Immutable(v.Type()) && !r.Shared(v) && !slices.ContainsFunc(v.Uses, r.IsWrittenInPlace)
		if !isPlain || len(targets) > mostCopies || slices.ContainsFunc(targets, func(c query.Cursor) bool { return !isRare(c) }) {
			return engine.Withhold("%s is used in several branches or in a loop: build it in each, by a small function", v.Name())
		}
	}
	if err := r.Sink(v, targets...); err != nil {
		return err
	}
	return r.Done("build %s only where it is used", v.Name())
}

// frontOfUses returns the innermost statement before which a declaration reaches from one use to another, in no more loops than stmt is.
func frontOfUses(first, last, stmt query.Cursor) query.Cursor {
	for c := range first.Enclosing() {
		if query.InList(c) && !query.Is[*ast.CaseClause](c.Node()) && !query.Is[*ast.CommClause](c.Node()) &&
			query.Inside(last.Node(), c.Parent().Node()) && len(query.LoopsAround(c)) == len(query.LoopsAround(stmt)) {
			return c
		}
	}
	return query.Cursor{}
}

// countedUse returns how often a value was built, and how often the first call on a path ran. Both are 0 if that was not counted.
func countedUse(f *query.Function, value ast.Expr, path *rarePath) (built, used int64) {
	call, ok := value.(*ast.CallExpr)
	if !ok || f.CountedCall(call) == nil || f.CountedCall(call).Capped {
		return 0, 0
	}
	for c := range f.CursorOf(path.stmts[0]).Preorder((*ast.CallExpr)(nil)) {
		first := c.Node().(*ast.CallExpr)
		if f.CalleeName(first) == "" {
			continue
		}
		if place, err := engine.PlaceFor(f, c, nil); err != nil || !place.IsAt(path.stmts[0]) {
			break // it may not run whenever the path does
		}
		if counted := f.CountedCall(first); counted != nil {
			used = counted.N
		}
		return f.CountedCall(call).N, used
	}
	return 0, 0
}
