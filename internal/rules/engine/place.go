package engine

import (
	"go/ast"
	"go/token"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/query"
)

// This file finds where a call can be put into a variable, so that it runs just when it did.

// Place is such a spot, at one of the statements around the call.
type Place struct {
	kind placeKind
	stmt query.Cursor
	// Replaced is the code that gives way to the variable.
	Replaced ast.Node
	// and is the && in front of the call, for a nested place.
	and *ast.BinaryExpr
}

type placeKind int

const (
	beforeStatement placeKind = iota // v := f(x); STATEMENT
	inHeader                         // if v := f(x); v > 0 {
	inNestedIf                       // if ready { if v := f(x); v > 0 {
	atTopOfLoop                      // for { v := f(x); if !(v > 0) { break }
)

// PlaceFor returns the place for a variable that takes the call at first, and is in scope at the later ones.
func PlaceFor(f *query.Function, first query.Cursor, later []query.Cursor) (*Place, error) {
	p, whole := &Place{Replaced: first.Node()}, first
	for query.Is[ast.Expr](whole.Parent().Node()) && !query.IsShortCircuited(whole) {
		whole = whole.Parent()
	}
	allIn := func(n ast.Node) bool {
		return !slices.ContainsFunc(later, func(c query.Cursor) bool { return !query.Inside(c.Node(), n) })
	}
	evaluated := p.locate(whole, allIn)
	if evaluated == nil || query.HasGoto(first) || (p.kind == beforeStatement && (!query.InList(p.stmt) || !allIn(p.stmt.Parent().Node()))) {
		return nil, Withhold("line %d has no place for a variable that is set just when the call runs", f.File.Line(first.Node().Pos()))
	}
	for n := range ast.Preorder(evaluated) {
		if n.End() > first.Node().Pos() || !f.IsCallOrReceive(n) {
			continue
		}
		if err := f.CodeOf(n).CanDrop(); err != nil {
			return nil, Withhold("the call would have to run before another in its statement, and %v", err)
		}
	}
	return p, nil
}

// locate sets the kind and the statement, given the largest expression that always works out the call.
// It returns the code that the call is to move ahead of, or nil if there is no place.
func (p *Place) locate(whole query.Cursor, allIn func(ast.Node) bool) ast.Node {
	p.stmt = whole.Parent()
	switch parent := p.stmt.Node().(type) {
	case *ast.BinaryExpr:
		for p.and = parent; isAnd(p.stmt.Node()) && p.stmt.ParentEdgeKind() == edge.BinaryExpr_X; {
			p.stmt = p.stmt.Parent()
		}
		test, ok := p.stmt.Parent().Node().(*ast.IfStmt)
		if !ok || !isAnd(parent) || !isAnd(p.stmt.Node()) || test.Else != nil || !allIn(test) {
			return nil
		}
		p.kind, p.stmt = inNestedIf, p.stmt.Parent()
	case *ast.IfStmt:
		return p.inHeader(whole, parent.Init, allIn)
	case *ast.SwitchStmt:
		return p.inHeader(whole, parent.Init, allIn)
	case *ast.CaseClause:
		choice, ok := p.stmt.Parent().Parent().Node().(*ast.SwitchStmt)
		if !ok || choice.Tag != nil || whole.ParentEdgeIndex() > 0 || p.stmt.ParentEdgeIndex() > 0 {
			return nil
		}
		p.stmt = p.stmt.Parent().Parent()
		return p.inHeader(whole, choice.Init, allIn)
	case *ast.ForStmt:
		if p.kind = atTopOfLoop; !allIn(parent.Body) {
			return nil
		}
	case *ast.RangeStmt:
		if whole.ParentEdgeKind() != edge.RangeStmt_X {
			return nil
		}
	case *ast.ValueSpec:
		if p.stmt.ParentEdgeIndex() > 0 {
			return nil
		}
		p.stmt = p.stmt.Parent().Parent()
		return parent
	default:
		if kind := p.stmt.ParentEdgeKind(); kind == edge.IfStmt_Init || kind == edge.SwitchStmt_Init || kind == edge.ForStmt_Init {
			p.stmt = p.stmt.Parent()
		}
		return parent
	}
	return whole.Node()
}

func isAnd(n ast.Node) bool {
	both, ok := n.(*ast.BinaryExpr)
	return ok && both.Op == token.LAND
}

func (p *Place) inHeader(whole query.Cursor, init ast.Stmt, allIn func(ast.Node) bool) ast.Node {
	if init != nil {
		return nil
	}
	if allIn(p.stmt.Node()) {
		p.kind = inHeader
	}
	return whole.Node()
}

// IsAt reports whether the call runs whenever a statement does.
func (p *Place) IsAt(stmt ast.Node) bool { return p.stmt.Node() == stmt && p.kind != inNestedIf }

// CanTake reports whether the declaration of v, which the call at c sets, can move to the place with its name.
func (p *Place) CanTake(f *query.Function, v *query.Variable, c query.Cursor) bool {
	stmt, _, alone := query.Declaration(v.Def)
	if !alone || stmt != c.Parent() || f.Lookup(v.Name(), p.Replaced.Pos()) != nil || slices.ContainsFunc(v.Uses, query.IsWrite) {
		return false
	}
	return p.kind == inHeader || p.kind == inNestedIf || (p.kind == beforeStatement && stmt.Parent() == p.stmt.Parent())
}

// Declare puts a declaration at the place, and new text where the call was.
func (p *Place) Declare(r *Rewriter, declaration, use string) {
	stmt := p.stmt.Node()
	switch p.kind {
	case beforeStatement:
		r.Before(stmt, declaration)
	case inHeader:
		keyword := token.SWITCH
		if query.Is[*ast.IfStmt](stmt) {
			keyword = token.IF
		}
		at := stmt.Pos() + token.Pos(len(keyword.String()))
		r.Splice(at, at, " "+declaration+";")
	case inNestedIf:
		r.Splice(p.and.X.End(), p.and.OpPos+token.Pos(len(token.LAND.String())), " {\nif "+declaration+";")
		r.Splice(stmt.End(), stmt.End(), "\n}")
	case atTopOfLoop:
		loop := stmt.(*ast.ForStmt)
		before := r.Text(&ast.BadExpr{From: loop.Cond.Pos(), To: p.Replaced.Pos()})
		after := r.Text(&ast.BadExpr{From: p.Replaced.End(), To: loop.Cond.End()})
		ended := r.Negation(loop.Cond, before+use+after)
		r.Replace(loop.Cond)
		r.Before(loop.Body.List[0], declaration+"\nif "+ended+" {\nbreak\n}")
		return
	}
	r.ReplaceMoved(p.Replaced.Pos(), p.Replaced.End(), use)
}
