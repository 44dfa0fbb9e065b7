package guarded

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/partial"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file skips the work that is done for a list, a map or a string that is mostly empty.

func canBeEmpty(t types.Type) bool {
	return query.Is[*types.Slice](t.Underlying()) || query.Is[*types.Map](t.Underlying()) || query.HasInfo(t, types.IsString)
}

// emptyTest returns the test that e is empty, or that it is not.
func emptyTest(r *engine.Rewriter, e ast.Expr, empty bool, pos token.Pos) string {
	name := types.ExprString(e)
	switch isString := query.HasInfo(r.TypeOf(e), types.IsString); {
	case isString && empty:
		return name + ` == ""`
	case isString:
		return name + ` != ""`
	case empty:
		return r.Builtin("len", pos) + "(" + name + ") == 0"
	}
	return r.Builtin("len", pos) + "(" + name + ") > 0"
}

// emptyShare returns how often a variable or a field was empty, where the function ranges over it or passes it on.
// Of several such places, it goes by the one that ran most.
func emptyShare(f *query.Function, e ast.Expr) (share float64) {
	var most int64
	for n := range ast.Preorder(f.Decl.Body) {
		switch n := n.(type) {
		case *ast.RangeStmt:
			if loop := f.CountedLoop(n); loop != nil && loop.Entries > most && f.Same(n.X, e) {
				share, most = loop.Empty, loop.Entries
			}
		case *ast.CallExpr:
			if v := argumentCounts(f, n, slices.IndexFunc(n.Args, func(arg ast.Expr) bool { return f.Same(arg, e) })); v != nil && v.N > most {
				share, most = v.Empty, v.N
			}
		}
	}
	return share
}

// argumentCounts returns the counts of an argument, unless it is only one of a variadic parameter's.
func argumentCounts(f *query.Function, call *ast.CallExpr, i int) *values.Value {
	signature, ok := f.TypeOf(call.Fun).Underlying().(*types.Signature)
	if !ok || (signature.Variadic() && !call.Ellipsis.IsValid() && i >= signature.Params().Len()-1) {
		return nil
	}
	return f.CountedCall(call).Arg(i)
}

// isFieldChain reports whether e is a variable followed by any number of fields.
func isFieldChain(f *query.Function, e ast.Expr) bool {
	if field, ok := e.(*ast.SelectorExpr); ok {
		selection := f.Info.Selections[field]
		return selection != nil && selection.Kind() == types.FieldVal && isFieldChain(f, field.X)
	}
	return query.Is[*ast.Ident](e) && f.Root(e) != nil
}

// fieldSubjects returns the fields of the receiver and the parameters that the function ranges over or passes on.
func fieldSubjects(f *query.Function) (all []subject) {
	for _, c := range query.Own[*ast.SelectorExpr](f.Cursor) {
		field := c.Node().(*ast.SelectorExpr)
		if kind := c.ParentEdgeKind(); (kind != edge.RangeStmt_X && kind != edge.CallExpr_Args) || !isFieldChain(f, field) {
			continue
		}
		isKnown := slices.ContainsFunc(all, func(s subject) bool { return f.Same(s.expr, field) })
		if kind := f.Root(field).Kind(); !isKnown && (kind == types.ParamVar || kind == types.RecvVar) {
			all = append(all, subject{expr: field})
		}
	}
	return all
}

func emptySites(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	if s := emptyFunctionSite(f); s != nil {
		if f.Counted() != nil {
			return []*engine.Site{s} // it skips the calls too
		}
		sites = append(sites, s)
	}
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		if s := emptyCallSite(f, c); s != nil {
			sites = append(sites, s)
		}
	}
	return append(sites, emptyLoopSites(f)...)
}

