package needless

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file finds a value that is taken out of an interface, and copied to the heap to be put into another.
// The first interface holds an equal value, which nothing can change, so it serves as well.

// unboxing is one type assertion or type switch that declares a variable.
type unboxing struct {
	box *query.Variable
	// name is where the variable is declared, and uses are all those of it, in every clause of a switch.
	name query.Cursor
	uses []query.Cursor
	// boxed are the uses that put it into an interface again.
	boxed []query.Cursor
}

func findReboxing(f *query.Function) (sites []*engine.Site) {
	for c := range f.Cursor.Preorder((*ast.TypeAssertExpr)(nil)) {
		if u := unboxingAt(f, c); u != nil && len(u.boxed) > 0 {
			sites = append(sites, u.site(f))
		}
	}
	return sites
}

func unboxingAt(f *query.Function, c query.Cursor) *unboxing {
	assign, ok := c.Parent().Node().(*ast.AssignStmt)
	box := f.Variable(c.Node().(*ast.TypeAssertExpr).X)
	if !ok || len(assign.Rhs) != 1 || box == nil || !f.Private(box) || query.HasGoto(c) {
		return nil
	}
	u := &unboxing{box: box, name: c.Parent().ChildAt(edge.AssignStmt_Lhs, 0)}
	name, _ := assign.Lhs[0].(*ast.Ident)
	declared := []types.Object{f.Info.Defs[name]}
	if choice, ok := c.Parent().Parent().Node().(*ast.TypeSwitchStmt); ok && choice.Assign == assign {
		declared = nil
		for _, clause := range choice.Body.List {
			declared = append(declared, f.Info.Implicits[clause])
		}
	}
	for _, obj := range declared {
		if obj == nil {
			return nil
		}
		_, uses := f.References(obj)
		u.uses = append(u.uses, uses...)
		isChanged := slices.ContainsFunc(uses, func(use query.Cursor) bool { return f.IsWrittenInPlace(use) || f.IsAddressed(use) })
		if isChanged || !query.NeedsBox(obj.Type()) {
			continue
		}
		for _, use := range uses {
			if u.canStandIn(f, use, assign) {
				u.boxed = append(u.boxed, use)
			}
		}
	}
	return u
}

// canStandIn reports whether the interface can take the place of a use of the variable.
func (u *unboxing) canStandIn(f *query.Function, use query.Cursor, assign *ast.AssignStmt) bool {
	wanted := typeWantedAt(f, use)
	if wanted == nil || !types.IsInterface(wanted) || query.Is[*types.TypeParam](types.Unalias(wanted)) || !types.AssignableTo(u.box.Type(), wanted) {
		return false
	}
	if query.BodyOf(use) != query.BodyOf(u.name) || f.Lookup(u.box.Name(), use.Node().Pos()) != u.box.Var {
		return false
	}
	end := query.WholeExpr(use).End()
	for _, loop := range query.LoopsAround(use) {
		if !query.Inside(assign, query.LoopBlock(loop.Node())) {
			end = max(end, loop.Node().End())
		}
	}
	if slices.ContainsFunc(u.box.UsesBetween(assign.Pos(), end), query.IsWrite) {
		return false
	}
	if len(assign.Lhs) == 1 {
		return true
	}
	// After an assertion that failed, the variable is zero and the interface holds something else.
	succeeded := f.Variable(assign.Lhs[1])
	return succeeded != nil && f.Private(succeeded) && !slices.ContainsFunc(succeeded.UsesBetween(assign.End(), end), query.IsWrite) &&
		slices.ContainsFunc(f.ConditionsAt(use), func(known query.KnownCondition) bool {
			return known.Held && known.Test.Pos() > assign.End() && f.Same(known.Test, assign.Lhs[1])
		})
}

