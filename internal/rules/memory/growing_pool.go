package memory

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/types/typeutil"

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

var zeroedRoom = engine.Helper{Name: "withZeroedRoom", Code: `// withZeroedRoom wipes what the last user left in an empty buffer, since ReadFrom hands that room to a reader.
func withZeroedRoom(b *bytes.Buffer) *bytes.Buffer {
	room := b.Bytes()[:b.Cap()]
	for i := range room {
		room[i] = 0
	}
	return b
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
	if query.HasGoto(g.Def) {
		return engine.Withhold("the function uses goto, whose jumps whet does not follow")
	}
	if g.Room != nil && !r.IsLength(g.Room) {
		return engine.Withhold("working out the capacity of %s could panic, or do more than that", g.Name())
	}
	if _, _, alone := query.Declaration(g.Def); g.First != nil && (!alone || query.Mentions(g.First, g.Name())) {
		return engine.Withhold("the text that %s starts with cannot be written after its declaration", g.Name())
	}
	copies, err := g.returnedBytes(r.Function)
	if err != nil {
		return err
	}
	memory := g.memory(r.Function).ReturnedAsCopy(copies...)
	if err := memory.CanReuseWithContents(); err != nil {
		return engine.Withhold("%s cannot be reused, because %v", g.Name(), err)
	}
	for _, bytes := range copies {
		template, _ := g.CopyOfBytes() // returnedBytes has asked
		r.Replace(bytes, r.Fill(template, bytes.Pos(), engine.Operands{"BYTES": bytes, "LENGTH": g.Name() + ".Len()"}))
	}
	if !g.IsPointer() {
		if err := g.usePointer(r); err != nil {
			return err
		}
	}
	r.Need(scratchBuffers, g.Pos())
	taken := "getScratchBuffer()"
	if g.mayReadFrom(r.Function) {
		r.Need(zeroedRoom, g.Pos())
		taken = zeroedRoom.Name + "(" + taken + ")"
	}
	r.Redeclare(g.Variable, "", g.Name(), taken)
	if err := r.GiveBack(g.Declaration, memory.Deep(), "putScratchBuffer("+g.Name()+")"); err != nil {
		return err
	}
	if g.First != nil {
		r.After(g.Declaration.Node(), g.Name()+".WriteString("+r.Text(g.First)+")")
	}
	return r.Done("take %s from a pool", g.Name())
}

// returnedBytes returns the calls of Bytes that are results of the function. It fails if the function can
// tell in any other way how much room the buffer has.
func (g *growth) returnedBytes(f *query.Function) (returned []ast.Expr, err error) {
	if len(g.CallsOf("Cap", "Available", "AvailableBuffer", "Next")) > 0 {
		return nil, engine.Withhold("the function can see how much room %s has, and what is in that room", g.Name())
	}
	other := g.otherThanWriting(f)
	if other.Valid() && !g.IsBuilder {
		if err := g.roomIsUnseen(f); err != nil {
			return nil, err
		}
	}
	for _, call := range g.CallsOf("Bytes") {
		// A later write reaches bytes that are still in use only if it finds room.
		isWrittenNoMore := f.IsLastUse(g.Variable, call.Cursor) && !other.Valid()
		isAlone := len(g.UsesIn(query.WholeExpr(call.Cursor))) == 1 && (f.ReadingOf(call.Cursor).Holder == nil || isWrittenNoMore)
		if call.ParentEdgeKind() == edge.ReturnStmt_Results && isAlone {
			returned = append(returned, call.Node().(ast.Expr))
		} else if !isAlone || call.ParentEdgeKind() == edge.RangeStmt_X || !readsOnlyBytes(f, call.Cursor) {
			return nil, engine.Withhold("line %d could tell the bytes of a larger buffer from those of a new one", f.File.Line(call.Node().Pos()))
		}
	}
	if len(returned) == 0 {
		return nil, nil
	}
	// Code that gets the buffer may grow it and write nothing, and its bytes are then empty and not nil.
	if other.Valid() && g.StartsNil {
		return nil, engine.Withhold("whether the bytes of an empty %s are nil depends on line %d", g.Name(), f.File.Line(other.Node().Pos()))
	}
	_, err = g.CopyOfBytes()
	return returned, err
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

// readsOnlyBytes reports whether the slice at c, or the variable that takes it, is only measured, indexed, converted, copied
// or passed to calls that do not keep it.
func readsOnlyBytes(f *query.Function, c query.Cursor) bool {
	read := f.ReadingOf(c)
	return read.Exact && len(read.At) > 0 && allReadOnlyBytes(f, read, 0)
}

// allReadOnlyBytes is readsOnlyBytes for the uses of a slice, so many calls deep.
func allReadOnlyBytes(f *query.Function, read query.Reading, depth int) bool {
	return len(read.At) == 0 || read.All(func(use query.Cursor) bool {
		if read.Holder != nil && read.Holder.Captured(use) {
			return false
		}
		if call := f.ArgumentOf(use, "append", "copy", "len"); call != nil {
			return use.ParentEdgeIndex() == len(call.Args)-1 && (f.Callee(call) != "append" || call.Ellipsis.IsValid())
		}
		if call, ok := use.Parent().Node().(*ast.CallExpr); ok {
			if method, ok := typeutil.Callee(f.Info, call).(*types.Func); ok && query.IsTransfer(method) && method.Name() == "Write" {
				if f.ValueOf(use.Node().(ast.Expr)).NotKeptBy(call) != nil {
					return false
				}
				// One of the package's own must also not tell nil from empty, or look at the spare room.
				helper, inner := f.ParameterReading(use)
				return helper == nil || onlyReadsItems(f, use) || (depth < query.DeepestHelper && allReadOnlyBytes(helper, inner, depth+1))
			}
		}
		return f.ElementRead(use) != nil || use.ParentEdgeKind() == edge.RangeStmt_X || onlyReadsItems(f, use)
	})
}

// otherThanWriting returns a use by which other code may do more than write to the buffer, if there is one.
func (g *growth) otherThanWriting(f *query.Function) query.Cursor {
	for _, use := range g.Others {
		if !onlyWritesTo(f, use, map[*types.Var]bool{}) {
			return use
		}
	}
	return query.Cursor{}
}

// onlyWritesTo reports whether a use of a buffer, as itself or as an io.Writer, leads to nothing but its Write methods and Len.
// Those make room only for what they write, and hand out none of the text. It adds the parameters that it follows to seen.
func onlyWritesTo(f *query.Function, use query.Cursor, seen map[*types.Var]bool) bool {
	if sel, ok := use.Parent().Node().(*ast.SelectorExpr); ok {
		return slices.Contains([]string{"Write", "WriteString", "WriteByte", "WriteRune", "Len"}, sel.Sel.Name)
	}
	call, ok := use.Parent().Node().(*ast.CallExpr)
	if !ok || query.Is[*types.Struct](f.TypeOf(use.Node().(ast.Expr)).Underlying()) {
		return false // a copy of a Builder can be written to only if the original has no room
	}
	helper, read := f.ParameterReading(use)
	if helper == nil {
		// The standard packages that encode or print never copy by way of ReadFrom.
		return takesWriter(f, use) && query.StartsWithAny(strings.TrimLeft(f.Callee(call), "(*"),
			"fmt.Fprint", "io.WriteString", "encoding/", "compress/", "image/", "text/template.", "html/template.", "strings.Replacer)")
	}
	if seen[read.Holder.Var] {
		return true
	}
	seen[read.Holder.Var] = true
	return !slices.ContainsFunc(read.At, func(inner query.Cursor) bool { return !onlyWritesTo(helper, inner, seen) })
}

// takesWriter reports whether the argument at c is for a parameter of the type io.Writer.
func takesWriter(f *query.Function, c query.Cursor) bool {
	signature, ok := f.TypeOf(c.Parent().Node().(*ast.CallExpr).Fun).(*types.Signature)
	return ok && c.ParentEdgeKind() == edge.CallExpr_Args && c.ParentEdgeIndex() < signature.Params().Len() &&
		signature.Params().At(c.ParentEdgeIndex()).Type().String() == "io.Writer"
}
