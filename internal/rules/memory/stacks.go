package memory

import (
	"go/ast"
	"go/types"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/optlog"
	"whet.example/whet/internal/toolchain/source"
)

// StackGrowth is the rule for goroutines' stacks that cost much time to grow, or much memory to keep.
var StackGrowth = &engine.Rule{
	Name:    "stack-growth",
	Message: "time goes to growing goroutines' stacks",
	Advice:  "run this work on a few long-lived goroutines, whose stacks grow only once",
	Manual: engine.Manual{
		Mechanism: "A goroutine starts with a stack of a few kilobytes. When a call needs more, the runtime allocates one of twice the size, " +
			"copies the old one and adjusts every frame in it. A goroutine that lives long pays that once. One that is started for each item " +
			"pays every time, for a large local variable or a deep recursion. Stacks are in no heap profile, and a goroutine that waits " +
			"beneath a large frame keeps all of its stack.",
		Before:        "for _, job := range jobs {\n\tgo encode(job) // it has a [32 << 10]byte\n}",
		After:         "for range runtime.GOMAXPROCS(0) {\n\tgo func() {\n\t\tfor job := range queue {\n\t\t\tencode(job)\n\t\t}\n\t}()\n}",
		RewrittenWhen: "never: it changes which work runs at once, or where a buffer lives.",
		WithheldWhen:  []string{},
	},
}

// Local is a variable that takes much of a stack frame.
type Local struct {
	Func *source.Func
	Line int
	Name string
	Size int64
}

// LargestLocal returns the largest variable in the frame of the function or closure around a line. It looks into
// the short functions that this calls, since their variables are in the same frame once they are inlined.
// The size is 0 if none is large.
func LargestLocal(fn *source.Func, line int) Local {
	f := query.NewFunction(fn)
	body := f.Cursor
	for c := range f.Cursor.Preorder((*ast.FuncLit)(nil)) {
		if f.File.Covers(c.Node(), line) {
			body = c
		}
	}
	largest := largestLocalIn(f, body)
	for c := range body.Preorder((*ast.CallExpr)(nil)) {
		if callee := calledBy(f, c.Node().(*ast.CallExpr)); callee != nil && query.BodyOf(c) == body && mayBeInlined(callee) {
			if l := largestLocalIn(callee, callee.Cursor); l.Size > largest.Size {
				largest = l
			}
		}
	}
	return largest
}

func largestLocalIn(f *query.Function, body query.Cursor) (largest Local) {
	// The compiler puts a larger slice from make on the heap.
	const least, largestMade = 1 << 10, 64 << 10
	for c := range body.Preorder((*ast.Ident)(nil)) {
		v, ok := f.Info.Defs[c.Node().(*ast.Ident)].(*types.Var)
		if !ok || v.IsField() || query.BodyOf(c) != body {
			continue
		}
		size, where := f.BytesOf(v.Type()), c.Node()
		_, value, _ := query.Declaration(c)
		if made := f.CallTo(value, "make"); made != nil && query.Is[*types.Slice](v.Type().Underlying()) {
			n, _ := f.ConstInt(made.Args[len(made.Args)-1])
			if bytes := n * f.BytesOf(contentOf(v.Type())[0]); bytes <= largestMade {
				size, where = bytes, made
			}
		}
		if size >= least && size > largest.Size && len(f.Decisions(where, optlog.Escape)) == 0 {
			largest = Local{Func: f.Func, Line: f.File.Line(v.Pos()), Name: v.Name(), Size: size}
		}
	}
	return largest
}
