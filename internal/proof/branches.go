package proof

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"whet.example/whet/internal/toolchain/source"
)

// branch is a body that runs only under a condition.
type branch struct {
	body []ast.Stmt
	// whole is the if statement or the case clause, and condition is the text that chooses the body.
	whole     ast.Node
	condition string
}

// branchesOf lists a function's branches that have a statement, outer ones first.
func branchesOf(fn *source.Func) (all []branch) {
	for n := range ast.Preorder(fn.Decl.Body) {
		switch n := n.(type) {
		case *ast.IfStmt:
			condition := tokensOf(fn, n.Cond)
			all = append(all, branch{n.Body.List, n, "if " + condition})
			if block, ok := n.Else.(*ast.BlockStmt); ok {
				all = append(all, branch{block.List, n, "else " + condition})
			}
		case *ast.CaseClause:
			condition := "case "
			for _, e := range n.List {
				condition += tokensOf(fn, e) + ", "
			}
			all = append(all, branch{n.Body, n, condition})
		case *ast.CommClause:
			condition := "select "
			if n.Comm != nil {
				condition += tokensOf(fn, n.Comm)
			}
			all = append(all, branch{n.Body, n, condition})
		}
	}
	return slices.DeleteFunc(all, func(b branch) bool { return len(b.body) == 0 })
}

// tokensOf spells a node without layout, comments or semicolons, which depend on the layout.
func tokensOf(fn *source.Func, n ast.Node) string {
	return strings.NewReplacer(";  ", "", "; ; ", "").Replace(tokens(fn.File.Text(n)))
}

// onlyMoved reports whether another version has the same branch, token for token.
func (b branch) onlyMoved(fn, other *source.Func) bool {
	return other != nil && strings.Contains(tokensOf(other, other.Decl), tokensOf(fn, b.whole))
}

func hasCondition(branches []branch, condition string) bool {
	return slices.ContainsFunc(branches, func(b branch) bool { return b.condition == condition })
}

// patchedStatements adapts the changed statements to a patch. The first statement under a changed
// condition counts as changed, and a statement in a branch that only moved does not.
func patchedStatements(f *changedFunc, changed []token.Pos) []token.Pos {
	if f.old == nil {
		return changed
	}
	statements, before := slices.Clone(changed), branchesOf(f.old)
	for _, b := range branchesOf(f.new) {
		first, last := b.body[0].Pos(), b.body[len(b.body)-1].End()
		namesChange := slices.ContainsFunc(f.uses, func(line int) bool { return f.new.File.Covers(b.whole, line) })
		if b.onlyMoved(f.new, f.old) && !namesChange {
			statements = slices.DeleteFunc(statements, func(pos token.Pos) bool { return first <= pos && pos < last })
			continue
		}
		// A constant in the condition may have changed, as when a limit is raised.
		conditionNamesChange := slices.Contains(f.uses, f.new.File.Line(b.whole.Pos()))
		if (conditionNamesChange || !hasCondition(before, b.condition)) && !slices.Contains(statements, first) {
			statements = append(statements, first)
		}
	}
	if len(statements) == 0 {
		return changed
	}
	return statements
}

// removedBranches returns the first statement of each old branch whose condition the new version
// has less often. Which of several equal ones went is not known, so all of them are listed.
func removedBranches(f *changedFunc) (firsts []token.Pos) {
	if f.old == nil {
		return nil
	}
	lost := map[string]int{}
	before := branchesOf(f.old)
	for _, b := range before {
		lost[b.condition]++
	}
	for _, b := range branchesOf(f.new) {
		lost[b.condition]--
	}
	for _, b := range before {
		if lost[b.condition] > 0 {
			firsts = append(firsts, b.body[0].Pos())
		}
	}
	return firsts
}
