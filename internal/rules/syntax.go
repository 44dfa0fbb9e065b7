package rules

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/toolchain/source"
)

type cursor = inspector.Cursor

// function is a declared function, with the questions that rules ask of its syntax.
type function struct {
	*source.Func
	info *types.Info
}

func newFunction(fn *source.Func) *function { return &function{Func: fn, info: fn.Package.Info} }

func (f *function) text(n ast.Node) string { return f.File.Text(n) }

// typeOf never returns nil, so that rules can look at a package with type errors.
func (f *function) typeOf(e ast.Expr) types.Type {
	if t := f.info.TypeOf(e); t != nil {
		return t
	}
	return types.Typ[types.Invalid]
}

// callee names the function or method that a call is sure to run, as in "regexp.MustCompile",
// or a builtin, as in "append". It is empty for anything else.
func (f *function) callee(call *ast.CallExpr) string {
	switch obj := typeutil.Callee(f.info, call).(type) {
	case *types.Func:
		return obj.FullName()
	case *types.Builtin:
		return obj.Name()
	}
	return ""
}

// callTo returns n as a call if it calls one of the named functions.
func (f *function) callTo(n ast.Node, names ...string) *ast.CallExpr {
	if e, ok := n.(ast.Expr); ok {
		if call, ok := ast.Unparen(e).(*ast.CallExpr); ok && slices.Contains(names, f.callee(call)) {
			return call
		}
	}
	return nil
}

// calls returns the function's calls to any of the named functions.
func (f *function) calls(names ...string) []cursor {
	var found []cursor
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		if f.callTo(c.Node(), names...) != nil {
			found = append(found, c)
		}
	}
	return found
}

// conversion returns the operand of e, if e is a conversion.
func (f *function) conversion(e ast.Expr) ast.Expr {
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok && len(call.Args) == 1 && f.info.Types[call.Fun].IsType() {
		return call.Args[0]
	}
	return nil
}

func (f *function) constString(e ast.Expr) (string, bool) {
	if value := f.info.Types[e].Value; value != nil && value.Kind() == constant.String {
		return constant.StringVal(value), true
	}
	return "", false
}

func (f *function) constInt(e ast.Expr) (int64, bool) {
	if value := f.info.Types[e].Value; value != nil && value.Kind() == constant.Int {
		return constant.Int64Val(value)
	}
	return 0, false
}

func (f *function) isConst(e ast.Expr) bool { return f.info.Types[e].Value != nil }

func (f *function) lookup(name string, pos token.Pos) types.Object {
	scope := f.Package.Types.Scope().Innermost(pos)
	if scope == nil {
		scope = f.Package.Types.Scope()
	}
	_, obj := scope.LookupParent(name, pos)
	return obj
}

// cursorOf finds a node of the function.
func (f *function) cursorOf(n ast.Node) cursor {
	c, _ := f.Cursor.FindNode(n)
	return c
}

func hasInfo(t types.Type, info types.BasicInfo) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&info != 0
}

func isKind(t types.Type, kinds ...types.BasicKind) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && slices.Contains(kinds, basic.Kind())
}

// isPlain reports whether t is the predeclared type of that kind, and not one defined from it.
func isPlain(t types.Type, kind types.BasicKind) bool {
	return types.Identical(types.Default(t), types.Typ[kind])
}

func isBytes(t types.Type) bool {
	slice, ok := t.Underlying().(*types.Slice)
	return ok && isPlain(slice.Elem(), types.Byte)
}

func is[T any](x any) bool {
	_, ok := x.(T)
	return ok
}

func inside(n, outer ast.Node) bool { return outer.Pos() <= n.Pos() && n.End() <= outer.End() }

func declaredIn(obj types.Object, n ast.Node) bool {
	return n.Pos() <= obj.Pos() && obj.Pos() < n.End()
}

// has reports whether any node in n satisfies match.
func has(n ast.Node, match func(ast.Node) bool) bool {
	for n := range ast.Preorder(n) {
		if match(n) {
			return true
		}
	}
	return false
}

func mentions(n ast.Node, name string) bool {
	return has(n, func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		return ok && id.Name == name
	})
}

// inList reports whether a statement stands in a block, where others can be put beside it.
func inList(stmt cursor) bool {
	kind := stmt.ParentEdgeKind()
	return kind == edge.BlockStmt_List || kind == edge.CaseClause_Body || kind == edge.CommClause_Body
}

