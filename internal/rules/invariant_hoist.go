package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
)

// totalPrefixes name functions that always return, and whose result depends only on the plain values that they are given.
var totalPrefixes = strings.Fields(`strings.To strings.Trim strings.Replace strings.Split strings.Fields strings.Title strings.Contains strings.Index strings.Count
	strings.EqualFold strings.Has strconv.Itoa strconv.Atoi strconv.Quote strconv.Unquote strconv.Parse math. path.Join path.Clean path.Base path.Dir
	path/filepath.Join path/filepath.Clean path/filepath.Base path/filepath.Dir html. net/url.QueryEscape net/url.PathEscape fmt.Sprint time.ParseDuration
	net/netip.Parse unicode/utf8.RuneCountInString net/http.CanonicalHeaderKey net/textproto.CanonicalMIMEHeaderKey`)

// movable reports whether e can be evaluated once in front of a loop, even if the loop would never have come to it.
func (f *function) movable(e ast.Expr, loop ast.Node) bool {
	if !is[*types.Basic](f.typeOf(e).Underlying()) {
		return false
	}
	if f.steady(e, loop.Pos(), loop.End()) {
		return true
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.BinaryExpr:
		return !f.mayPanic(e, 0) && e.Op != token.SHL && e.Op != token.SHR && f.movable(e.X, loop) && f.movable(e.Y, loop)
	case *ast.SelectorExpr:
		v := f.variable(e.X)
		return v != nil && f.info.Selections[e] != nil && !f.info.Selections[e].Indirect() && !f.shared(v) && !f.followsLoop(e, loop)
	case *ast.CallExpr:
		return f.movableCall(e, loop)
	}
	return false
}

func (f *function) movableCall(call *ast.CallExpr, loop ast.Node) bool {
	return f.alwaysReturns(call, 0) && f.meansSameAt(call, loop.Pos()) && !slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return !f.movable(arg, loop) })
}

// alwaysReturns reports whether the call itself cannot panic, loop for ever, or see or change anything but its arguments.
func (f *function) alwaysReturns(call *ast.CallExpr, depth int) bool {
	name, helper := f.callee(call), f.calledBy(call)
	plain := !slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return !is[*types.Basic](types.Unalias(f.typeOf(arg))) }) // fmt calls a defined type's methods
	if helper == nil {
		return plain && (startsWithAny(name, totalPrefixes...) || name == "len" || name == "min" || name == "max" ||
			(f.conversion(call) != nil && is[*types.Basic](f.typeOf(call).Underlying())))
	}
	return depth < deepestHelper && helper.Decl.Recv == nil && !has(helper.Decl.Body, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.CallExpr:
			return !helper.alwaysReturns(n, depth+1)
		case *ast.Ident:
			v, ok := helper.info.Uses[n].(*types.Var)
			return ok && (v.Kind() == types.PackageVar || !is[*types.Basic](v.Type().Underlying()))
		case *ast.BinaryExpr:
			return helper.mayPanic(n, 0) || ((n.Op == token.SHL || n.Op == token.SHR) && !helper.isConst(n.Y))
		case *ast.AssignStmt:
			return slices.Contains([]token.Token{token.QUO_ASSIGN, token.REM_ASSIGN, token.SHL_ASSIGN, token.SHR_ASSIGN}, n.Tok)
		case *ast.ForStmt, *ast.RangeStmt, *ast.LabeledStmt, *ast.DeferStmt, *ast.CompositeLit:
			return true
		}
		return helper.mayPanic(n, 0) || helper.writesOutside(n) || helper.hasEffect(n)
	})
}

// moveBeforeLoop evaluates a call once, in front of the outermost of the loops that allows it.
func (r *rewriter) moveBeforeLoop(c cursor, loops []cursor) error {
	call := c.Node().(*ast.CallExpr)
	if !r.alwaysReturns(call, 0) {
		return withhold("%s may panic, or read more than its arguments, and in front of the loop it would run even when no turn does", shortExpr(call.Fun))
	}
	loops = slices.DeleteFunc(slices.Clone(loops), func(loop cursor) bool { return !r.movableCall(call, withLabels(loop).Node()) })
	if len(loops) == 0 {
		return withhold("its arguments are read through a pointer or may be changed by other code, so whet cannot move it")
	}
	front, err := frontOf(loops[len(loops)-1])
	if err != nil {
		return err
	}
	results, isPair := r.typeOf(call).(*types.Tuple)
	value := r.typeOf(call)
	if isPair {
		if results.Len() != 2 || results.At(1).Type().String() != "error" || c.ParentEdgeKind() != edge.AssignStmt_Rhs || !r.errorOnlyEnds(c, front) {
			return withhold("all turns would share one error, which the loop keeps")
		}
		value = results.At(0).Type()
	}
	if !isImmutable(value) && (value.String() != "[]string" || !r.elementsOnlyRead(c)) {
		return withhold("each turn gets a value of its own, and may change or keep it")
	}
	if kind := c.ParentEdgeKind(); kind == edge.ExprStmt_X || kind == edge.GoStmt_Call || kind == edge.DeferStmt_Call {
		return withhold("its result is not used")
	}
	if v := r.holder(c); v != nil && !isPair && !slices.ContainsFunc(v.uses, isWrite) && !r.shared(v) && isImmutable(value) && !is[*types.Array](value.Underlying()) {
		if stmt, _, alone := declaration(v.def); alone && stmt == c.Parent() {
			if _, err := r.loopToLeave(v, loops[len(loops)-1]); err == nil && r.lookup(v.Name(), front.Pos()) == nil {
				above, beside := r.remove(stmt.Node(), stmt.Node())
				r.before(front, above+r.text(stmt.Node())+beside)
				return r.done("work out %s once, before the loop", v.Name())
			}
		}
	}
	names := r.local(r.resultNames(call)...)
	if isPair {
		names += ", " + r.local(names+"Err")
	}
	r.before(front, names+" := "+r.text(call))
	r.replaceMoved(call.Pos(), call.End(), names)
	return r.done("work out %s once, before the loop", shortExpr(call))
}

// errorOnlyEnds reports whether the error of the call at c is dropped, compared with nil, or used on the way out of the loop.
func (f *function) errorOnlyEnds(c cursor, loop ast.Node) bool {
	left := c.Parent().Node().(*ast.AssignStmt).Lhs[1]
	if types.ExprString(left) == "_" {
		return true
	}
	v := f.variable(left)
	return v != nil && !f.shared(v) && !slices.ContainsFunc(v.usesIn(loop), func(use cursor) bool {
		return !isWrite(use) && !is[*ast.BinaryExpr](use.Parent().Node()) && !f.endsLoop(use, f.cursorOf(loop))
	})
}

// resultNames proposes names for the result of a call, as in lowerQuery for strings.ToLower(query).
func (f *function) resultNames(call *ast.CallExpr) []string {
	verb := lowerFirst(strings.TrimPrefix(f.calleeName(call), "To"))
	switch {
	case verb == "atoi" || strings.HasPrefix(verb, "parse"):
		verb = "parsed"
	case strings.HasPrefix(verb, "sprint"):
		verb = "formatted"
	case strings.HasPrefix(verb, "trim"):
		verb = "trimmed"
	}
	subject := "Value"
	for n := range ast.Preorder(call) {
		if id, ok := n.(*ast.Ident); ok && is[*types.Var](f.info.Uses[id]) {
			subject = upperFirst(id.Name)
		}
	}
	return []string{verb + subject}
}
