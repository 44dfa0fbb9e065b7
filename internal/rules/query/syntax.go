// Package query has the questions that rules ask of a function: about its syntax, its variables and its
// types, and, in facts.go, about its effects. The answers are exact, so a rewrite may rest on them.
package query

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

type Cursor = inspector.Cursor

// Function is a declared function, with the questions that rules ask of its syntax.
type Function struct {
	*source.Func
	Info *types.Info
}

func NewFunction(fn *source.Func) *Function { return &Function{Func: fn, Info: fn.Package.Info} }

func (f *Function) Text(n ast.Node) string { return f.File.Text(n) }

// TypeOf never returns nil, so that rules can look at a package with type errors.
func (f *Function) TypeOf(e ast.Expr) types.Type {
	if t := f.Info.TypeOf(e); t != nil {
		return t
	}
	return types.Typ[types.Invalid]
}

// Callee names the function or method that a call is sure to run, as in "regexp.MustCompile",
// or a builtin, as in "append". It is empty for anything else.
func (f *Function) Callee(call *ast.CallExpr) string {
	switch obj := typeutil.Callee(f.Info, call).(type) {
	case *types.Func:
		return obj.FullName()
	case *types.Builtin:
		return obj.Name()
	}
	return ""
}

// CallTo returns n as a call if it calls one of the named functions.
func (f *Function) CallTo(n ast.Node, names ...string) *ast.CallExpr {
	if e, ok := n.(ast.Expr); ok {
		if call, ok := ast.Unparen(e).(*ast.CallExpr); ok && slices.Contains(names, f.Callee(call)) {
			return call
		}
	}
	return nil
}

// Calls returns the function's calls to any of the named functions.
func (f *Function) Calls(names ...string) []Cursor {
	var found []Cursor
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		if f.CallTo(c.Node(), names...) != nil {
			found = append(found, c)
		}
	}
	return found
}

// Conversion returns the operand of e, if e is a conversion.
func (f *Function) Conversion(e ast.Expr) ast.Expr {
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok && len(call.Args) == 1 && f.Info.Types[call.Fun].IsType() {
		return call.Args[0]
	}
	return nil
}

func (f *Function) ConstString(e ast.Expr) (string, bool) {
	if value := f.Info.Types[e].Value; value != nil && value.Kind() == constant.String {
		return constant.StringVal(value), true
	}
	return "", false
}

func (f *Function) ConstInt(e ast.Expr) (int64, bool) {
	if value := f.Info.Types[e].Value; value != nil && value.Kind() == constant.Int {
		return constant.Int64Val(value)
	}
	return 0, false
}

func (f *Function) IsConst(e ast.Expr) bool { return f.Info.Types[e].Value != nil }

func (f *Function) Lookup(name string, pos token.Pos) types.Object {
	scope := f.Package.Types.Scope().Innermost(pos)
	if scope == nil {
		scope = f.Package.Types.Scope()
	}
	_, obj := scope.LookupParent(name, pos)
	return obj
}

// CursorOf finds a node of the function.
func (f *Function) CursorOf(n ast.Node) Cursor {
	c, _ := f.Cursor.FindNode(n)
	return c
}

func Is[T any](x any) bool {
	_, ok := x.(T)
	return ok
}

func Inside(n, outer ast.Node) bool { return outer.Pos() <= n.Pos() && n.End() <= outer.End() }

func DeclaredIn(obj types.Object, n ast.Node) bool {
	return n.Pos() <= obj.Pos() && obj.Pos() < n.End()
}

// Has reports whether any node in n satisfies match.
func Has(n ast.Node, match func(ast.Node) bool) bool {
	for n := range ast.Preorder(n) {
		if match(n) {
			return true
		}
	}
	return false
}

func Mentions(n ast.Node, name string) bool {
	return Has(n, func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		return ok && id.Name == name
	})
}

