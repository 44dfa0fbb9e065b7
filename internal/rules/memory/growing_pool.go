package memory

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file takes a bytes.Buffer from a pool.

var scratchBuffers = engine.Helper{Name: "ScratchBuffer", Code: `// idleScratchBuffers holds empty buffers for text that is built and dropped within one call.
var idleScratchBuffers sync.Pool

func getScratchBuffer() *bytes.Buffer {
	if b, ok := idleScratchBuffers.Get().(*bytes.Buffer); ok {
		return b
	}
	return new(bytes.Buffer)
}

// putScratchBuffer drops a buffer of over 64 KB, so that one large text does not stay in memory.
func putScratchBuffer(b *bytes.Buffer) {
	if b.Cap() <= 64<<10 {
		b.Reset()
		idleScratchBuffers.Put(b)
	}
}`}

// memory returns the buffer itself, without the array that it leads to.
func (g *growth) memory(f *query.Function) effects.Value {
	if g.IsPointer() {
		return f.ValueOf(g.Made)
	}
	return f.MemoryOf(g.Variable)
}

// takeFromPool borrows the buffer. Bytes that the function returns become a copy of their own size.
func (g *growth) takeFromPool(r *engine.Rewriter) error {
	if g.First != nil || query.HasGoto(g.Def) {
		return engine.Withhold("%s starts with a text, or the function uses goto", g.Name())
	}
	if len(g.CallsOf("Cap", "Available", "AvailableBuffer")) > 0 {
		return engine.Withhold("the function can see how much room %s has, and what an earlier call left there", g.Name())
	}
	var copies []ast.Expr
	for _, call := range g.CallsOf("Bytes") {
		if call.ParentEdgeKind() == edge.ReturnStmt_Results && len(g.UsesIn(call.Parent().Node())) == 1 {
			copies = append(copies, call.Node().(ast.Expr))
		} else if !readsOnlyBytes(r.Function, call.Cursor) {
			return engine.Withhold("line %d could tell the bytes of a used buffer from those of a new one", r.File.Line(call.Node().Pos()))
		}
	}
	memory := g.memory(r.Function).ReturnedAsCopy(copies...)
	if err := memory.CanReuseWithContents(); err != nil {
		return engine.Withhold("%s cannot be reused, because %v", g.Name(), err)
	}
	if err := g.returnCopies(r, copies); err != nil {
		return err
	}
	if !g.IsPointer() {
		if err := g.usePointer(r); err != nil {
			return err
		}
	}
	r.Need(scratchBuffers, g.Pos())
	r.Replace(g.Declaration.Node(), g.Name()+" := getScratchBuffer()")
	if err := r.GiveBack(g.Declaration, memory.Deep(), "putScratchBuffer("+g.Name()+")"); err != nil {
		return err
	}
	return r.Done("take %s from a pool", g.Name())
}

func (g *growth) returnCopies(r *engine.Rewriter, copies []ast.Expr) error {
	if len(copies) == 0 {
		return nil
	}
	template, err := g.CopyOfBytes()
	if err != nil {
		return err
	}
	// Code that gets the buffer may grow it and write nothing, and its bytes are then empty and not nil.
	if i := slices.IndexFunc(g.Others, func(use query.Cursor) bool { return !isPassedAsWriter(r.Function, use) || mayReadInto(r.Function, use) }); i >= 0 && g.StartsNil {
		return engine.Withhold("whether the bytes of an empty %s are nil depends on line %d", g.Name(), r.File.Line(g.Others[i].Node().Pos()))
	}
	for _, bytes := range copies {
		r.Replace(bytes, r.Fill(template, bytes.Pos(), engine.Operands{"BYTES": bytes}))
	}
	return nil
}

// usePointer makes the uses of a buffer right for a pointer to it.
func (g *growth) usePointer(r *engine.Rewriter) error {
	for _, use := range g.Uses {
		switch use.ParentEdgeKind() {
		case edge.UnaryExpr_X:
			r.Replace(use.Parent().Node(), use.Node())
		case edge.SelectorExpr_X:
		default:
			return engine.Withhold("line %d copies %s", r.File.Line(use.Node().Pos()), g.Name())
		}
	}
	return nil
}

// readsOnlyBytes reports whether the slice at c is converted, measured, copied or passed to a call that only reads it.
func readsOnlyBytes(f *query.Function, c query.Cursor) bool {
	if call := f.ArgumentOf(c, "append", "copy", "len"); call != nil {
		return c.ParentEdgeIndex() == len(call.Args)-1 && (f.Callee(call) != "append" || call.Ellipsis.IsValid())
	}
	if call, ok := c.Parent().Node().(*ast.CallExpr); ok {
		if sel, ok := call.Fun.(*ast.SelectorExpr); ok && f.Info.Selections[sel] != nil {
			if method, ok := f.Info.Selections[sel].Obj().(*types.Func); ok && query.IsTransfer(method) && method.Name() == "Write" {
				return true // whether it is kept is asked of the whole buffer
			}
		}
	}
	return onlyReadsItems(f, c)
}

// isPassedAsWriter reports whether the value at c is the argument for a parameter of the type io.Writer.
func isPassedAsWriter(f *query.Function, c query.Cursor) bool {
	call, ok := c.Parent().Node().(*ast.CallExpr)
	if !ok || c.ParentEdgeKind() != edge.CallExpr_Args {
		return false
	}
	signature, ok := f.TypeOf(call.Fun).Underlying().(*types.Signature)
	return ok && c.ParentEdgeIndex() < signature.Params().Len() && signature.Params().At(c.ParentEdgeIndex()).Type().String() == "io.Writer"
}

// mayReadInto reports whether a writer goes to code that may call its ReadFrom, which makes room before it reads.
// Of the standard library, that is the packages that copy.
func mayReadInto(f *query.Function, c query.Cursor) bool {
	call := c.Parent().Node().(*ast.CallExpr)
	name := strings.TrimLeft(f.Callee(call), "(*")
	return !query.StartsWithAny(name, "fmt.", "encoding/", "compress/", "image/", "text/template.", "html/template.", "go/")
}
