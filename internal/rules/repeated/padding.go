package repeated

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// These are string-concat-loop's rewrites for loops that pad.

// repeatPadding handles a loop that adds one constant byte until a width is reached. With any
// other piece the count is not the difference of the lengths, so builderInFront takes those.
//
//	for len(s) < n { s = "0" + s }    if len(s) < n { s = strings.Repeat("0", n-len(s)) + s }
func repeatPadding(r *engine.Rewriter, v *query.Variable, loop query.Cursor) bool {
	stmt, ok := loop.Node().(*ast.ForStmt)
	if !ok || stmt.Init != nil || stmt.Post != nil || len(stmt.Body.List) != 1 || query.WithLabels(loop) != loop {
		return false
	}
	cond, ok := stmt.Cond.(*ast.BinaryExpr)
	g := growthAt(r.Function, stmt.Body.List[0])
	if !ok || cond.Op != token.LSS || g == nil || len(g.prefix)+len(g.suffix) != 1 {
		return false
	}
	piece := slices.Concat(g.prefix, g.suffix)[0]
	length := r.CallTo(cond.X, "len")
	if pad, _ := r.PortableString(piece); len(pad) != 1 || length == nil || !r.Same(length.Args[0], g.target) {
		return false
	}
	if !r.IsPure(cond.Y) || v.ReadBy(cond.Y) || readsString(r.Function, cond.Y) {
		return false
	}
	width := r.Text(cond.Y)
	r.Splice(stmt.For, stmt.For+token.Pos(len("for")), "if")
	r.Replace(piece, r.Pkg("strings", piece.Pos()), "Repeat(", piece, ", ", width, "-", r.Text(length), ")")
	return true
}

// readsString reports whether e uses a string variable, which another site may turn into a Builder.
func readsString(f *query.Function, e ast.Expr) bool {
	return query.Has(e, func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		return ok && query.Is[*types.Var](f.Info.Uses[id]) && query.HasInfo(f.TypeOf(id), types.IsString)
	})
}

// builderInFront handles a loop that prepends the same piece each time, so that the order of
// the pieces does not matter. The loop runs exactly as often as before. It returns that loop.
//
//	                                var pad strings.Builder
//	for len(s) < n { s = p + s }    for pad.Len()+len(s) < n { pad.WriteString(p) }
//	                                s = pad.String() + s
func builderInFront(r *engine.Rewriter, v *query.Variable, stmt query.Cursor) (query.Cursor, error) {
	loop := query.LoopsAround(stmt)[0]
	outer := query.WithLabels(loop).Node()
	g := growthAt(r.Function, stmt.Node())
	for _, piece := range g.prefix {
		if r.CanHoist(piece, outer) != nil {
			return loop, engine.Withhold("the loop puts pieces that can differ in front of %s, and a strings.Builder only appends", v.Name())
		}
	}
	if len(g.suffix) > 0 {
		return loop, engine.Withhold("the loop adds to both ends of %s", v.Name())
	}
	if err := leavesOnlyAtEnd(r.Function, v, loop); err != nil {
		return loop, err
	}
	pad := r.Local("padding", "pad", "prefix")
	for _, use := range v.UsesIn(outer) {
		if stmt.Contains(use) {
			continue
		}
		length := use.Parent()
		if r.CallTo(length.Node(), "len") == nil {
			return loop, engine.Withhold("the loop reads or changes %s between the steps that pad it", v.Name())
		}
		sum := pad + ".Len() + " + r.Text(length.Node())
		if parent, ok := length.Parent().Node().(*ast.BinaryExpr); (ok && parent.Op.Precedence() >= token.ADD.Precedence()) ||
			query.Is[*ast.UnaryExpr](length.Parent().Node()) {
			sum = "(" + sum + ")"
		}
		r.Replace(length.Node(), sum)
	}
	r.Before(outer, "var "+pad+" "+r.Pkg("strings", outer.Pos())+"Builder")
	r.Replace(stmt.Node(), writes(r, pad, g.prefix, query.InList(stmt)))
	if r.FallsThrough(loop) {
		r.After(outer, v.Name()+" = "+pad+".String() + "+v.Name())
	}
	return loop, nil
}