func emptyFunctionSite(f *query.Function) *engine.Site {
	var proofs []func() (*guard, error)
	for _, s := range slices.Concat(parameters(f), fieldSubjects(f), assignedLocals(f)) {
		if !canBeEmpty(f.TypeOf(s.expr)) {
			continue
		}
		prove := func() (*guard, error) { return emptyGuard(f, s) }
		if f.Counted() == nil {
			proofs = append(proofs, prove)
			continue
		}
		share := emptyShare(f, s.expr)
		if s.counts != nil {
			share = s.counts.Empty
		}
		if share < oftenShare {
			continue
		}
		if g, err := prove(); err == nil {
			return g.site(f, fmt.Sprintf("%s sets up for %s, which is mostly empty", f.Decl.Name.Name, s.name()),
				fmt.Sprintf("return at once if %s is empty", s.name()),
				fmt.Sprintf("%s, and %s is empty %s of the time.", calledFact(f), s.name(), values.Percent(share)))
		}
	}
	if len(proofs) == 0 {
		return nil
	}
	return uncounted(f.Decl.Body, firstOf(proofs...))
}

func emptyGuard(f *query.Function, s subject) (*guard, error) {
	o, err := s.question(f).IfEmpty()
	if err != nil {
		return nil, engine.Withhold("%s cannot return at once if %s is empty, because %v", f.Decl.Name.Name, s.name(), err)
	}
	if !o.IsCostly() {
		return nil, errCheap
	}
	return &guard{o.Visited, func(r *engine.Rewriter) error {
		pos := s.position(f)
		s.insert(r, fmt.Sprintf("if %s%s {\n%s\n}", notNil(o), emptyTest(r, s.expr, true, pos), returnStatement(r, o, pos)))
		return r.Done("return at once if %s is empty", s.name())
	}}, nil
}

// operands returns the arguments of a call, and of the calls among them, that can be empty.
func operands(f *query.Function, call *ast.CallExpr) (all []subject) {
	for i, arg := range call.Args {
		if inner, ok := arg.(*ast.CallExpr); ok {
			all = append(all, operands(f, inner)...)
		} else if isFieldChain(f, arg) && canBeEmpty(f.TypeOf(arg)) {
			all = append(all, subject{expr: arg, counts: argumentCounts(f, call, i)})
		}
	}
	return all
}

func emptyCallSite(f *query.Function, call query.Cursor) *engine.Site {
	expr := call.Node().(*ast.CallExpr)
	c, ok := skippable(f, call)
	if !ok || f.CalledBy(expr) == nil || isTestedBefore(f, c) {
		return nil
	}
	var proofs []func() (*guard, error)
	for _, s := range operands(f, expr) {
		prove := func() (*guard, error) { return emptyCallGuard(f, c, s) }
		if f.Counted() == nil {
			proofs = append(proofs, prove)
		}
		if s.counts == nil || s.counts.Empty < oftenShare {
			continue
		}
		if g, err := prove(); err == nil {
			callee := f.CalleeName(expr)
			site := g.site(f, fmt.Sprintf("%s sets up for %s, which is mostly empty", callee, s.name()),
				fmt.Sprintf("call %s only if %s is not empty", callee, s.name()),
				fmt.Sprintf("At this call of %s, %s is empty %s of the time.", callee, s.name(), values.Percent(s.counts.Empty)))
			// If the call is nearly always for nothing, so is all that it costs.
			site.Nodes, site.Yields = []ast.Node{expr}, s.counts.Empty < usualShare
			return site
		}
	}
	if len(proofs) == 0 {
		return nil
	}
	return uncounted(expr, firstOf(proofs...))
}

func emptyCallGuard(f *query.Function, c query.Cursor, s subject) (*guard, error) {
	expr := c.Node().(ast.Expr)
	o, err := partial.Question{Func: f.Func, Subject: s.expr, Expr: expr}.IfEmpty()
	if err != nil {
		return nil, engine.Withhold("the call cannot be skipped if %s is empty, because %v", s.name(), err)
	}
	if !o.IsCostly() {
		return nil, errCheap
	}
	return &guard{o.Visited, func(r *engine.Rewriter) error {
		if err := skipCondition(r, c, s.expr, o, emptyTest(r, s.expr, true, expr.Pos()), emptyTest(r, s.expr, false, expr.Pos())); err != nil {
			return err
		}
		return r.Done("skip the work for %s if that is empty", s.name())
	}}, nil
}