// typeWantedAt returns the type that the value at c is converted to as an argument, a result or by assignment, or nil.
func typeWantedAt(f *query.Function, c query.Cursor) types.Type {
	index := c.ParentEdgeIndex()
	switch parent := c.Parent().Node().(type) {
	case *ast.CallExpr:
		signature, ok := f.TypeOf(parent.Fun).Underlying().(*types.Signature)
		if !ok || c.ParentEdgeKind() != edge.CallExpr_Args || f.Conversion(parent) != nil || f.Info.Instances[query.CalledName(parent)].Type != nil {
			return nil // a generic function would infer another type
		}
		if last := signature.Params().Len() - 1; signature.Variadic() && index >= last {
			list, ok := signature.Params().At(last).Type().Underlying().(*types.Slice)
			if !ok || parent.Ellipsis.IsValid() {
				return nil
			}
			return list.Elem()
		}
		return signature.Params().At(index).Type()
	case *ast.ReturnStmt:
		if query.BodyOf(c) == f.Cursor {
			return f.OwnSignature().Results().At(index).Type()
		}
	case *ast.AssignStmt:
		if c.ParentEdgeKind() == edge.AssignStmt_Rhs && types.ExprString(parent.Lhs[index]) != "_" {
			return f.TypeOf(parent.Lhs[index])
		}
	}
	return nil
}

func (u *unboxing) site(f *query.Function) *engine.Site {
	name, box := types.ExprString(u.name.Node().(ast.Expr)), u.box.Name()
	s := &engine.Site{
		Mechanism: engine.Calling("runtime.convT"), Allocates: true,
		Message: fmt.Sprintf("%s is taken out of %s, and copied to the heap to be put in an interface again", name, box),
		Advice:  fmt.Sprintf("pass %s itself", box),
		Facts:   []string{fmt.Sprintf("%s still holds the value that line %d took from it.", box, f.File.Line(u.name.Node().Pos()))},
	}
	for _, use := range u.boxed {
		s.Nodes = append(s.Nodes, use.Parent().Node())
	}
	chosen := u.boxed
	// A block that costs nothing is left as it is, so that the proof need not reach it.
	s.Confirm = func(costs []evidence.Cost) bool {
		chosen = slices.DeleteFunc(slices.Clone(u.boxed), func(use query.Cursor) bool {
			return !slices.ContainsFunc(u.boxed, func(other query.Cursor) bool {
				return blockOf(other) == blockOf(use) &&
					slices.ContainsFunc(costs, func(c evidence.Cost) bool { return f.File.Covers(other.Parent().Node(), c.Site.Line) })
			})
		})
		return len(chosen) > 0
	}
	s.Rewrite = func(r *engine.Rewriter) error {
		for _, use := range chosen {
			r.Replace(use.Node(), box)
		}
		if len(chosen) == len(u.uses) {
			u.dropVariable(r)
		}
		return r.Done("pass on the interface %s, and box its value no second time", box)
	}
	return s
}

func blockOf(c query.Cursor) query.Cursor {
	for block := range c.Enclosing((*ast.BlockStmt)(nil), (*ast.CaseClause)(nil), (*ast.CommClause)(nil)) {
		return block
	}
	return c
}

// dropVariable keeps the assertion, which may panic or choose a clause.
func (u *unboxing) dropVariable(r *engine.Rewriter) {
	assign := u.name.Parent().Node().(*ast.AssignStmt)
	if u.name.Parent().ParentEdgeKind() == edge.TypeSwitchStmt_Assign {
		r.Replace(assign, assign.Rhs[0])
		return
	}
	if len(assign.Lhs) == 1 && query.InList(u.name.Parent()) {
		r.Before(assign, "// This only keeps the panic for a value of another type.")
	}
	r.Replace(assign.Lhs[0], "_")
	if succeeded, _ := assign.Lhs[len(assign.Lhs)-1].(*ast.Ident); len(assign.Lhs) == 1 || r.Info.Defs[succeeded] == nil {
		r.Splice(assign.TokPos, assign.TokPos+2, "=")
	}
}
