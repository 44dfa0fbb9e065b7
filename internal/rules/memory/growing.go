package memory

import (
	"fmt"
	"go/ast"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/textbuild"
)

// This file has the bytes.Buffers and strings.Builders that a function grows from nothing on every call. A small one
// that only the function sees moves to the stack, another bytes.Buffer comes from a pool, and the rest get a first size.

// Since Go 1.21: bytes.growSlice.
var growingBuffer = engine.Through("bytes.(*Buffer).grow", "bytes.growSlice")

var growingBuilder = engine.Either(engine.Calling("strings.(*Builder).Write"), func(beneath []stack.Frame) bool {
	return engine.Through("strings.(*Builder).Write")(beneath) && !engine.Calling("strings.", "strconv.", "regexp.", "net/url.", "path")(beneath)
})

// growth is such a buffer, and the size that it was seen to reach.
type growth struct {
	*textbuild.Buffer
	size int64
}

func growthOf(f *query.Function, v *query.Variable) *growth {
	b := textbuild.LocalBuffer(f, v)
	if b == nil || len(b.CallsOf("Grow")) > 0 {
		return nil
	}
	return &growth{b, textbuild.RoundUp(0)}
}

// site returns the buffer's site. It stands if accepts does, once the size is known.
func (g *growth) site(f *query.Function, accepts func(costs []evidence.Cost) bool) *engine.Site {
	s := &engine.Site{
		Nodes: append([]ast.Node{g.Def.Node()}, engine.LinesThatUse(f, g.Variable)...), Mechanism: growingBuffer,
		Lifts: len(g.Others) > 0, Yields: true,
	}
	if g.IsBuilder {
		s.Mechanism = func(beneath []stack.Frame) bool {
			return growingBuilder(beneath) && (engine.Mallocs(beneath) || engine.Calling("strings.(*Builder).Write", "unicode/utf8.")(beneath[len(beneath)-1:]))
		}
	}
	s.Confirm = func(costs []evidence.Cost) bool {
		g.size = textbuild.UsualSize(costs)
		s.Facts = nil
		for _, call := range g.CallsOf("String", "Bytes") {
			if counted := f.CountedCall(call.Node().(*ast.CallExpr)); counted != nil && len(counted.Results) > 0 && counted.Results[0] != nil {
				length := counted.Results[0].UsualLen
				g.size = textbuild.RoundUp(int64(length))
				s.Facts = []string{fmt.Sprintf("In 99%% of calls %s ends with at most %s.", g.Name(), unit.Plural(length, "byte"))}
			}
		}
		return accepts(costs)
	}
	return s
}

// findSmallBuffers finds those for missing-prealloc: every Builder, and a bytes.Buffer that can move to the stack.
func findSmallBuffers(f *query.Function) (sites []*engine.Site) {
	for _, v := range f.DeclaredLocals() {
		g := growthOf(f, v)
		if g == nil || (!g.IsBuilder && !g.IsPrivate(f)) {
			continue
		}
		s := g.site(f, func([]evidence.Cost) bool { return g.IsBuilder || g.size <= textbuild.StackLimit(f) })
		s.Message = v.Name() + " starts with no room on each call, and grows step by step"
		s.Advice = "build the text in a []byte of the usual size, which stays on the stack, or call " + v.Name() + ".Grow first"
		s.Rewrite, s.Variants = g.moveToStack, []func(*engine.Rewriter) error{g.growFirst}
		sites = append(sites, s)
	}
	return sites
}

