package query

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
)

// Reading is where a value is read: in place, or at the uses of the local that holds it.
type Reading struct {
	At     []Cursor
	Holder *Variable // nil if it is read in place
	// Exact is set if nothing else is ever read there, and the holder has a declaration to itself.
	Exact bool
}

// ReadingOf follows the expression at c. It finds no reader if the value goes where it cannot follow.
func (f *Function) ReadingOf(c Cursor) Reading {
	c = c.UnparenEnclosing()
	var name ast.Expr
	if left, _, op := Single(c.Parent().Node()); op == token.DEFINE || op == token.ASSIGN {
		name = left
	} else if spec, ok := c.Parent().Node().(*ast.ValueSpec); ok && len(spec.Names) == 1 {
		name = spec.Names[0]
	}
	if name == nil {
		return Reading{At: []Cursor{c}, Exact: true}
	}
	v := f.Variable(name)
	if v == nil || v.Kind() == types.ResultVar || !f.Private(v) || Is[*types.Interface](v.Type().Underlying()) {
		return Reading{}
	}
	from := c.Node().End()
	if loops := LoopsAround(c); v.Captured(c) || (len(loops) > 0 && !DeclaredIn(v, loops[0].Node())) {
		from = token.NoPos // it can be read on a later turn
	}
	read := Reading{Holder: v}
	for _, use := range v.UsesBetween(from, f.Decl.End()) {
		if !IsWrite(use) {
			read.At = append(read.At, use.UnparenEnclosing())
		}
	}
	_, _, alone := Declaration(v.Def)
	read.Exact = alone && v.Def.Node() == name && !slices.ContainsFunc(v.Uses, IsWrite) && !HasGoto(c)
	return read
}

// All reports whether there are readers, and each satisfies match.
func (r Reading) All(match func(Cursor) bool) bool {
	return len(r.At) > 0 && !slices.ContainsFunc(r.At, func(c Cursor) bool { return !match(c) })
}

// End returns the position after which the value is not read again.
func (r Reading) End() (end token.Pos) {
	for _, use := range r.At {
		end = max(end, WholeExpr(use).End())
		if use.ParentEdgeKind() == edge.RangeStmt_X {
			end = max(end, use.Parent().Node().End())
		}
		for _, loop := range LoopsAround(use) {
			if r.Holder != nil && !DeclaredIn(r.Holder, loop.Node()) {
				end = max(end, loop.Node().End())
			}
		}
	}
	return end
}

// ParameterReading returns the helper that the argument at c goes to, and where that reads it.
func (f *Function) ParameterReading(c Cursor) (*Function, Reading) {
	call, ok := c.Parent().Node().(*ast.CallExpr)
	if !ok || c.ParentEdgeKind() != edge.CallExpr_Args {
		return nil, Reading{}
	}
	inner := f.CalledBy(call)
	if inner == nil || f.Info.Types[MethodOperand(call)].IsType() {
		return nil, Reading{}
	}
	signature := inner.Info.Defs[inner.Decl.Name].(*types.Func).Signature()
	index := c.ParentEdgeIndex()
	if signature.Variadic() {
		index = min(index, signature.Params().Len()-1)
	}
	v := &Variable{Var: signature.Params().At(index)}
	v.Def, v.Uses = inner.References(v.Var)
	return inner, Reading{At: v.Uses, Holder: v}
}

// LastResult returns what a function of one result returns in its last statement, or nil.
func (f *Function) LastResult() ast.Expr {
	if list := f.Decl.Body.List; len(list) > 0 && f.Decl.Type.Results.NumFields() == 1 {
		if ret, ok := list[len(list)-1].(*ast.ReturnStmt); ok && len(ret.Results) == 1 {
			return ret.Results[0]
		}
	}
	return nil
}

// OriginOf sees through a local that is set once, to the expression that sets it.
func (f *Function) OriginOf(e ast.Expr) ast.Expr {
	if v := f.Variable(e); v != nil && f.Private(v) && !slices.ContainsFunc(v.Uses, IsWrite) {
		if _, value, _ := Declaration(v.Def); value != nil {
			return ast.Unparen(value)
		}
	}
	return ast.Unparen(e)
}

// ArgumentOf returns the call that c is an argument of, if it calls one of the named functions.
func (f *Function) ArgumentOf(c Cursor, names ...string) *ast.CallExpr {
	if c.ParentEdgeKind() != edge.CallExpr_Args {
		return nil
	}
	return f.CallTo(c.Parent().Node(), names...)
}

// ElementRead returns the index, if the value at c is indexed only to read an element.
func (f *Function) ElementRead(c Cursor) ast.Expr {
	if c.ParentEdgeKind() != edge.IndexExpr_X || IsWrite(c.Parent()) || f.IsAddressed(c.Parent()) {
		return nil
	}
	return c.Parent().Node().(*ast.IndexExpr).Index
}

// ComparedWith returns the other side and the operator of a comparison, as if c stood on the left.
func ComparedWith(c Cursor) (ast.Expr, token.Token) {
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

// IsNamePath reports whether e is a variable or a chain of fields, which can be written out twice.
func (f *Function) IsNamePath(e ast.Expr) bool { return f.Root(e) != nil && !Is[*ast.StarExpr](e) }

// KnownCondition is a condition whose outcome is known at some place.
type KnownCondition struct {
	Test ast.Expr
	Held bool
}

// ConditionsAt returns the tests that were passed on the way to c, each taken apart as far as its outcome allows.
func (f *Function) ConditionsAt(c Cursor) (known []KnownCondition) {
	var add func(ast.Expr, bool)
	add = func(test ast.Expr, held bool) {
		test = ast.Unparen(test)
		if not, ok := test.(*ast.UnaryExpr); ok && not.Op == token.NOT {
			add(not.X, !held)
		} else if both, ok := test.(*ast.BinaryExpr); ok && ((both.Op == token.LAND && held) || (both.Op == token.LOR && !held)) {
			add(both.X, held)
			add(both.Y, held)
		} else {
			known = append(known, KnownCondition{test, held})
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
		case InList(c):
			for earlier, ok := c.PrevSibling(); ok; earlier, ok = earlier.PrevSibling() {
				if exit, ok := earlier.Node().(*ast.IfStmt); ok && f.EndsByLeaving(exit.Body.List) {
					add(exit.Cond, false)
				}
			}
		}
	}
	return known
}

// EndsByLeaving reports whether control never goes on from the last of the statements.
func (f *Function) EndsByLeaving(list []ast.Stmt) bool {
	if len(list) == 0 {
		return false
	}
	switch last := list[len(list)-1].(type) {
	case *ast.ReturnStmt:
		return true
	case *ast.BranchStmt:
		return last.Tok == token.BREAK || last.Tok == token.CONTINUE
	case *ast.ExprStmt:
		return f.CallTo(last.X, "panic") != nil
	}
	return false
}

// InStringsAndBytes qualifies each name by both packages.
func InStringsAndBytes(names ...string) (both []string) {
	for _, name := range names {
		both = append(both, "strings."+name, "bytes."+name)
	}
	return both
}
