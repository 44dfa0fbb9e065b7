package change

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// This file handles a condition that has only gained or lost operands, as when a becomes a && b.
// The versions then differ exactly where such an operand decides the outcome. Any input can reach
// the branches in the old way, so the operands get sites of their own.

// extension is how the condition of an if statement relates to its partner's.
type extension struct {
	op token.Token // && or ||
	// extra has the operands that the partner lacks. The shorter condition has none.
	extra []ast.Expr
}

// findExtension records it if one of two conditions is the other with more operands.
func (a *aligner) findExtension(before, now *step) {
	oldIf, isIf := before.node.(*ast.IfStmt)
	newIf, bothIf := now.node.(*ast.IfStmt)
	if !isIf || !bothIf || !isPlainCondition(before, oldIf) || !isPlainCondition(now, newIf) {
		return
	}
	same := func(old, changed ast.Node) bool {
		x, y := speller{info: before.outline.decl.Info}, speller{info: now.outline.decl.Info}
		x.spell(old)
		y.spell(changed)
		if x.text.String() != y.text.String() || before.dependsIn(old) || now.dependsIn(changed) {
			return false
		}
		return a.renamingOf(before.outline, now.outline).agree(x.locals, y.locals)
	}
	if !same(oldIf.Init, newIf.Init) {
		return
	}
	for _, op := range []token.Token{token.LAND, token.LOR} {
		olds, news := operandsOf(oldIf.Cond, op), operandsOf(newIf.Cond, op)
		gained := beyond(news, olds, func(changed, old ast.Node) bool { return same(old, changed) })
		lost := beyond(olds, news, same)
		if gained != nil || lost != nil {
			before.extension, now.extension = &extension{op, lost}, &extension{op, gained}
			return
		}
	}
}

// isPlainCondition reports whether a condition can be joined with a call that returns a bool.
func isPlainCondition(s *step, stmt *ast.IfStmt) bool {
	_, ok := typeOf(s.outline.decl.Info, stmt.Cond).(*types.Basic)
	return ok
}

// dependsIn reports whether a part of the step, which may be nil, depends on the change.
func (s *step) dependsIn(part ast.Node) bool {
	if part == nil {
		return false
	}
	return slices.ContainsFunc(slices.Collect(ast.Preorder(part)), func(n ast.Node) bool { return s.outline.depends[n] != 0 })
}

func operandsOf(e ast.Expr, op token.Token) []ast.Expr {
	if binary, ok := ast.Unparen(e).(*ast.BinaryExpr); ok && binary.Op == op {
		return append(operandsOf(binary.X, op), operandsOf(binary.Y, op)...)
	}
	return []ast.Expr{e}
}

// beyond returns the operands that long has besides those of short, or nil if it does not have
// all of those in their order.
func beyond(long, short []ast.Expr, same func(ofLong, ofShort ast.Node) bool) (extra []ast.Expr) {
	if len(long) <= len(short) {
		return nil
	}
	for _, e := range long {
		if len(short) > 0 && same(e, short[0]) {
			short = short[1:]
		} else {
			extra = append(extra, e)
		}
	}
	if len(short) > 0 {
		return nil
	}
	return extra
}

// needOperands marks the case that each extra operand decides, and the case that none does.
func (s *step) needOperands() {
	o := s.outline
	for _, e := range s.extension.extra {
		switch outcomes := o.reach.outcomes[e]; {
		case s.extension.op == token.LOR && outcomes.yes:
			site := o.newSite(e.End())
			site.Before, site.After, site.Needed = " && func() bool { ", "; return 0 == 0 }()", true
		case s.extension.op == token.LAND && outcomes.no:
			// The first site is there to open the parenthesis.
			open := o.newSite(e.Pos())
			open.Before, open.After = "(func() bool { ", "; return 0 != 0 }() || "
			site := o.newSite(e.End())
			site.Before, site.After, site.Needed = " || func() bool { ", "; return 0 != 0 }())", true
		}
	}
	switch {
	case len(s.extension.extra) == 0:
	case s.extension.op == token.LAND:
		s.branches[0].need()
	default:
		s.needElse()
	}
}
