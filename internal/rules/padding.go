package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// These are string-concat-loop's rewrites for loops that pad.

// repeatPadding handles a loop that adds one constant byte until a width is reached. With any
// other piece the count is not the difference of the lengths, so builderInFront takes those.
//
//	for len(s) < n { s = "0" + s }    if len(s) < n { s = strings.Repeat("0", n-len(s)) + s }
func (r *rewriter) repeatPadding(v *variable, loop cursor) bool {
	stmt, ok := loop.Node().(*ast.ForStmt)
	if !ok || stmt.Init != nil || stmt.Post != nil || len(stmt.Body.List) != 1 || withLabels(loop) != loop {
		return false
	}
	cond, ok := stmt.Cond.(*ast.BinaryExpr)
	g := r.growth(stmt.Body.List[0])
	if !ok || cond.Op != token.LSS || g == nil || len(g.prefix)+len(g.suffix) != 1 {
		return false
	}
	piece := slices.Concat(g.prefix, g.suffix)[0]
	length := r.callTo(cond.X, "len")
	if pad, _ := r.constString(piece); len(pad) != 1 || length == nil || !r.same(length.Args[0], g.target) {
		return false
	}
	if !r.isPure(cond.Y) || v.readBy(cond.Y) || r.readsString(cond.Y) {
		return false
	}
	width := r.text(cond.Y)
	r.splice(stmt.For, stmt.For+token.Pos(len("for")), "if")
	r.replace(piece, r.pkg("strings", piece.Pos()), "Repeat(", piece, ", ", width, "-", r.text(length), ")")
	return true
}

// readsString reports whether e uses a string variable, which another site may turn into a Builder.
func (f *function) readsString(e ast.Expr) bool {
	return has(e, func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		return ok && is[*types.Var](f.info.Uses[id]) && hasInfo(f.typeOf(id), types.IsString)
	})
}

// builderInFront handles a loop that prepends the same piece each time, so that the order of
// the pieces does not matter. The loop runs exactly as often as before. It returns that loop.
//
//	                                var pad strings.Builder
//	for len(s) < n { s = p + s }    for pad.Len()+len(s) < n { pad.WriteString(p) }
//	                                s = pad.String() + s
func (r *rewriter) builderInFront(v *variable, stmt cursor) (cursor, error) {
	loop := loopsAround(stmt)[0]
	outer := withLabels(loop).Node()
	g := r.growth(stmt.Node())
	for _, piece := range g.prefix {
		if r.canHoist(piece, outer) != nil {
			return loop, withhold("the loop puts pieces that can differ in front of %s, and a strings.Builder only appends", v.Name())
		}
	}
	if len(g.suffix) > 0 {
		return loop, withhold("the loop adds to both ends of %s", v.Name())
	}
	if err := r.leavesOnlyAtEnd(v, loop); err != nil {
		return loop, err
	}
	pad := r.local("padding", "pad", "prefix")
	for _, use := range v.usesIn(outer) {
		if stmt.Contains(use) {
			continue
		}
		length := use.Parent()
		if r.callTo(length.Node(), "len") == nil {
			return loop, withhold("the loop reads or changes %s between the steps that pad it", v.Name())
		}
		sum := pad + ".Len() + " + r.text(length.Node())
		if parent, ok := length.Parent().Node().(*ast.BinaryExpr); (ok && parent.Op.Precedence() >= token.ADD.Precedence()) || is[*ast.UnaryExpr](length.Parent().Node()) {
			sum = "(" + sum + ")"
		}
		r.replace(length.Node(), sum)
	}
	r.before(outer, "var "+pad+" "+r.pkg("strings", outer.Pos())+"Builder")
	r.replace(stmt.Node(), r.writes(pad, g.prefix, inList(stmt)))
	if r.fallsThrough(loop) {
		r.after(outer, v.Name()+" = "+pad+".String() + "+v.Name())
	}
	return loop, nil
}
