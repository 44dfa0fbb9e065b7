package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/formats/stack"
)

// reading is where a value is read: in place, or at the uses of the local that holds it.
type reading struct {
	at     []cursor
	holder *variable // nil if it is read in place
	// exact is set if nothing else is ever read there, and the holder has a declaration to itself.
	exact bool
}

// readingOf follows the expression at c. It finds no reader if the value goes where it cannot follow.
func (f *function) readingOf(c cursor) reading {
	c = c.UnparenEnclosing()
	var name ast.Expr
	if left, _, op := single(c.Parent().Node()); op == token.DEFINE || op == token.ASSIGN {
		name = left
	} else if spec, ok := c.Parent().Node().(*ast.ValueSpec); ok && len(spec.Names) == 1 {
		name = spec.Names[0]
	}
	if name == nil {
		return reading{at: []cursor{c}, exact: true}
	}
	v := f.variable(name)
	if v == nil || v.Kind() == types.ResultVar || !f.private(v) || is[*types.Interface](v.Type().Underlying()) {
		return reading{}
	}
	from := c.Node().End()
	if loops := loopsAround(c); v.captured(c) || (len(loops) > 0 && !declaredIn(v, loops[0].Node())) {
		from = token.NoPos // it can be read on a later turn
	}
	read := reading{holder: v}
	for _, use := range v.usesBetween(from, f.Decl.End()) {
		if !isWrite(use) {
			read.at = append(read.at, use.UnparenEnclosing())
		}
	}
	_, _, alone := declaration(v.def)
	read.exact = alone && v.def.Node() == name && !slices.ContainsFunc(v.uses, isWrite) && !hasGoto(c)
	return read
}

// all reports whether there are readers, and each satisfies match.
func (r reading) all(match func(cursor) bool) bool {
	return len(r.at) > 0 && !slices.ContainsFunc(r.at, func(c cursor) bool { return !match(c) })
}

// end returns the position after which the value is not read again.
func (r reading) end() (end token.Pos) {
	for _, use := range r.at {
		end = max(end, wholeExpr(use).End())
		if use.ParentEdgeKind() == edge.RangeStmt_X {
			end = max(end, use.Parent().Node().End())
		}
		for _, loop := range loopsAround(use) {
			if r.holder != nil && !declaredIn(r.holder, loop.Node()) {
				end = max(end, loop.Node().End())
			}
		}
	}
	return end
}

// dropHolder deletes the holder's declaration, and keeps its comments in place.
func (r *rewriter) dropHolder(v *variable) {
	stmt, _, _ := declaration(v.def)
	if r.commentAbove(stmt.Node()) != nil || r.commentBeside(stmt.Node()) != nil {
		r.replace(stmt.Node())
	} else {
		r.remove(stmt.Node(), stmt.Node())
	}
}

// parameterReading returns the helper that the argument at c goes to, and where that reads it.
func (f *function) parameterReading(c cursor) (*function, reading) {
	call, ok := c.Parent().Node().(*ast.CallExpr)
	if !ok || c.ParentEdgeKind() != edge.CallExpr_Args {
		return nil, reading{}
	}
	inner := f.calledBy(call)
	if inner == nil || f.info.Types[methodOperand(call)].IsType() {
		return nil, reading{}
	}
	signature := inner.info.Defs[inner.Decl.Name].(*types.Func).Signature()
	index := c.ParentEdgeIndex()
	if signature.Variadic() {
		index = min(index, signature.Params().Len()-1)
	}
	v := &variable{Var: signature.Params().At(index)}
	v.def, v.uses = inner.references(v.Var)
	return inner, reading{at: v.uses, holder: v}
}

// lastResult returns what a function of one result returns in its last statement, or nil.
func (f *function) lastResult() ast.Expr {
	if list := f.Decl.Body.List; len(list) > 0 && f.Decl.Type.Results.NumFields() == 1 {
		if ret, ok := list[len(list)-1].(*ast.ReturnStmt); ok && len(ret.Results) == 1 {
			return ret.Results[0]
		}
	}
	return nil
}

// entering matches stacks in which the line itself calls this function.
func (f *function) entering() mechanism {
	return func(beneath []stack.Frame) bool {
		if len(beneath) == 0 {
			return false
		}
		symbol, name := stack.Owner(beneath[0].Function), "."+f.Decl.Name.Name
		return len(symbol) > len(name) && symbol[len(symbol)-len(name):] == name
	}
}

