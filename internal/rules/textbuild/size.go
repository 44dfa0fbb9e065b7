package textbuild

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/query"
)

// This file chooses how much room a growing buffer or slice starts with.

const leastRoom = 64

// UsualSize returns the power of two, in bytes, that the arrays among the costs grow to in nine cases of ten.
// Each buffer allocates a size at most once as it grows, so the commonest size counts the buffers.
func UsualSize(costs []evidence.Cost) int64 {
	allocs, buffers := map[int64]float64{}, 0.0
	for _, c := range costs {
		if c.Kind == evidence.Alloc {
			size := RoundUp(c.Size)
			allocs[size] += c.Allocs
			buffers = max(buffers, allocs[size])
		}
	}
	for _, size := range slices.Backward(slices.Sorted(maps.Keys(allocs))) {
		if allocs[size] >= buffers/10 {
			return size
		}
	}
	return leastRoom
}

// RoundUp returns the power of two that has room for so many bytes.
func RoundUp(bytes int64) int64 {
	size := int64(leastRoom)
	for size < bytes {
		size *= 2
	}
	return size
}

// StackLimit returns the most bytes that a function's scratch may take on the stack, which clears them on every call.
// Input decides how deep a recursion goes, so there each frame has to stay small.
func StackLimit(f *query.Function) int64 {
	if mayRecurse(f) {
		return 256
	}
	return 2048
}

// mayRecurse reports whether the package's calls lead from a function back to it. A call through an interface counts
// if it is of a method with the function's name, as in a walk over a tree. So does a closure that calls itself.
func mayRecurse(f *query.Function) bool {
	seen := map[*ast.FuncDecl]bool{}
	var leadsBack func(*query.Function) bool
	leadsBack = func(from *query.Function) bool {
		return query.Has(from.Decl.Body, func(n ast.Node) bool {
			call, ok := n.(*ast.CallExpr)
			if !ok {
				return false
			}
			callee := from.CalledBy(call)
			if v := from.Variable(call.Fun); v != nil && from == f {
				return slices.ContainsFunc(v.Writes(), func(write query.Cursor) bool { return query.Inside(call, write.Parent().Node()) })
			}
			if callee == nil {
				receiver := query.MethodOperand(call)
				return f.Decl.Recv != nil && receiver != nil && query.CalledName(call).Name == f.Decl.Name.Name &&
					types.IsInterface(from.TypeOf(receiver))
			}
			if seen[callee.Decl] {
				return false
			}
			seen[callee.Decl] = true
			return callee.Decl == f.Decl || leadsBack(callee)
		})
	}
	return leadsBack(f)
}
