package rules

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
)

var eagerWork = &Rule{
	Name:    "eager-work",
	Message: "a value is always built, but used on only some paths",
	Advice:  "build it in the branch that uses it",
	Manual: Manual{
		Mechanism: "The compiler does not move a call down to where its result is needed. A message for an error that does not happen, or " +
			"a key for a path that an early return skips, is paid for every time. whet names it when the path that uses the value " +
			"is one of failure or of a miss, or when the profile shows next to no work on it.",
		Gain:          "about 140 times faster where the message is all the work",
		Before:        "where := fmt.Sprintf(\"%s:%d\", file, line)\nif n < 0 {\n\treturn errors.New(where + \": negative\")\n}",
		After:         "if n < 0 {\n\twhere := fmt.Sprintf(\"%s:%d\", file, line)\n\treturn errors.New(where + \": negative\")\n}",
		RewrittenWhen: "the work has no effect and cannot panic, one place comes before all its uses, and its inputs stay the same until there.",
		WithheldWhen: []string{
			"the work could panic or have an effect, which the other paths would lose",
			"its inputs could change before the branch",
			"several branches use it, or a loop does: it takes a small function",
			"it is an argument of a helper that seldom uses it: the helper has to take the parts",
		},
	},
	find: findEagerWork,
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
func (f *function) pathTo(use, from cursor) (path *rarePath) {
	for c := use; c != from.Parent() && c != f.Cursor; c = c.Parent() {
		var found *rarePath
		switch parent := c.Parent().Node().(type) {
		case *ast.FuncLit:
			return nil
		case *ast.IfStmt:
			if kind := c.ParentEdgeKind(); kind == edge.IfStmt_Body || (kind == edge.IfStmt_Else && is[*ast.BlockStmt](c.Node())) {
				test := f.brief(parent.Cond, fmt.Sprintf("the test on line %d holds", f.File.Line(parent.Pos())))
				found = &rarePath{stmts: c.Node().(*ast.BlockStmt).List, when: "when " + test}
				if found.unlikely = f.signalsTrouble(parent.Cond); kind == edge.IfStmt_Else {
					found.when, found.unlikely = "unless "+test, false
				}
			}
		case *ast.CaseClause:
			if c.ParentEdgeKind() == edge.CaseClause_Body && c.Parent() != from.Parent() {
				found = &rarePath{stmts: parent.Body, when: "in one case of a switch"}
			}
		}
		if found != nil {
			found.unlikely = found.unlikely || f.endsInFailure(found.stmts)
		} else if inList(c) {
			found = f.pathPastExit(c, from)
		}
		// An unlikely path says more than one around it that is merely conditional.
		if found != nil && (path == nil || !path.unlikely || found.unlikely) {
			path = found
		}
	}
	return path
}

// pathPastExit returns the statements that lie behind an early exit between from and stmt. An exit on failure is seldom taken, and does not count.
func (f *function) pathPastExit(stmt, from cursor) *rarePath {
	for c, ok := stmt.PrevSibling(); ok && c.Node().Pos() > from.Node().Pos(); c, ok = c.PrevSibling() {
		exit, isIf := c.Node().(*ast.IfStmt)
		if !isIf || !f.endsByLeaving(exit.Body.List) || f.endsInFailure(exit.Body.List) || f.signalsTrouble(exit.Cond) {
			continue
		}
		if branch := len(own[*ast.BranchStmt](c)) > 0; branch && c.Parent() != from.Parent() {
			continue // it leaves only a turn of an inner loop
		}
		path := &rarePath{when: "unless " + f.brief(exit.Cond, "an early exit is taken")}
		if other, ok := exit.Cond.(*ast.BinaryExpr); ok && other.Op == token.EQL {
			path.unlikely = f.typeOf(other.X).String() == "error" && f.info.Types[other.Y].IsNil()
		}
		for rest, ok := c.NextSibling(); ok; rest, ok = rest.NextSibling() {
			path.stmts = append(path.stmts, rest.Node().(ast.Stmt))
		}
		path.unlikely = path.unlikely || (len(path.stmts) == 1 && f.endsInFailure(path.stmts))
		return path
	}
	return nil
}

func (f *function) signalsTrouble(cond ast.Expr) bool {
	if test, ok := cond.(*ast.BinaryExpr); ok {
		return test.Op == token.NEQ && f.typeOf(test.X).String() == "error" && f.info.Types[test.Y].IsNil()
	}
	return f.isNamePath(cond) && debugWords.MatchString(types.ExprString(cond))
}

// endsInFailure reports whether statements end in a panic, or by returning an error that is surely one.
func (f *function) endsInFailure(stmts []ast.Stmt) bool {
	if len(stmts) == 0 {
		return false
	}
	switch last := stmts[len(stmts)-1].(type) {
	case *ast.ExprStmt:
		return f.callTo(last.X, "panic", "log.Fatal", "log.Fatalf", "log.Panicf") != nil
	case *ast.ReturnStmt:
		if len(last.Results) == 0 {
			return false
		}
		e := last.Results[len(last.Results)-1]
		if !types.Implements(f.typeOf(e), types.Universe.Lookup("error").Type().Underlying().(*types.Interface)) {
			return false
		}
		sentinel := f.isPackageVariable(e) || (is[*ast.Ident](e) && f.root(e) != nil && f.variable(e) == nil)
		return sentinel || f.callTo(e, "errors.New", "fmt.Errorf") != nil || is[*ast.UnaryExpr](e) || is[*ast.CompositeLit](e)
	}
	return false
}

// rarePaths returns the path of each use, or nil if some use is on every path.
func (f *function) rarePaths(uses []cursor, from cursor) (paths []*rarePath) {
	for _, use := range uses {
		path := f.pathTo(use, from)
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
func (f *function) buildsSomething(e ast.Expr) bool {
	return !f.isConst(e) && !has(e, func(n ast.Node) bool { return is[*ast.FuncLit](n) }) && has(e, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.CallExpr:
			operand, _, _ := f.textConversion(n)
			return operand != nil || (f.conversion(n) == nil && f.callTo(n, "len", "cap", "min", "max") == nil)
		case *ast.BinaryExpr:
			return n.Op == token.ADD && hasInfo(f.typeOf(n), types.IsString)
		case *ast.CompositeLit:
			return len(n.Elts) > 0
		}
		return false
	}) && f.seemsToOnlyCompute(e) && f.codeOf(e).LacksSeen(effects.Varies) == nil
}

func findEagerWork(f *function) []*site {
	var sites []*site
	for _, v := range f.declaredLocals() {
		stmt, value, alone := declaration(v.def)
		if !alone || value == nil || len(v.uses) == 0 || hasGoto(stmt) {
			continue
		}
		if paths := f.rarePaths(v.uses, stmt); paths != nil && f.buildsSomething(value) {
			if s := f.eagerLocal(v, stmt, value, paths); s != nil {
				sites = append(sites, s)
			}
		}
	}
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil), (*ast.BinaryExpr)(nil)) {
		if s := f.eagerArgument(c); s != nil {
			sites = append(sites, s)
		}
	}
	return sites
}