// originOf sees through a local that is set once, to the expression that sets it.
func (f *function) originOf(e ast.Expr) ast.Expr {
	if v := f.variable(e); v != nil && f.private(v) && !slices.ContainsFunc(v.uses, isWrite) {
		if _, value, _ := declaration(v.def); value != nil {
			return ast.Unparen(value)
		}
	}
	return ast.Unparen(e)
}

// argumentOf returns the call that c is an argument of, if it calls one of the named functions.
func (f *function) argumentOf(c cursor, names ...string) *ast.CallExpr {
	if c.ParentEdgeKind() != edge.CallExpr_Args {
		return nil
	}
	return f.callTo(c.Parent().Node(), names...)
}

// elementRead returns the index, if the value at c is indexed only to read an element.
func (f *function) elementRead(c cursor) ast.Expr {
	if c.ParentEdgeKind() != edge.IndexExpr_X || isWrite(c.Parent()) || f.isAddressed(c.Parent()) {
		return nil
	}
	return c.Parent().Node().(*ast.IndexExpr).Index
}

// comparedWith returns the other side and the operator of a comparison, as if c stood on the left.
func comparedWith(c cursor) (ast.Expr, token.Token) {
	c = c.UnparenEnclosing()
	test, ok := c.Parent().Node().(*ast.BinaryExpr)
	if !ok || test.Op.Precedence() != token.EQL.Precedence() {
		return nil, token.ILLEGAL
	}
	if c.ParentEdgeKind() == edge.BinaryExpr_X {
		return test.Y, test.Op
	}
	if mirrored, ok := map[token.Token]token.Token{token.LSS: token.GTR, token.GTR: token.LSS, token.LEQ: token.GEQ, token.GEQ: token.LEQ}[test.Op]; ok {
		return test.X, mirrored
	}
	return test.X, test.Op
}

// isNamePath reports whether e is a variable or a chain of fields, which can be written out twice.
func (f *function) isNamePath(e ast.Expr) bool { return f.root(e) != nil && !is[*ast.StarExpr](e) }

// knownCondition is a condition whose outcome is known at some place.
type knownCondition struct {
	test ast.Expr
	held bool
}

// conditionsAt returns the tests that were passed on the way to c, each taken apart as far as its outcome allows.
func (f *function) conditionsAt(c cursor) (known []knownCondition) {
	var add func(ast.Expr, bool)
	add = func(test ast.Expr, held bool) {
		test = ast.Unparen(test)
		if not, ok := test.(*ast.UnaryExpr); ok && not.Op == token.NOT {
			add(not.X, !held)
		} else if both, ok := test.(*ast.BinaryExpr); ok && ((both.Op == token.LAND && held) || (both.Op == token.LOR && !held)) {
			add(both.X, held)
			add(both.Y, held)
		} else {
			known = append(known, knownCondition{test, held})
		}
	}
	for ; c != f.Cursor; c = c.Parent() {
		switch kind := c.ParentEdgeKind(); {
		case kind == edge.IfStmt_Body || kind == edge.IfStmt_Else:
			add(c.Parent().Node().(*ast.IfStmt).Cond, kind == edge.IfStmt_Body)
		case kind == edge.BinaryExpr_Y:
			if both := c.Parent().Node().(*ast.BinaryExpr); both.Op == token.LAND || both.Op == token.LOR {
				add(both.X, both.Op == token.LAND)
			}
		case inList(c):
			for earlier, ok := c.PrevSibling(); ok; earlier, ok = earlier.PrevSibling() {
				if exit, ok := earlier.Node().(*ast.IfStmt); ok && f.endsByLeaving(exit.Body.List) {
					add(exit.Cond, false)
				}
			}
		}
	}
	return known
}

// endsByLeaving reports whether control never goes on from the last of the statements.
func (f *function) endsByLeaving(list []ast.Stmt) bool {
	if len(list) == 0 {
		return false
	}
	switch last := list[len(list)-1].(type) {
	case *ast.ReturnStmt:
		return true
	case *ast.BranchStmt:
		return last.Tok == token.BREAK || last.Tok == token.CONTINUE
	case *ast.ExprStmt:
		return f.callTo(last.X, "panic") != nil
	}
	return false
}

// brief is an expression's text, if that is short enough for a message.
func (f *function) brief(e ast.Expr, otherwise string) string {
	if text := types.ExprString(e); len(text) <= 40 {
		return text
	}
	return otherwise
}

// inStringsAndBytes qualifies each name by both packages.
func inStringsAndBytes(names ...string) (both []string) {
	for _, name := range names {
		both = append(both, "strings."+name, "bytes."+name)
	}
	return both
}
