package memory

import (
	"fmt"
	"go/ast"
	"slices"
	"strings"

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

var growingBuffer = engine.Through("bytes.(*Buffer).grow")

// growingBuilder leaves out the Builders that the standard library makes for itself, and the copying of the text.
func growingBuilder(beneath []stack.Frame) bool {
	const writing = "strings.(*Builder).Write"
	if !engine.Through(writing)(beneath) {
		return false
	}
	i := slices.IndexFunc(beneath, func(f stack.Frame) bool { return strings.HasPrefix(f.Function, writing) })
	// A heap profile has no frames of the runtime.
	allocates := engine.Mallocs(beneath) || engine.Calling(writing, "unicode/utf8.")(beneath[len(beneath)-1:])
	return allocates && !engine.Through("strings.", "strconv.", "regexp.", "net/url.", "html.", "path")(beneath[:i])
}

// growth is such a buffer, and the size that it was seen to reach.
type growth struct {
	*textbuild.Buffer
	size int64
}

func growthOf(f *query.Function, v *query.Variable) *growth {
	if b := textbuild.LocalBuffer(f, v); b != nil {
		return &growth{b, textbuild.RoundUp(0)}
	}
	return nil
}

func (g *growth) isGrownFirst() bool { return len(g.CallsOf("Grow")) > 0 }

// site returns the buffer's site. It stands if accepts does, once the size is known.
func (g *growth) site(f *query.Function, accepts func(costs []evidence.Cost) bool) *engine.Site {
	s := &engine.Site{
		Nodes: append([]ast.Node{g.Def.Node()}, engine.LinesThatUse(f, g.Variable)...), Mechanism: growingBuffer,
		Lifts: len(g.Others) > 0, Yields: true,
	}
	if g.IsBuilder {
		s.Mechanism = growingBuilder
	} else if g.Room != nil {
		s.Mechanism, s.Allocates, s.Nodes = engine.MakingObject, true, []ast.Node{g.Made}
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
	for _, v := range f.SeparateLocals() {
		g := growthOf(f, v)
		if g == nil || g.isGrownFirst() || (g.Room != nil && f.IsConst(g.Room)) || (!g.IsBuilder && !g.IsPrivate(f)) {
			continue
		}
		s := g.site(f, func([]evidence.Cost) bool { return g.IsBuilder || g.size <= textbuild.StackLimit(f) })
		s.Message = v.Name() + " starts with no room on each call, and grows step by step"
		if g.Room != nil {
			s.Message = v.Name() + " is on the heap only because its size varies, and its text is then copied"
		}
		s.Advice = "build the text in a []byte of the usual size, which stays on the stack, or call " + v.Name() + ".Grow first"
		s.Rewrite, s.Variants = g.moveToStack, []func(*engine.Rewriter) error{g.growFirst}
		sites = append(sites, s)
	}
	return sites
}

// findLargeBuffers finds the other bytes.Buffers, for buffer-not-pooled.
func findLargeBuffers(f *query.Function) (sites []*engine.Site) {
	for _, v := range f.SeparateLocals() {
		g := growthOf(f, v)
		if g == nil || g.IsBuilder {
			continue
		}
		isSized := g.Room != nil || g.isGrownFirst()
		var s *engine.Site
		s = g.site(f, func(costs []evidence.Cost) bool {
			size := engine.MeanAllocation(costs)
			if isSized {
				s.Message = fmt.Sprintf("%s is allocated for each use and then dropped, about %s at a time", v.Name(), unit.Bytes(size))
				return size >= largeBuffer && guess.MemoryBehind(f, v).Deep().SeemsToStayInCall()
			}
			s.Message = fmt.Sprintf("%s is a new bytes.Buffer that grows from nothing on each use, about %s at a time", v.Name(), unit.Bytes(size))
			// One that is handed on as the result is this fault only if it grows more than once.
			return size > 0 && (guess.MemoryBehind(f, v).Deep().SeemsToStayInCall() || (len(g.CallsOf("Bytes")) > 0 && g.size > textbuild.RoundUp(0)))
		})
		s.Advice = fmt.Sprintf("take %s from a sync.Pool and Reset it, and do not put back one that has grown very large", v.Name())
		s.Rewrite = g.takeFromPool
		if !isSized {
			s.Variants = append(s.Variants, g.growFirst)
		}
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

var trimmedBytes = engine.Helper{Name: "trimmedBufferBytes", Code: `// trimmedBufferBytes returns the bytes of b, as a copy if most of b's room is unused and would stay in memory with them.
// They have no more spare capacity than a buffer that grew to fit them.
func trimmedBufferBytes(b *bytes.Buffer) []byte {
	if b.Len() < b.Cap()/2 {
		return append([]byte(nil), b.Bytes()...)
	}
	return b.Bytes()[:b.Len():b.Len()]
}`}

// growFirst calls Grow where the buffer is made. The text that comes out keeps at most twice the memory that it uses.
func (g *growth) growFirst(r *engine.Rewriter) error {
	size := min(g.size, mostFirstRoom)
	if g.Room != nil || (!g.IsBuilder && size <= textbuild.RoundUp(0)) {
		return engine.Withhold("%s gets that much room at once as it is", g.Name())
	}
	returned, err := g.returnedBytes(r.Function)
	if err != nil {
		return err
	}
	memory := g.memory(r.Function).ReturnedAsCopy(returned...)
	if !g.IsBuilder {
		memory = memory.Deep()
	}
	// Room changes no result. Code that whet cannot see could keep it, and then the caveat gives the bound.
	if err := memory.StaysInCall(); err != nil && !memory.SeemsDropped() {
		return engine.Withhold("%s could be kept with far more room than it uses, because %v", g.Name(), err)
	} else if err != nil {
		r.Warn("if code that it is passed to keeps %s, that keeps "+unit.Bytes(float64(size)), g.Name())
	}
	if g.IsBuilder {
		err = g.trimEachString(r)
	} else if len(returned) > 0 && !g.StartsNil {
		err = engine.Withhold("the bytes of an empty %s are not nil, and a trimmed copy of them would be", g.Name())
	}
	if err != nil {
		return err
	}
	for _, bytes := range returned {
		r.Need(trimmedBytes, bytes.Pos())
		r.Replace(bytes, trimmedBytes.Name+"("+g.pointer()+")")
	}
	r.After(g.Declaration.Node(), fmt.Sprintf("%s.Grow(%d)", g.Name(), size))
	return r.Done("give %s its usual size at once", g.Name())
}

func (g *growth) pointer() string {
	if g.IsPointer() {
		return g.Name()
	}
	return "&" + g.Name()
}

func (g *growth) trimEachString(r *engine.Rewriter) error {
	if err := g.CanCopyEachString(r.Function); err != nil {
		return err
	}
	if len(g.CallsOf("String")) == 0 || !r.Allows("go1.12") {
		return engine.Withhold("the text of %s cannot be trimmed to its size here", g.Name())
	}
	if use := g.otherThanWriting(r.Function); use.Valid() {
		return engine.Withhold("line %d may lead to code that takes the text of %s, which would keep all its room in memory", r.File.Line(use.Node().Pos()), g.Name())
	}
	for _, call := range g.CallsOf("String") {
		r.Need(trimmedText, call.Node().Pos())
		r.Replace(call.Node(), trimmedText.Name+"("+g.pointer()+")")
	}
	return nil
}
