package change

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// This file finds the statements that only moved, and need a comparison nevertheless.

// changedMeaning reports whether a statement in moved code does something else in its new place.
func (c *Change) changedMeaning(s *step) bool {
	now := s
	if s.outline.side == Old {
		now = s.partner
	}
	from, to := now.partner.function(), now.function()
	sameFunction := now.outline.decl.Key == now.partner.outline.decl.Key && from.owner == nil && to.owner == nil
	sameFunction = sameFunction || (from.owner != nil && from.owner.partner != nil && from.owner.partner == to.owner)
	switch n := now.node.(type) {
	case *ast.BranchStmt:
		target := now.target()
		return target != nil && target.partner != now.partner.target()
	case *ast.DeferStmt:
		return !sameFunction && !c.takesOver(now)
	case *ast.ReturnStmt:
		if sameFunction || c.takesOver(now) {
			return false
		}
		// The helper's caller has to act on what it returns.
		helper := now.outline.decl.Key
		drops := func(user string) bool { return c.Decls[New][user].dropsResults(helper) }
		return to.owner != nil || len(n.Results) == 0 || slices.ContainsFunc(c.users[New][helper], drops)
	case *ast.AssignStmt:
		return !sameFunction && now.setsParameter(n.Lhs...) && !now.partner.setsOwnParameter()
	case *ast.IncDecStmt:
		return !sameFunction && now.setsParameter(n.X) && !now.partner.setsOwnParameter()
	}
	return false
}

// takesOver reports whether the function that a step has moved to stands for the whole of the one
// that it came from. That one was renamed, or now ends by calling it.
func (c *Change) takesOver(now *step) bool {
	if now.function().owner != nil || now.partner.function().owner != nil {
		return false
	}
	origin := c.Decls[New][now.partner.outline.decl.Key]
	if origin == nil {
		return c.Decls[Old][now.outline.decl.Key] == nil
	}
	if origin.Func == nil || len(origin.Func.Decl.Body.List) == 0 {
		return false
	}
	last := origin.Func.Decl.Body.List[len(origin.Func.Decl.Body.List)-1]
	if ret, ok := last.(*ast.ReturnStmt); ok && len(ret.Results) == 1 {
		last = &ast.ExprStmt{X: ret.Results[0]}
	}
	_, isCall := last.(*ast.ExprStmt)
	return isCall && calleeOf(origin.Info, last) == now.outline.decl.Key
}

// target returns the statement that a break or continue without a label belongs to, or nil.
func (s *step) target() *step {
	jump := s.node.(*ast.BranchStmt)
	if jump.Label != nil || jump.Tok == token.FALLTHROUGH {
		return nil
	}
	outer := s.parent.owner
	for outer != nil && kindOf(outer.node) != "for" && (jump.Tok == token.CONTINUE || !canBreak(outer.node)) {
		outer = outer.parent.owner
	}
	return outer
}

// dropsResults reports whether a declaration has a call of a function that ignores its last result.
func (d *Decl) dropsResults(callee string) bool {
	for n := range ast.Preorder(d.Node) {
		assign, assigns := n.(*ast.AssignStmt)
		if calleeOf(d.Info, n) == callee && (!assigns || isBlank(assign.Lhs[len(assign.Lhs)-1])) {
			return true
		}
	}
	return false
}

// setsParameter reports whether an assignment changes the function's own copy of an argument.
func (s *step) setsParameter(targets ...ast.Expr) bool {
	return slices.ContainsFunc(targets, func(target ast.Expr) bool {
		v := storageOf(s.outline.decl.Info, target)
		return v != nil && (v.Kind() == types.ParamVar || v.Kind() == types.RecvVar)
	})
}

// setsOwnParameter is setsParameter for a step whose function moved as a whole, so that nothing
// which stayed behind could have seen the assignment.
func (s *step) setsOwnParameter() bool {
	return !slices.ContainsFunc(s.outline.steps, func(other *step) bool {
		return other.partner == nil || other.partner.outline != s.partner.outline
	})
}

// needPassedExits marks the exits that a statement has moved past, since the paths through them
// now do more or less than they did.
func (o *outline) needPassedExits() {
	if !slices.ContainsFunc(o.steps, func(s *step) bool { return s.moved }) {
		return
	}
	stayed := slices.DeleteFunc(slices.Clone(o.steps), func(s *step) bool {
		return s.partner == nil || s.partner.outline.decl.Key != o.decl.Key
	})
	for _, exit := range stayed {
		if !exit.isExit() {
			continue
		}
		for _, s := range stayed {
			if s.precedes(exit) == s.partner.precedes(exit.partner) {
				continue
			}
			comesFirstNow := s.precedes(exit) == (o.side == New)
			if s.acts() || s.holds((*step).acts) || (comesFirstNow && s.mayPanic()) {
				exit.need()
				break
			}
		}
	}
}

// acts reports whether a statement is there for an effect that may outlast its function.
func (s *step) acts() bool {
	outlasts := func(target ast.Expr) bool {
		v := storageOf(s.outline.decl.Info, target)
		return !isBlank(target) && (v == nil || v.Kind() != types.LocalVar)
	}
	switch n := s.node.(type) {
	case *ast.ExprStmt, *ast.SendStmt, *ast.GoStmt, *ast.DeferStmt:
		return !s.isExit()
	case *ast.AssignStmt:
		return slices.ContainsFunc(n.Lhs, outlasts)
	case *ast.IncDecStmt:
		return outlasts(n.X)
	}
	return false
}

// mayPanic reports whether a step has an operation of the kind that an earlier test protects.
func (s *step) mayPanic() (may bool) {
	info := s.outline.decl.Info
	s.inspect(func(n ast.Node) {
		switch n := n.(type) {
		case *ast.IndexExpr, *ast.SliceExpr, *ast.StarExpr, *ast.TypeAssertExpr:
			may = true
		case *ast.SelectorExpr:
			may = may || (info.Selections[n] != nil && info.Selections[n].Indirect())
		case *ast.BinaryExpr:
			may = may || ((n.Op == token.QUO || n.Op == token.REM) && info.Types[n.Y].Value == nil)
		}
	})
	return may
}
