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
	return sites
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

// skippable returns the code around a call that a test can skip: the call as a statement, or a condition that is
// the call or compares its result with a constant.
func skippable(f *query.Function, call query.Cursor) (c query.Cursor, ok bool) {
	c = call
	if compared, ok := call.Parent().Node().(*ast.BinaryExpr); ok && compared.Op.Precedence() == token.EQL.Precedence() &&
		(f.IsConst(compared.Y) || f.Info.Types[compared.Y].IsNil()) {
		c = call.Parent()
	}
	if c.ParentEdgeKind() == edge.ExprStmt_X {
		return c, query.InList(c.Parent()) && query.Is[*types.Tuple](f.TypeOf(c.Node().(ast.Expr)))
	}
	return c, query.IsPlain(f.TypeOf(c.Node().(ast.Expr)), types.Bool) && !query.IsPostponed(c)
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

// isTestedBefore reports whether the code at c has a guard already.
func isTestedBefore(f *query.Function, c query.Cursor) bool {
	var test ast.Expr
	switch parent := c.Parent().Node().(type) {
	case *ast.BinaryExpr:
		if parent.Y == c.Node() {
			test = parent.X
		}
	case *ast.ExprStmt:
		if around, ok := c.Parent().Parent().Parent().Node().(*ast.IfStmt); ok {
			test = around.Cond
		}
	}
	return test != nil && query.Has(test, func(n ast.Node) bool {
		compared, ok := n.(*ast.BinaryExpr)
		if !ok || !f.IsConst(compared.Y) {
			return false
		}
		tested := compared.X
		if length := f.CallTo(tested, "len"); length != nil {
			tested = length.Args[0]
		}
		return query.Has(c.Node(), func(n ast.Node) bool {
			arg, ok := n.(ast.Expr)
			return ok && f.Same(arg, tested)
		})
	})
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
		// The test reads the subject a moment sooner than the call did.
		if !r.OrderFree([]ast.Expr{s.expr}, query.WholeExpr(c)) || !r.OrderFree([]ast.Expr{s.expr}, expr) {
			return engine.Withhold("another call in the statement could change %s", s.name())
		}
		if c.ParentEdgeKind() == edge.ExprStmt_X {
			r.Replace(expr, "if "+emptyTest(r, s.expr, false, expr.Pos())+" {\n", expr, "\n}")
			return r.Done("skip the work for %s if that is empty", s.name())
		}
		op := token.LAND
		if o.Results[0].Code == "true" {
			op = token.LOR
		}
		test := emptyTest(r, s.expr, op == token.LOR, expr.Pos()) + " " + op.String() + " "
		if needsParentheses(c, op) {
			r.Replace(expr, "("+test, expr, ")")
		} else {
			r.Replace(expr, test, expr)
		}
		return r.Done("skip the work for %s if that is empty", s.name())
	}}, nil
}

// needsParentheses reports whether an expression with a logical operator needs them in the place of c.
func needsParentheses(c query.Cursor, op token.Token) bool {
	outer, ok := c.Parent().Node().(*ast.BinaryExpr)
	return query.Is[*ast.UnaryExpr](c.Parent().Node()) || (ok && outer.Op != op)
}

// clearSites finds the calls of sync.Map.Clear, which allocates a new root also for a map that is empty.
func clearSites(f *query.Function) (sites []*engine.Site) {
	for _, c := range f.Calls("(*sync.Map).Clear") {
		call := c.Node().(*ast.CallExpr)
		if query.Is[*ast.FuncLit](query.BodyOf(c).Node()) {
			continue // as in the rewrite
		}
		name := query.ShortExpr(query.MethodOperand(call))
		s := &engine.Site{
			Nodes: []ast.Node{call}, Mechanism: engine.Calling("sync.(*Map).Clear"),
			Message: "clearing " + name + " allocates, also if it is empty", Advice: "clear it only if Range finds an entry",
			Rewrite: func(r *engine.Rewriter) error { return clearIfUsed(r, c) },
		}
		if counts := f.CountedCall(call); counts != nil {
			s.Facts = []string{name + " is cleared " + counts.Times() + "."}
		}
		sites = append(sites, s)
	}
	return sites
}

const clearHelper = `// NAME clears m. Clear allocates also for a map that is empty, and Range does not.
func NAME(m *sync.Map) {
m.Range(func(_, _ any) bool {
m.Clear()
return false
})
}`

func clearIfUsed(r *engine.Rewriter, c query.Cursor) error {
	call := c.Node().(*ast.CallExpr)
	operand := query.MethodOperand(call)
	address, ok := map[string]string{"sync.Map": "&", "*sync.Map": ""}[r.TypeOf(operand).String()]
	if !ok {
		return engine.Withhold("the map is embedded in another type")
	}
	r.Replace(call, r.Helper(clearHelper, call.Pos(), "clearIfUsed")+"("+address, operand, ")")
	return r.Done("clear %s only if there is an entry", query.ShortExpr(operand))
}
