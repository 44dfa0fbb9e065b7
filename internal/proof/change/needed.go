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
		case !s.same || s.depends == onValue || s.partner.depends == onValue:
			s.need()
			s.needBranches(true)
			s.needLiterals()
		case s.depends == onType || s.partner.depends == onType:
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
	switch n := s.node.(type) {
	case *ast.IfStmt:
		if n.Else == nil && s.outline.reach.skipped[n] {
			site := s.outline.newSite(n.End())
			site.Before, site.After, site.Needed = " else { ", " }", true
			site.Line = s.outline.decl.File.Line(n.Pos())
		}
	case *ast.CaseClause:
		// A value that this case has lost goes to the default.
		for _, other := range s.parent.steps {
			if other.node.(*ast.CaseClause).List == nil {
				other.need()
			}
		}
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
		return to.owner != nil || len(n.Results) == 0 || c.dropsResults(now.outline.decl.Key)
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

// dropsResults reports whether the new version has a call of a function that ignores any of its results.
func (c *Change) dropsResults(key string) bool {
	for _, user := range c.users[New][key] {
		d := c.Decls[New][user]
		for n := range ast.Preorder(d.Node) {
			assign, assigns := n.(*ast.AssignStmt)
			if calleeOf(d.Info, n) == key && (!assigns || slices.ContainsFunc(assign.Lhs, isBlank)) {
				return true
			}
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

// excuseErrorReturns finds the branches that only pass on the error of a call, where the other
// version has the same branch after a call of the same function. Those are moved code, even if the
// arguments have changed. The new version must keep as many as the old one had.
func (a *aligner) excuseErrorReturns(outlines [2][]*outline) {
	var found [2]map[string][]*step
	for side := range outlines {
		found[side] = map[string][]*step{}
		for _, o := range outlines[side] {
			for _, s := range o.steps {
				if text := s.errorReturn(); text != "" && s.isReached() && s.branches[0].steps[0].isReached() {
					found[side][text] = append(found[side][text], s)
				}
			}
		}
	}
	for text, olds := range found[Old] {
		for _, before := range olds {
			had, has := 0, 0
			for _, other := range olds {
				if other.outline == before.outline {
					had++
				}
			}
			for _, now := range found[New][text] {
				if a.mayMove(before.outline.decl, now.outline.decl) {
					now.branches[0].excused = true
					has++
				}
			}
			before.branches[0].excused = has >= had
		}
	}
}

// errorReturn spells the callee and the body of an if statement of the form
// "if err != nil { return ..., err }" that follows a call. For any other step it is "".
func (s *step) errorReturn() string {
	info := s.outline.decl.Info
	stmt, ok := s.node.(*ast.IfStmt)
	if !ok || len(stmt.Body.List) != 1 {
		return ""
	}
	test, ok := ast.Unparen(stmt.Cond).(*ast.BinaryExpr)
	if !ok || test.Op != token.NEQ || !info.Types[test.Y].IsNil() {
		return ""
	}
	err := variableOf(info, test.X)
	ret, ok := stmt.Body.List[0].(*ast.ReturnStmt)
	if err == nil || !ok || len(ret.Results) == 0 || variableOf(info, ret.Results[len(ret.Results)-1]) != err {
		return ""
	}
	var call ast.Node = stmt.Init
	if previous := s.neighbour(-1); stmt.Init == nil && previous != nil {
		call = previous.node
	}
	assign, ok := call.(*ast.AssignStmt)
	if !ok || variableOf(info, assign.Lhs[len(assign.Lhs)-1]) != err || calleeOf(info, assign) == "" {
		return ""
	}
	text := calleeOf(info, assign) + s.branches[0].text()
	for _, l := range s.branches[0].steps[0].locals {
		if l.declared != err.Pos() {
			text += " " + l.name
		}
	}
	return text
}