// InList reports whether a statement stands in a block, where others can be put beside it.
func InList(stmt Cursor) bool {
	kind := stmt.ParentEdgeKind()
	return kind == edge.BlockStmt_List || kind == edge.CaseClause_Body || kind == edge.CommClause_Body
}

// WithLabels returns a statement together with its labels.
func WithLabels(stmt Cursor) Cursor {
	for stmt.ParentEdgeKind() == edge.LabeledStmt_Stmt {
		stmt = stmt.Parent()
	}
	return stmt
}

// BodyOf returns the function or closure that c is directly in.
func BodyOf(c Cursor) Cursor {
	for fn := range c.Enclosing((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil)) {
		return fn
	}
	return c
}

// LoopsAround returns the loops that repeat c within its own function, innermost first.
func LoopsAround(c Cursor) []Cursor {
	var loops []Cursor
	for ; c != BodyOf(c); c = c.Parent() {
		switch c.ParentEdgeKind() {
		case edge.ForStmt_Body, edge.ForStmt_Cond, edge.ForStmt_Post, edge.RangeStmt_Body:
			loops = append(loops, c.Parent())
		}
	}
	return loops
}

// Own returns the nodes of type T in c that belong to c's own function, not to a closure.
func Own[T ast.Node](c Cursor) []Cursor {
	var found []Cursor
	c.Inspect(nil, func(inner Cursor) bool {
		if Is[T](inner.Node()) {
			found = append(found, inner)
		}
		return inner == c || !Is[*ast.FuncLit](inner.Node())
	})
	return found
}