func (f *function) eagerLocal(v *variable, stmt cursor, value ast.Expr, paths []*rarePath) *site {
	s := &site{
		nodes: []ast.Node{value}, mechanism: anything, allocates: true, lifts: true,
		message: fmt.Sprintf("%s is always built, but used only %s", v.Name(), paths[0].when),
		advice:  fmt.Sprintf("build %s on the path that uses it, from line %d", v.Name(), f.File.Line(v.uses[0].Node().Pos())),
		rewrite: func(r *rewriter) error { return r.buildWhereUsed(v, stmt) },
	}
	if allUnlikely(paths) {
		return s
	}
	// Otherwise the profile has to show that the path is cold, which it can only if there is work on it.
	path := paths[0]
	if slices.ContainsFunc(paths, func(p *rarePath) bool { return p.stmts[0] != path.stmts[0] }) || len(loopsAround(f.cursorOf(path.stmts[0]))) > len(loopsAround(stmt)) {
		return nil
	}
	byBytes := slices.ContainsFunc(path.stmts, func(stmt ast.Stmt) bool { return f.growsWith(stmt, v) })
	if !byBytes && !slices.ContainsFunc(path.stmts, func(stmt ast.Stmt) bool { return has(stmt, f.showsInProfile) }) {
		return nil
	}
	for _, stmt := range path.stmts {
		s.nodes = append(s.nodes, stmt)
	}
	s.confirm = func(costs []evidence.Cost) bool {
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
func (f *function) showsInProfile(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.CallExpr:
		helper := f.calledBy(n)
		return f.conversion(n) == nil && !is[*types.Builtin](f.info.Uses[calleeIdent(n)]) && (helper == nil || len(helper.Decl.Body.List) > 1)
	case *ast.AssignStmt:
		return f.mapEntry(n) != nil
	}
	return false
}

// growsWith reports whether a statement adds a small object to a slice that starts as nil. The slice's growth then
// shows how many are kept.
func (f *function) growsWith(stmt ast.Stmt, v *variable) bool {
	const small = 256
	left, right, _ := single(stmt)
	pointer, ok := v.Type().(*types.Pointer)
	if call := f.callTo(right, "append"); !ok || call == nil || !f.same(left, call.Args[0]) || len(v.usesIn(call)) == 0 {
		return false
	}
	list := f.variable(left)
	return list != nil && list.startsZero() && f.bytesOf(pointer.Elem()) <= small
}

// eagerArgument finds work for a helper that needs it only on failure, as an assertion does its message.
func (f *function) eagerArgument(c cursor) *site {
	e := c.Node().(ast.Expr)
	helper, read := f.parameterReading(c)
	if helper == nil || len(read.at) == 0 {
		return nil
	}
	// The search for paths ends at the parent of where it starts, and counts only the exits after that.
	start := helper.cursorOf(helper.Decl.Name)
	paths := helper.rarePaths(read.at, start)
	if !allUnlikely(paths) || !f.buildsSomething(e) {
		return nil
	}
	name, own := helper.Decl.Name.Name, helper.entering()
	others := slices.ContainsFunc(c.Parent().Node().(*ast.CallExpr).Args, func(arg ast.Expr) bool { return arg != e && f.hasCallOrReceive(arg) })
	m := calling("runtime.concatstring")
	if call, ok := e.(*ast.CallExpr); ok && f.calledBy(call) != nil {
		m = f.calledBy(call).entering()
	} else if ok && f.callee(call) != "" {
		m = either(m, calling(frameName(f.callee(call))))
	}
	return &site{
		nodes: []ast.Node{e}, allocates: !others, lifts: true,
		mechanism: func(beneath []stack.Frame) bool { return !own(beneath) && m(beneath) },
		message:   fmt.Sprintf("%s is always built, but %s uses it only %s", f.brief(e, "an argument"), name, paths[0].when),
		advice:    fmt.Sprintf("make that test before the call, or let %s take the parts and build %s itself", name, read.holder.Name()),
		rewrite:   refuse("the test is inside " + name),
	}
}

// buildWhereUsed moves a declaration down to the last statement that comes before all its uses, outside any further loop.
func (r *rewriter) buildWhereUsed(v *variable, stmt cursor) error {
	var target cursor
	last := v.uses[len(v.uses)-1].Node()
	for c := range v.uses[0].Enclosing() {
		if inList(c) && !is[*ast.CaseClause](c.Node()) && !is[*ast.CommClause](c.Node()) && inside(last, c.Parent().Node()) && len(loopsAround(c)) == len(loopsAround(stmt)) {
			target = c
			break
		}
	}
	if !target.Valid() || r.pathTo(target, stmt) == nil {
		return withhold("%s is used in several branches or in a loop: build it in each, by a small function", v.Name())
	}
	if err := r.sink(v, target); err != nil {
		return err
	}
	return r.done("build %s only where it is used", v.Name())
}
