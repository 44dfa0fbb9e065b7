package unused

import (
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/query"
)

// This file recognises a local variable that gathers a list, a text or a count.

// startsEmpty reports whether a local starts as zero, as an empty text, or as an empty list that shares no array.
func startsEmpty(f *query.Function, v *query.Variable) bool {
	if v.StartsZero() {
		return true
	}
	value := query.DeclaredWith(v)
	if literal, ok := value.(*ast.CompositeLit); ok {
		return len(literal.Elts) == 0 && query.Is[*types.Slice](v.Type().Underlying())
	}
	if made := f.CallTo(value, "make"); made != nil && len(made.Args) > 1 && query.Is[*types.Slice](v.Type().Underlying()) {
		value = made.Args[1]
	}
	number, isNumber := f.PortableInt(value)
	text, isText := f.PortableString(value)
	return (isNumber && number == 0) || (isText && text == "")
}

// addedBy returns what a statement adds to a variable, if it is list = append(list, ...) or text += ....
func addedBy(f *query.Function, stmt ast.Node) (added []ast.Node) {
	if left, right, op := query.Single(stmt); op == token.ADD_ASSIGN && query.HasInfo(f.TypeOf(left), types.IsString) {
		return []ast.Node{right}
	}
	if call := f.SelfAppend(stmt); call != nil {
		for _, arg := range call.Args[1:] {
			added = append(added, arg)
		}
	}
	return added
}

// isGrowth reports whether a use of a variable is as the target of such a statement, or as the list that it appends to.
func isGrowth(f *query.Function, use query.Cursor) bool {
	if f.ArgumentOf(use, "append") != nil && use.ParentEdgeIndex() == 0 {
		return addedBy(f, use.Parent().Parent().Node()) != nil
	}
	return use.ParentEdgeKind() == edge.AssignStmt_Lhs && addedBy(f, use.Parent().Node()) != nil
}

// testsForZero reports whether the number at c is only asked whether it is above zero.
func testsForZero(f *query.Function, c query.Cursor) bool {
	other, op := query.ComparedWith(c)
	bound, ok := f.PortableInt(other)
	if op == token.GEQ || op == token.LSS {
		return ok && bound == 1
	}
	return ok && bound == 0
}

// needsOnlyFirst reports whether a use of a list would be the same if the list ended after its first element.
func needsOnlyFirst(f *query.Function, use query.Cursor) bool {
	if f.ArgumentOf(use, "len") != nil {
		return testsForZero(f, use.Parent())
	}
	if other, _ := query.ComparedWith(use); other != nil {
		return true // a list can be compared only with nil
	}
	index, ok := f.PortableInt(f.ElementRead(use))
	return ok && index == 0
}
