package query

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
)

// This file asks whether code depends on the room that a slice has beyond its length.

// UsesSpareRoom reports whether the function, or a helper that it passes the slice at c to, asks for its capacity,
// cuts it past its length, or appends to it in a way that another use could see. It does not follow a slice that is stored or returned.
func (f *Function) UsesSpareRoom(c Cursor) bool { return f.usesSpareRoom(f.ReadingOf(c), 0) }

func (f *Function) usesSpareRoom(read Reading, depth int) bool {
	if depth > DeepestHelper {
		return true
	}
	return slices.ContainsFunc(read.At, func(use Cursor) bool {
		parent := use.Parent()
		if helper, inner := f.ParameterReading(use); helper != nil {
			return helper.usesSpareRoom(inner, depth+1)
		}
		switch {
		case f.ArgumentOf(use, "cap") != nil:
			return true
		case f.ArgumentOf(use, "append") != nil && use.ParentEdgeIndex() == 0:
			return len(read.At) > 1 && f.SelfAppend(parent.Parent().Node()) == nil
		case use.ParentEdgeKind() == edge.SliceExpr_X:
			if !f.WithinLength(parent) {
				return true
			}
			part := f.ReadingOf(parent)
			isCut := part.Holder != nil && read.Holder != nil && part.Holder.Var == read.Holder.Var
			return !isCut && f.usesSpareRoom(part, depth+1)
		case use.ParentEdgeKind() == edge.AssignStmt_Rhs:
			return f.usesSpareRoom(f.ReadingOf(use), depth+1)
		}
		return false
	})
}

// WithinLength reports whether the slice expression at c is sure to end within the length of its operand.
func (f *Function) WithinLength(c Cursor) bool {
	slice := c.Node().(*ast.SliceExpr)
	if high, isConst := f.PortableInt(slice.High); slice.High == nil || (isConst && high == 0 && slice.Max == nil) {
		return true
	}
	high, length := types.ExprString(slice.High), "len("+types.ExprString(slice.X)+")"
	if slice.Max != nil && types.ExprString(slice.Max) != high {
		return false
	}
	if shorter, ok := slice.High.(*ast.BinaryExpr); ok && shorter.Op == token.SUB && types.ExprString(shorter.X) == length {
		n, isConst := f.PortableInt(shorter.Y)
		return isConst && n >= 0
	}
	for around := range c.Enclosing((*ast.IfStmt)(nil)) {
		guard := around.Node().(*ast.IfStmt)
		if cond := types.ExprString(guard.Cond); len(guard.Body.List) == 1 && Inside(slice, guard.Body) &&
			slices.Contains([]string{length + " > " + high, length + " >= " + high, high + " < " + length, high + " <= " + length}, cond) {
			return f.IsPure(slice.High)
		}
	}
	return high == length
}
