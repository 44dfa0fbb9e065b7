package change

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// This file finds the statements that read what an edited statement assigns to a local variable.
// A wrong value does no harm until it is read, so a call that only assigns it compares nothing.

// findReaders fills in the readers of each needed site of an edited assignment.
func (o *outline) findReaders() {
	for _, s := range o.steps {
		if s.site == nil || !s.site.Needed || s.partner != nil && s.same {
			continue
		}
		assigned := s.assignedLocals()
		if len(assigned) == 0 {
			continue
		}
		for _, reader := range o.steps {
			if !reader.isReached() || !reader.passesOn(assigned) {
				continue
			}
			if site := reader.siteIn(s.function()); site != nil && !slices.Contains(s.site.readers, site) {
				s.site.readers = append(s.site.readers, site)
			}
		}
		s.site.ReadLater = slices.ContainsFunc(assigned, s.lastsWhileWaiting)
	}
}

// lastsWhileWaiting reports whether the step's function receives from a channel in the scope of a variable.
func (s *step) lastsWhileWaiting(v *types.Var) bool {
	return slices.ContainsFunc(s.outline.steps, func(other *step) bool {
		pos := other.node.Pos()
		return other.function() == s.function() && pos > v.Pos() && v.Parent() != nil && v.Parent().Contains(pos) && other.receives()
	})
}

func (s *step) receives() (found bool) {
	if loop, ok := s.node.(*ast.RangeStmt); ok && hasKind[*types.Chan](typeOf(s.outline.decl.Info, loop.X)) {
		return true
	}
	s.inspect(func(n ast.Node) {
		operation, ok := n.(*ast.UnaryExpr)
		found = found || ok && operation.Op == token.ARROW
	})
	return found
}

// assignedLocals returns the variables that a statement sets. It returns none if any of them can be
// read where no statement of its function names it, as a result or a captured variable can.
func (s *step) assignedLocals() (variables []*types.Var) {
	var targets []ast.Expr
	switch n := s.node.(type) {
	case *ast.AssignStmt:
		targets = n.Lhs
	case *ast.IncDecStmt:
		targets = []ast.Expr{n.X}
	case *ast.DeclStmt:
		s.inspect(func(n ast.Node) {
			if spec, ok := n.(*ast.ValueSpec); ok {
				for _, name := range spec.Names {
					targets = append(targets, name)
				}
			}
		})
	}
	body := s.function()
	for _, target := range targets {
		if isBlank(target) {
			continue
		}
		v := storageOf(s.outline.decl.Info, target)
		if v == nil || v.Kind() != types.LocalVar && v.Kind() != types.ParamVar || body.isLiteral() && v.Pos() < body.node.Pos() {
			return nil
		}
		variables = append(variables, v)
	}
	return variables
}

// passesOn reports whether a step uses some of the variables for more than their own next value.
func (s *step) passesOn(variables []*types.Var) (uses bool) {
	isAmong := func(v *types.Var) bool { return slices.Contains(variables, v) }
	if own := s.assignedLocals(); len(own) > 0 && !slices.ContainsFunc(own, func(v *types.Var) bool { return !isAmong(v) }) {
		return false
	}
	s.inspect(func(n ast.Node) {
		if id, ok := n.(*ast.Ident); ok {
			v, _ := s.outline.decl.Info.Uses[id].(*types.Var)
			uses = uses || isAmong(v)
		}
	})
	return uses
}

// siteIn returns the site of the step, or else of the nearest step around it, that belongs to a function
// itself. A function literal may run in a later call, so making it counts as reading what it captures.
func (s *step) siteIn(function *block) *Site {
	for ; s != nil; s = s.parent.owner {
		if s.site != nil && s.function() == function {
			return s.site
		}
	}
	return nil
}
