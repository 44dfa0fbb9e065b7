package query

import (
	"go/ast"

	"whet.example/whet/internal/measure/values"
)

// This file has what the counting run saw. Each answer is nil if that code was not counted, or never ran.
// Counts choose a rewrite and word a finding. They never make a rewrite safe.

// Counted returns the counts of the function's own calls, from all its callers.
func (f *Function) Counted() *values.Call { return values.Of(f.Func).Bodies[0] }

// CountedClosure returns the counts of the calls of one of the function's closures.
func (f *Function) CountedClosure(lit *ast.FuncLit) *values.Call {
	return values.Of(f.Func).Bodies[values.Offset(f.Func, lit)]
}

// CountedCall returns the counts of one call that the function makes. Builtins are not counted. A
// conversion between strings, bytes and runes is, as a call with one argument and one result.
func (f *Function) CountedCall(call *ast.CallExpr) *values.Call {
	return values.Of(f.Func).Calls[values.Offset(f.Func, call)]
}

// CountedLoop returns the counts of one of the function's for statements.
func (f *Function) CountedLoop(loop ast.Stmt) *values.Loop {
	return values.Of(f.Func).Loops[values.Offset(f.Func, loop)]
}