// Target returns the statement that a break or continue leaves, or the label of a goto.
func (f *Function) Target(branch Cursor) ast.Node {
	stmt := branch.Node().(*ast.BranchStmt)
	if stmt.Label != nil {
		for c := range f.Cursor.Preorder((*ast.LabeledStmt)(nil)) {
			if labeled := c.Node().(*ast.LabeledStmt); f.Info.Defs[labeled.Label] == f.Info.Uses[stmt.Label] {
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

// Jumps reports whether a loop has a branch of the given kind that leaves the loop itself.
func (f *Function) Jumps(loop Cursor, kind token.Token) bool {
	return slices.ContainsFunc(Own[*ast.BranchStmt](loop), func(b Cursor) bool {
		return b.Node().(*ast.BranchStmt).Tok == kind && f.Target(b) == loop.Node()
	})
}

// JumpsOut reports whether a break or continue in stmt goes to a statement around it.
func (f *Function) JumpsOut(stmt Cursor) bool {
	return slices.ContainsFunc(Own[*ast.BranchStmt](stmt), func(b Cursor) bool { return !Inside(f.Target(b), stmt.Node()) })
}

// HasGoto reports whether the function around c has a goto, which can make a loop of anything.
func HasGoto(c Cursor) bool {
	return slices.ContainsFunc(Own[*ast.BranchStmt](BodyOf(c)), func(b Cursor) bool {
		return b.Node().(*ast.BranchStmt).Tok == token.GOTO
	})
}

// Operands flattens a chain of string concatenations.
func (f *Function) Operands(e ast.Expr) []ast.Expr {
	if sum, ok := ast.Unparen(e).(*ast.BinaryExpr); ok && sum.Op == token.ADD && !f.IsConst(sum) {
		return append(f.Operands(sum.X), f.Operands(sum.Y)...)
	}
	return []ast.Expr{e}
}

// Root returns the variable at the start of a chain of fields, or nil.
func (f *Function) Root(e ast.Expr) *types.Var {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		v, _ := f.Info.ObjectOf(e).(*types.Var)
		return v
	case *ast.SelectorExpr:
		return f.Root(e.X)
	case *ast.StarExpr:
		return f.Root(e.X)
	}
	return nil
}

// Same reports whether two expressions name the same variable or field.
func (f *Function) Same(a, b ast.Expr) bool {
	return f.Root(a) != nil && f.Root(a) == f.Root(b) && types.ExprString(ast.Unparen(a)) == types.ExprString(ast.Unparen(b))
}

// Accumulators groups assignments by what they assign to, keeping those that a loop repeats
// while the variable lives on. assigned returns that variable or field, or nil.
func (f *Function) Accumulators(assigned func(Cursor) ast.Expr) []*Accumulator {
	var groups []*Accumulator
	for c := range f.Cursor.Preorder((*ast.AssignStmt)(nil), (*ast.IncDecStmt)(nil)) {
		e := assigned(c)
		if e == nil || f.Root(e) == nil {
			continue
		}
		if loops := LoopsAround(c); len(loops) == 0 || DeclaredIn(f.Root(e), loops[0].Node()) {
			continue
		}
		i := slices.IndexFunc(groups, func(g *Accumulator) bool { return f.Same(g.Target, e) })
		if i < 0 {
			i, groups = len(groups), append(groups, &Accumulator{Target: e})
		}
		groups[i].Stmts = append(groups[i].Stmts, c)
	}
	return groups
}

// Accumulator is a variable or field, and the statements in loops that add to it.
type Accumulator struct {
	Target ast.Expr
	Stmts  []Cursor
}

func (a *Accumulator) Nodes() []ast.Node {
	nodes := make([]ast.Node, len(a.Stmts))
	for i, c := range a.Stmts {
		nodes[i] = c.Node()
	}
	return nodes
}

// Single returns the two sides of an assignment that has one of each.
func Single(n ast.Node) (left, right ast.Expr, op token.Token) {
	if assign, ok := n.(*ast.AssignStmt); ok && len(assign.Lhs) == 1 && len(assign.Rhs) == 1 {
		return assign.Lhs[0], assign.Rhs[0], assign.Tok
	}
	return nil, nil, token.ILLEGAL
}

// DeepestHelper is how many calls deep a rule looks for the shape of its fault.
const DeepestHelper = 3

func IsReceive(n ast.Node) bool {
	unary, ok := n.(*ast.UnaryExpr)
	return ok && unary.Op == token.ARROW
}

// IsCallOrReceive reports whether the node itself is a receive, or a call that does more than convert, measure or allocate.
func (f *Function) IsCallOrReceive(n ast.Node) bool {
	call, ok := n.(*ast.CallExpr)
	return IsReceive(n) || (ok && f.Conversion(call) == nil && f.CallTo(call, "len", "cap", "min", "max", "make", "new") == nil)
}

func (f *Function) HasCallOrReceive(n ast.Node) bool { return Has(n, f.IsCallOrReceive) }

// LiteralAround returns the struct literal, with its &, that the value at c is a field of, and that field.
func (f *Function) LiteralAround(c Cursor) (literal Cursor, field *types.Var) {
	element := c
	if c.ParentEdgeKind() == edge.KeyValueExpr_Value {
		element = c.Parent()
	}
	if element.ParentEdgeKind() != edge.CompositeLit_Elts {
		return Cursor{}, nil
	}
	literal = element.Parent()
	fields, ok := f.TypeOf(literal.Node().(ast.Expr)).Underlying().(*types.Struct)
	if !ok || element.ParentEdgeIndex() >= fields.NumFields() {
		return Cursor{}, nil
	}
	field = fields.Field(element.ParentEdgeIndex())
	if pair, ok := element.Node().(*ast.KeyValueExpr); ok {
		key, _ := pair.Key.(*ast.Ident)
		field, _ = f.Info.Uses[key].(*types.Var)
	}
	if address, ok := literal.Parent().Node().(*ast.UnaryExpr); ok && address.Op == token.AND {
		literal = literal.Parent()
	}
	return literal, field
}

// Selects reports whether the value at c is used only for a field of it, or to call a method.
func (f *Function) Selects(c Cursor) bool {
	sel, ok := c.Parent().Node().(*ast.SelectorExpr)
	return ok && f.Info.Selections[sel] != nil &&
		(f.Info.Selections[sel].Kind() == types.FieldVal || c.Parent().ParentEdgeKind() == edge.CallExpr_Fun)
}
