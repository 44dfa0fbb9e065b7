package change

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// This file says which sites are needed, once the steps have been paired. The rules are the same
// for both versions: what is new in one is removed from the other.

// markNeeded marks the sites of one version. other is nil if only this version has the declaration.
func (c *Change) markNeeded(o, other *outline) {
	for _, s := range o.steps {
		switch {
		case s.partner == nil:
			s.need()
			s.needBranches(s.guardsOldCode(other))
		case s.extension != nil:
			s.need()
			s.needOperands()
		case !s.same || s.depends == onValue || s.partner.depends == onValue:
			s.need()
			s.needBranches(true)
			s.needLiterals()
		case s.depends == indirect || s.partner.depends == indirect:
			s.need()
		case !s.partner.isReached():
			s.need()
		case s.moved && !s.continuesMove():
			s.need()
		case c.changedMeaning(s):
			s.need()
		}
	}
	o.needPassedExits()
	if other != nil && o.side == Old {
		o.needExitsAfterDefers(other)
	}
}

// need marks the place of a step, unless it cannot run.
func (s *step) need() {
	if !s.isReached() || s.parent.excused {
		return
	}
	if s.site != nil {
		s.site.Needed = true
	} else if kindOf(s.node) == "case" {
		s.branches[0].need()
	} else if s.node == s.parent.node && kindOf(s.node) == "if" {
		// No statement fits between an else and its if, but another condition does. The loop
		// keeps the whole a terminating statement.
		s.site = s.outline.newSite(s.node.Pos())
		s.site.Before, s.site.After = "if func() bool { ", "; return 0 != 0 }() { for {} } else "
		s.site.Needed = true
	}
}

// need marks the start of a block, or of each of its cases.
func (b *block) need() {
	switch {
	case b.listsCases():
		for _, s := range b.steps {
			s.need()
		}
	case len(b.steps) > 0:
		b.steps[0].need()
	case b.owner.outline.reach.entered[b.node]:
		b.empty.Needed = true
	}
}

// needBranches marks each outcome of a header. An outcome that has no block counts if all is set.
func (s *step) needBranches(all bool) {
	for _, b := range s.branches {
		b.need()
	}
	if !all {
		return
	}
	switch s.node.(type) {
	case *ast.IfStmt:
		s.needElse()
	case *ast.CaseClause:
		// A value that this case has lost goes to the default.
		for _, other := range s.parent.steps {
			if other.node.(*ast.CaseClause).List == nil {
				other.need()
			}
		}
	}
}

// needElse marks the case that the condition of an if statement is false.
func (s *step) needElse() {
	stmt := s.node.(*ast.IfStmt)
	if stmt.Else != nil {
		s.branches[1].need()
	} else if s.outline.reach.outcomes[stmt.Cond].no {
		site := s.outline.newSite(stmt.End())
		site.Before, site.After, site.Needed = " else { ", " }", true
		site.Line = s.outline.decl.File.Line(stmt.Pos())
	}
}

func (s *step) needLiterals() {
	for _, b := range s.literals {
		if len(b.steps) > 0 {
			b.need()
		}
	}
}

// guardsOldCode reports whether a condition that only one version has decides on code which the
// other version runs regardless, as it is or edited. Then the versions differ where it is false.
func (s *step) guardsOldCode(other *outline) bool {
	actions := map[string]bool{}
	if other != nil {
		for _, left := range unpaired(other.steps) {
			actions[left.action()] = true
		}
	}
	delete(actions, "")
	return s.holds(func(inner *step) bool {
		return !inner.isExit() && (inner.partner != nil || actions[inner.action()])
	})
}

// action says roughly what a simple statement does: what it assigns to, or else what it calls.
func (s *step) action() string {
	switch n := s.node.(type) {
	case *ast.AssignStmt:
		if n.Tok != token.DEFINE {
			return types.ExprString(n.Lhs[0])
		}
	case *ast.ExprStmt:
		return calleeOf(s.outline.decl.Info, n)
	}
	return ""
}

// continuesMove reports whether a step has moved together with the one before it.
func (s *step) continuesMove() bool {
	previous := s.neighbour(-1)
	if previous == nil || !previous.moved || s.parent.listsCases() {
		return false
	}
	return previous.partner == s.partner.neighbour(-1)
}

func (s *step) isExit() bool {
	switch n := s.node.(type) {
	case *ast.ReturnStmt, *ast.BranchStmt:
		return true
	case *ast.ExprStmt:
		call, ok := n.X.(*ast.CallExpr)
		return ok && builtinOf(s.outline.decl.Info, call) == "panic"
	}
	return false
}

// needExitsAfterDefers marks the returns that have lost a deferred call, such as an Unlock.
func (o *outline) needExitsAfterDefers(now *outline) {
	deferred := func(o *outline) []*step {
		return slices.DeleteFunc(unpaired(o.steps), func(s *step) bool { return !isNode[*ast.DeferStmt](s.node) })
	}
	removed := deferred(o)
	if len(removed) <= len(deferred(now)) {
		return
	}
	for _, s := range o.steps {
		follows := func(d *step) bool { return d.function() == s.function() && d.node.Pos() < s.node.Pos() }
		if isNode[*ast.ReturnStmt](s.node) && slices.ContainsFunc(removed, follows) {
			s.need()
		}
	}
}
