package textbuild

import (
	"go/ast"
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
func StackLimit(f *query.Function) int64 {
	isRecursive := query.Has(f.Decl.Body, func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		return ok && f.CalledBy(call) != nil && f.CalledBy(call).Decl == f.Decl
	})
	if isRecursive {
		return 256
	}
	return 2048
}