// findLargeBuffers finds the other bytes.Buffers, for buffer-not-pooled.
func findLargeBuffers(f *query.Function) (sites []*engine.Site) {
	for _, v := range f.DeclaredLocals() {
		g := growthOf(f, v)
		if g == nil || g.IsBuilder {
			continue
		}
		var s *engine.Site
		s = g.site(f, func(costs []evidence.Cost) bool {
			size := engine.MeanAllocation(costs)
			s.Message = fmt.Sprintf("%s is a new bytes.Buffer that grows from nothing on each use, about %s at a time", v.Name(), unit.Bytes(size))
			// One that is handed on as the result is this fault only if it grows more than once.
			return size > 0 && (guess.MemoryBehind(f, v).Deep().SeemsToStayInCall() || (len(g.CallsOf("Bytes")) > 0 && g.size > textbuild.RoundUp(0)))
		})
		s.Advice = fmt.Sprintf("take %s from a sync.Pool and Reset it, and do not put back one that has grown very large", v.Name())
		s.Rewrite, s.Variants = g.takeFromPool, []func(*engine.Rewriter) error{g.growFirst}
		sites = append(sites, s)
	}
	return sites
}

func (g *growth) moveToStack(r *engine.Rewriter) error {
	if g.size > textbuild.StackLimit(r.Function) {
		return engine.Withhold("%s grows to %s, which is too much for the stack", g.Name(), unit.Bytes(float64(g.size)))
	}
	return g.MoveToStack(r, g.size)
}

// mostFirstRoom bounds what a call with little to write allocates in vain.
const mostFirstRoom = 8 << 10

var trimmedText = engine.Helper{Name: "trimmedBuilderText", Code: `// trimmedBuilderText returns the text of b, as a copy if most of b's room is unused and would stay in memory with it.
func trimmedBuilderText(b *strings.Builder) string {
	if b.Len() < b.Cap()/2 {
		return string([]byte(b.String()))
	}
	return b.String()
}`}

// growFirst calls Grow where the buffer is made. The text that comes out keeps at most twice the memory that it uses.
func (g *growth) growFirst(r *engine.Rewriter) error {
	if len(g.CallsOf("Bytes", "Cap", "Available", "AvailableBuffer", "Next")) > 0 {
		return engine.Withhold("the function can see how much room %s has, or hands that room on", g.Name())
	}
	memory := g.memory(r.Function)
	if !g.IsBuilder {
		memory = memory.Deep()
	}
	if err := memory.StaysInCall(); err != nil {
		return engine.Withhold("%s could be kept with far more room than it uses, because %v", g.Name(), err)
	}
	size := min(g.size, mostFirstRoom)
	if g.IsBuilder {
		if err := g.trimEachString(r); err != nil {
			return err
		}
	} else if size <= textbuild.RoundUp(0) {
		return engine.Withhold("%s gets that much room with its first write", g.Name())
	}
	r.After(g.Declaration.Node(), fmt.Sprintf("%s.Grow(%d)", g.Name(), size))
	return r.Done("give %s its usual size at once", g.Name())
}

func (g *growth) trimEachString(r *engine.Rewriter) error {
	if err := g.CanCopyEachString(r.Function); err != nil {
		return err
	}
	if len(g.CallsOf("String")) == 0 || !r.Allows("go1.12") || slices.ContainsFunc(g.Others, func(use query.Cursor) bool { return mayTakeText(r.Function, use, 0) }) {
		return engine.Withhold("other code may take the text of %s, which would keep all its room in memory", g.Name())
	}
	pointer := g.Name()
	if !g.IsPointer() {
		pointer = "&" + pointer
	}
	for _, call := range g.CallsOf("String") {
		r.Need(trimmedText, call.Node().Pos())
		r.Replace(call.Node(), trimmedText.Name+"("+pointer+")")
	}
	return nil
}

// mayTakeText reports whether a use of a Builder may lead to a call of its String or Cap. A use as an io.Writer does not.
func mayTakeText(f *query.Function, use query.Cursor, depth int) bool {
	if sel, ok := use.Parent().Node().(*ast.SelectorExpr); ok {
		return sel.Sel.Name == "String" || sel.Sel.Name == "Cap"
	}
	if isPassedAsWriter(f, use) {
		return false
	}
	helper, read := f.ParameterReading(use)
	if helper == nil {
		return true
	}
	if helper.Decl == f.Decl && depth > 0 {
		return false // these uses are being looked at
	}
	return depth == query.DeepestHelper || slices.ContainsFunc(read.At, func(inner query.Cursor) bool { return mayTakeText(helper, inner, depth+1) })
}