// withLabels returns a statement together with its labels.
func withLabels(stmt cursor) cursor {
	for stmt.ParentEdgeKind() == edge.LabeledStmt_Stmt {
		stmt = stmt.Parent()
	}
	return stmt
}

// bodyOf returns the function or closure that c is directly in.
func bodyOf(c cursor) cursor {
	for fn := range c.Enclosing((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil)) {
		return fn
	}
	return c
}

// loopsAround returns the loops that repeat c within its own function, innermost first.
func loopsAround(c cursor) []cursor {
	var loops []cursor
	for ; c != bodyOf(c); c = c.Parent() {
		switch c.ParentEdgeKind() {
		case edge.ForStmt_Body, edge.ForStmt_Cond, edge.ForStmt_Post, edge.RangeStmt_Body:
			loops = append(loops, c.Parent())
		}
	}
	return loops
}

// own returns the nodes of type T in c that belong to c's own function, not to a closure.
func own[T ast.Node](c cursor) []cursor {
	var found []cursor
	c.Inspect(nil, func(inner cursor) bool {
		if is[T](inner.Node()) {
			found = append(found, inner)
		}
		return inner == c || !is[*ast.FuncLit](inner.Node())
	})
	return found
}

// target returns the statement that a break or continue leaves, or the label of a goto.
func (f *function) target(branch cursor) ast.Node {
	stmt := branch.Node().(*ast.BranchStmt)
	if stmt.Label != nil {
		for c := range f.Cursor.Preorder((*ast.LabeledStmt)(nil)) {
			if labeled := c.Node().(*ast.LabeledStmt); f.info.Defs[labeled.Label] == f.info.Uses[stmt.Label] {
				return labeled.Stmt
			}
		}
	}
	for c := range branch.Enclosing() {
		switch c.Node().(type) {
		case *ast.ForStmt, *ast.RangeStmt:
			return c.Node()
		case *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.SelectStmt:
			if stmt.Tok != token.CONTINUE {
				return c.Node()
			}
		}
	}
	return stmt
}

// jumps reports whether a loop has a branch of the given kind that leaves the loop itself.
func (f *function) jumps(loop cursor, kind token.Token) bool {
	return slices.ContainsFunc(own[*ast.BranchStmt](loop), func(b cursor) bool {
		return b.Node().(*ast.BranchStmt).Tok == kind && f.target(b) == loop.Node()
	})
}

// jumpsOut reports whether a break or continue in stmt goes to a statement around it.
func (f *function) jumpsOut(stmt cursor) bool {
	return slices.ContainsFunc(own[*ast.BranchStmt](stmt), func(b cursor) bool { return !inside(f.target(b), stmt.Node()) })
}

// hasGoto reports whether the function around c has a goto, which can make a loop of anything.
func hasGoto(c cursor) bool {
	return slices.ContainsFunc(own[*ast.BranchStmt](bodyOf(c)), func(b cursor) bool { return b.Node().(*ast.BranchStmt).Tok == token.GOTO })
}

// operands flattens a chain of string concatenations.
func (f *function) operands(e ast.Expr) []ast.Expr {
	if sum, ok := ast.Unparen(e).(*ast.BinaryExpr); ok && sum.Op == token.ADD && !f.isConst(sum) {
		return append(f.operands(sum.X), f.operands(sum.Y)...)
	}
	return []ast.Expr{e}
}

// root returns the variable at the start of a chain of fields, or nil.
func (f *function) root(e ast.Expr) *types.Var {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		v, _ := f.info.ObjectOf(e).(*types.Var)
		return v
	case *ast.SelectorExpr:
		return f.root(e.X)
	case *ast.StarExpr:
		return f.root(e.X)
	}
	return nil
}

// same reports whether two expressions name the same variable or field.
func (f *function) same(a, b ast.Expr) bool {
	return f.root(a) != nil && f.root(a) == f.root(b) && types.ExprString(ast.Unparen(a)) == types.ExprString(ast.Unparen(b))
}

