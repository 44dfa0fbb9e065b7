package optlog

import (
	"go/ast"
	"go/constant"
	"go/token"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/toolchain/source"
)

// Infer adds what the compiler does not say outright of a function: which branches have no code,
// and why a call to another function of the log is not inlined.
func (l *Log) Infer(fn *source.Func) {
	f := inference{Log: l, Func: fn}
	compiled := f.coded(fn.Decl.Pos(), fn.Decl.End())    // a generic function that is never used is not
	f.drop(fn.Decl.Name.Pos(), Inlined, Escape, OnStack) // of the wrappers that the compiler writes for generic code
	ast.Inspect(fn.Decl.Body, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.DeferStmt, *ast.GoStmt:
			f.drop(n.Pos(), Inlinable, NotInlined) // and of those for these
		case *ast.CallExpr:
			f.call(n)
		case *ast.IfStmt:
			if compiled && f.branches(n) {
				return false // what is inside is gone with it
			}
		case *ast.SwitchStmt:
			for _, stmt := range n.Body.List {
				if clause := stmt.(*ast.CaseClause); compiled && slices.ContainsFunc(clause.Body, hasEffect) && !f.coded(clause.Body[0].Pos(), clause.End()) {
					f.add(f.at(clause.Pos()), Decision{Kind: Branch, Message: "this case is removed: the compiler found that it cannot run, or does nothing"})
				}
			}
		}
		return true
	})
}

type inference struct {
	*Log
	*source.Func
}

func (f inference) at(pos token.Pos) position {
	p := f.Package.Program.Fset.PositionFor(pos, false)
	return position{Line{p.Filename, p.Line}, p.Column}
}

func (f inference) drop(pos token.Pos, kinds ...string) {
	at := f.at(pos)
	f.decisions[at.Line] = slices.DeleteFunc(f.decisions[at.Line], func(d Decision) bool { return d.Column == at.column && slices.Contains(kinds, d.Kind) })
}

func (f inference) coded(from, to token.Pos) bool {
	for line, last := f.at(from).Line, f.at(to).Number; line.Number <= last; line.Number++ {
		if f.hasCode[line] {
			return true
		}
	}
	return false
}

func (f inference) call(call *ast.CallExpr) {
	callee := typeutil.StaticCallee(f.Package.Info, call)
	if callee == nil || f.inlinedAt[f.at(call.Lparen)] {
		return
	}
	if why := f.refusals[f.at(callee.Origin().Pos()).Line]; why != "" {
		f.add(f.at(call.Lparen), Decision{Kind: NotInlined, Message: "the call to " + callee.Name() + " is not inlined: " + why})
	}
}

// hasEffect reports whether a statement must leave code on its own line. An assignment or a return
// need not: it can be folded into a conditional move, or into another line's instruction.
func hasEffect(stmt ast.Stmt) bool {
	switch stmt.(type) {
	case *ast.ExprStmt, *ast.GoStmt, *ast.DeferStmt, *ast.SendStmt:
		return true
	}
	return false
}

// fixed returns a condition's value, if constants alone decide it.
func (f inference) fixed(e ast.Expr) (value, known bool) {
	if v := f.Package.Info.Types[e].Value; v != nil && v.Kind() == constant.Bool {
		return constant.BoolVal(v), true
	}
	if b, ok := ast.Unparen(e).(*ast.BinaryExpr); ok && (b.Op == token.LAND || b.Op == token.LOR) {
		for _, side := range []ast.Expr{b.X, b.Y} {
			if value, known := f.fixed(side); known && value == (b.Op == token.LOR) {
				return value, true
			}
		}
	}
	return false, false
}

// branches notes a branch that is removed, and reports whether all of the statement is.
func (f inference) branches(n *ast.IfStmt) bool {
	note := func(message string) { f.add(f.at(n.Pos()), Decision{Kind: Branch, Message: message}) }
	if value, known := f.fixed(n.Cond); known {
		switch {
		case !value:
			note("this branch is removed: its condition is always false")
		case n.Else != nil:
			note("the else branch is removed: this condition is always true")
		default:
			note("this test is removed: its condition is always true")
		}
		return !value && n.Else == nil
	}
	if len(n.Body.List) == 0 {
		return false
	}
	// The compiler names the comparison that it proved, but not reliably which way: the code tells.
	b, simple := ast.Unparen(n.Cond).(*ast.BinaryExpr)
	proved := false
	for pos := n.Cond.Pos(); simple && b.Op != token.LAND && b.Op != token.LOR && pos < n.Cond.End(); pos++ {
		proved = proved || f.proved[f.at(pos)]
	}
	proved = proved && !f.coded(n.Cond.Pos(), n.Cond.End()) // it may be of a copy that was inlined somewhere
	last := n.Body.List[len(n.Body.List)-1]
	empty := !f.coded(n.Body.List[0].Pos(), last.End())
	_, returns := last.(*ast.ReturnStmt)
	other, isBlock := n.Else.(*ast.BlockStmt)
	switch effect := slices.ContainsFunc(n.Body.List, hasEffect); {
	case empty && (effect || (returns && proved)):
		note("this branch is removed: the compiler found that it cannot run, or does nothing")
		return n.Else == nil
	case isBlock && slices.ContainsFunc(other.List, hasEffect) && !f.coded(other.List[0].Pos(), other.List[len(other.List)-1].End()):
		note("the else branch is removed: the compiler found that it cannot run, or does nothing")
	case proved:
		note("this test is removed: the compiler worked out its result")
	}
	return false
}
