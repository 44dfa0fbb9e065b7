package query

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// WorkLoops is loopsAround without a benchmark's own loop, which repeats its work on purpose.
func (f *Function) WorkLoops(c Cursor) []Cursor {
	return slices.DeleteFunc(LoopsAround(c), func(loop Cursor) bool {
		return slices.ContainsFunc(LoopHeader(loop.Node()), func(part ast.Node) bool {
			return Has(part, func(n ast.Node) bool {
				id, ok := n.(*ast.Ident)
				return ok && strings.HasPrefix(f.TypeOf(id).String(), "*testing.")
			})
		})
	})
}

// LoopHeader returns the parts of a loop that decide whether it goes on.
func LoopHeader(loop ast.Node) []ast.Node {
	if ranging, ok := loop.(*ast.RangeStmt); ok {
		return []ast.Node{ranging.X}
	}
	if cond := loop.(*ast.ForStmt).Cond; cond != nil {
		return []ast.Node{cond}
	}
	return nil
}

func LoopBlock(loop ast.Node) *ast.BlockStmt {
	if ranging, ok := loop.(*ast.RangeStmt); ok {
		return ranging.Body
	}
	return loop.(*ast.ForStmt).Body
}

// FollowsLoop reports whether e names a variable that the loop declares or assigns to.
func (f *Function) FollowsLoop(e, loop ast.Node) bool {
	targets := f.AssignedIn(loop)
	return f.ReadsVar(e, func(v *types.Var) bool {
		return (DeclaredIn(v, loop) && !DeclaredIn(v, e)) || slices.ContainsFunc(targets, func(target ast.Expr) bool { return f.StartOf(target) == v })
	})
}

func (f *Function) FallsThrough(loop Cursor) bool {
	stmt, ok := loop.Node().(*ast.ForStmt)
	return !ok || stmt.Cond != nil || f.Jumps(loop, token.BREAK)
}

// SelectAround returns the select of which a send or a receive is a case.
func SelectAround(op Cursor) *ast.SelectStmt {
	for clause := range op.Enclosing((*ast.CommClause)(nil)) {
		if comm := clause.Node().(*ast.CommClause).Comm; comm != nil && Inside(op.Node(), comm) {
			return clause.Parent().Parent().Node().(*ast.SelectStmt)
		}
	}
	return nil
}

// EndsLoop reports whether c is in a block of the loop that always leaves it, and so runs once.
func (f *Function) EndsLoop(c, loop Cursor) bool {
	for ; c != loop; c = c.Parent() {
		if !InList(c) {
			continue
		}
		last, _ := c.Parent().LastChild()
		if jump, ok := last.Node().(*ast.BranchStmt); Is[*ast.ReturnStmt](last.Node()) ||
			(ok && jump.Tok == token.BREAK && Inside(loop.Node(), f.Target(last))) {
			return true
		}
	}
	return false
}

// Trips is how a loop counts.
type Trips struct {
	Over  ast.Expr // a collection; or else
	Limit ast.Expr // an integer, which the loop stays below
	From  int64    // where it starts
	Index *Variable
}

func (f *Function) InCountedLoop(c Cursor) bool {
	loops := LoopsAround(c)
	return len(loops) > 0 && f.Trips(loops[0].Node()) != nil
}

// Trips recognises a loop whose length is known when it starts.
func (f *Function) Trips(loop ast.Node) *Trips {
	if ranging, ok := loop.(*ast.RangeStmt); ok {
		switch t := f.TypeOf(ranging.X).Underlying().(type) {
		case *types.Slice, *types.Array, *types.Map:
			return &Trips{Over: ranging.X}
		case *types.Basic:
			if t.Info()&types.IsString != 0 {
				return &Trips{Over: ranging.X}
			}
			return f.upTo(ranging.X, 0, nil)
		}
		return nil
	}
	stmt := loop.(*ast.ForStmt)
	index, start, op := Single(stmt.Init)
	cond, isBinary := stmt.Cond.(*ast.BinaryExpr)
	step, isStep := stmt.Post.(*ast.IncDecStmt)
	if op != token.DEFINE || !isBinary || !isStep || !f.Same(cond.X, index) || !f.Same(step.X, index) ||
		!HasInfo(f.TypeOf(index), types.IsInteger) {
		return nil
	}
	if from, ok := f.PortableInt(start); ok && step.Tok == token.INC && from >= 0 {
		if cond.Op == token.LSS {
			return f.upTo(cond.Y, from, f.Variable(index))
		} else if cond.Op == token.LEQ && from > 0 {
			return f.upTo(cond.Y, from-1, f.Variable(index))
		}
	}
	// for i := len(x) - 1; i >= 0; i--
	if last, ok := start.(*ast.BinaryExpr); ok && last.Op == token.SUB && step.Tok == token.DEC && cond.Op == token.GEQ {
		one, _ := f.PortableInt(last.Y)
		if zero, ok := f.PortableInt(cond.Y); ok && zero == 0 && one == 1 && f.CallTo(last.X, "len") != nil {
			return f.upTo(last.X, 0, f.Variable(index))
		}
	}
	return nil
}

func (f *Function) upTo(limit ast.Expr, from int64, index *Variable) *Trips {
	if length := f.CallTo(limit, "len"); length != nil && from == 0 && !Is[*types.Chan](f.TypeOf(length.Args[0]).Underlying()) {
		return &Trips{Over: length.Args[0], Index: index}
	}
	return &Trips{Limit: limit, From: from, Index: index}
}

// shortList is the length up to which a search is about as fast as a map.
const shortList = 12

// LoopsOverSame returns the loops around c, innermost first, on all of whose turns list is the same list.
func (f *Function) LoopsOverSame(c Cursor, list ast.Expr) []Cursor {
	return slices.DeleteFunc(f.WorkLoops(c), func(loop Cursor) bool {
		if t := f.Trips(loop.Node()); t != nil && t.Over != nil && f.IsShortList(t.Over) {
			return true
		}
		return f.ReadsVar(list, func(v *types.Var) bool { return DeclaredIn(v, loop.Node()) }) ||
			slices.ContainsFunc(f.AssignedIn(loop.Node()), func(target ast.Expr) bool {
				return !f.Same(target, list) && f.Variable(target) != nil && f.ReadsVar(list, func(v *types.Var) bool { return v == f.Root(target) })
			})
	})
}

// IsShortList reports whether e is, or starts as, a literal of a few elements to which this function adds none.
func (f *Function) IsShortList(e ast.Expr) bool {
	if array, ok := f.TypeOf(e).Underlying().(*types.Array); ok {
		return array.Len() <= shortList
	}
	value := ast.Unparen(e)
	if v := f.Variable(e); v != nil && !slices.ContainsFunc(v.Uses, IsWrite) {
		_, value, _ = Declaration(v.Def)
	} else if v := f.Root(e); v != nil && v.Kind() == types.PackageVar && Is[*ast.Ident](value) {
		if i := slices.IndexFunc(f.Info.InitOrder, func(init *types.Initializer) bool { return init.Lhs[0] == v }); i >= 0 {
			value = f.Info.InitOrder[i].Rhs
		}
	}
	literal, ok := value.(*ast.CompositeLit)
	return ok && len(literal.Elts) > 0 && len(literal.Elts) <= shortList
}

// EveryTurn reports whether c is in no branch within the loop.
func EveryTurn(c, loop Cursor) bool {
	for block := range c.Enclosing((*ast.BlockStmt)(nil), (*ast.CaseClause)(nil), (*ast.CommClause)(nil)) {
		return block.Parent() == loop
	}
	return false
}