// accumulators groups assignments by what they assign to, keeping those that a loop repeats
// while the variable lives on. assigned returns that variable or field, or nil.
func (f *function) accumulators(assigned func(cursor) ast.Expr) []*accumulator {
	var groups []*accumulator
	for c := range f.Cursor.Preorder((*ast.AssignStmt)(nil), (*ast.IncDecStmt)(nil)) {
		e := assigned(c)
		if e == nil || f.root(e) == nil {
			continue
		}
		if loops := loopsAround(c); len(loops) == 0 || declaredIn(f.root(e), loops[0].Node()) {
			continue
		}
		i := slices.IndexFunc(groups, func(g *accumulator) bool { return f.same(g.target, e) })
		if i < 0 {
			i, groups = len(groups), append(groups, &accumulator{target: e})
		}
		groups[i].stmts = append(groups[i].stmts, c)
	}
	return groups
}

// accumulator is a variable or field, and the statements in loops that add to it.
type accumulator struct {
	target ast.Expr
	stmts  []cursor
}

func (a *accumulator) nodes() []ast.Node {
	nodes := make([]ast.Node, len(a.stmts))
	for i, c := range a.stmts {
		nodes[i] = c.Node()
	}
	return nodes
}

// single returns the two sides of an assignment that has one of each.
func single(n ast.Node) (left, right ast.Expr, op token.Token) {
	if assign, ok := n.(*ast.AssignStmt); ok && len(assign.Lhs) == 1 && len(assign.Rhs) == 1 {
		return assign.Lhs[0], assign.Rhs[0], assign.Tok
	}
	return nil, nil, token.ILLEGAL
}

// deepestHelper is how many calls deep a rule looks for the shape of its fault.
const deepestHelper = 3

func isReceive(n ast.Node) bool {
	unary, ok := n.(*ast.UnaryExpr)
	return ok && unary.Op == token.ARROW
}

// isCallOrReceive reports whether the node itself is a receive, or a call that does more than convert, measure or allocate.
func (f *function) isCallOrReceive(n ast.Node) bool {
	call, ok := n.(*ast.CallExpr)
	return isReceive(n) || (ok && f.conversion(call) == nil && f.callTo(call, "len", "cap", "min", "max", "make", "new") == nil)
}

func (f *function) hasCallOrReceive(n ast.Node) bool { return has(n, f.isCallOrReceive) }

func methodOperand(call *ast.CallExpr) ast.Expr {
	if sel, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok {
		return sel.X
	}
	return nil
}

// isTransfer reports whether a method is that of an io.Reader or an io.Writer, which must not retain its argument.
func isTransfer(method *types.Func) bool {
	s := method.Signature()
	return s.Recv() != nil && slices.Contains([]string{"Read", "Write", "ReadAt", "WriteAt"}, method.Name()) &&
		s.Params().Len() > 0 && isBytes(s.Params().At(0).Type()) && s.Results().Len() == 2 && isPlain(s.Results().At(0).Type(), types.Int)
}

// literalAround returns the struct literal, with its &, that the value at c is a field of, and that field.
func (f *function) literalAround(c cursor) (literal cursor, field *types.Var) {
	element := c
	if c.ParentEdgeKind() == edge.KeyValueExpr_Value {
		element = c.Parent()
	}
	if element.ParentEdgeKind() != edge.CompositeLit_Elts {
		return cursor{}, nil
	}
	literal = element.Parent()
	fields, ok := f.typeOf(literal.Node().(ast.Expr)).Underlying().(*types.Struct)
	if !ok || element.ParentEdgeIndex() >= fields.NumFields() {
		return cursor{}, nil
	}
	field = fields.Field(element.ParentEdgeIndex())
	if pair, ok := element.Node().(*ast.KeyValueExpr); ok {
		key, _ := pair.Key.(*ast.Ident)
		field, _ = f.info.Uses[key].(*types.Var)
	}
	if address, ok := literal.Parent().Node().(*ast.UnaryExpr); ok && address.Op == token.AND {
		literal = literal.Parent()
	}
	return literal, field
}

// selects reports whether the value at c is used only for a field of it, or to call a method.
func (f *function) selects(c cursor) bool {
	sel, ok := c.Parent().Node().(*ast.SelectorExpr)
	return ok && f.info.Selections[sel] != nil && (f.info.Selections[sel].Kind() == types.FieldVal || c.Parent().ParentEdgeKind() == edge.CallExpr_Fun)
}

// isPostponed reports whether the call at c is that of a go or a defer statement.
func isPostponed(c cursor) bool {
	return c.ParentEdgeKind() == edge.GoStmt_Call || c.ParentEdgeKind() == edge.DeferStmt_Call
}
