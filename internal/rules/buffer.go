package rules

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
)

var bufferNotPooled = &Rule{
	Name:    "buffer-not-pooled",
	Message: "a large buffer is allocated for each use",
	Advice:  "reuse it, or take it from a sync.Pool",
	Manual: Manual{
		Mechanism: "Working memory that is allocated on each call and dropped at its end costs an allocation, and brings the next " +
			"collection nearer by its whole size, however little of it is used. io.Copy and bufio allocate such buffers too, and a " +
			"new bytes.Buffer grows through every size again. Memory that the function returns or keeps is not this fault.",
		Gain:          "31 times faster on a 32 KB buffer for a 15-byte read",
		Before:        "buf := make([]byte, 32<<10)",
		After:         "pooled := bufPool.Get().(*[32 << 10]byte)\ndefer bufPool.Put(pooled)\nclear(pooled[:])\nbuf := pooled[:]",
		RewrittenWhen: "it is a slice of numbers of a constant size, whose use ends in the function that makes it. It is cleared, as a new one is.",
		WithheldWhen: []string{
			"the size varies: a pool would come to hold the largest, so it needs a limit that only you can choose",
			"it is passed to code that may keep it: two calls could come to share it",
			"it is a bytes.Buffer, or belongs to bufio or io.Copy",
		},
	},
	SharesState: true,
	find:        findBuffers,
}

// largeBuffer is the size from which a pool clearly beats an allocation.
const largeBuffer = 1024

var makingObject = calling("runtime.makeslice", "runtime.newobject", "runtime.mallocgc")

func findBuffers(f *function) []*site {
	var sites []*site
	add := func(n ast.Node, m mechanism, least float64, what, advice string) *site {
		s := &site{nodes: []ast.Node{n}, mechanism: m, advice: advice, rewrite: refuse("whet pools only slices of a constant size")}
		s.confirm = func(costs []evidence.Cost) bool {
			size := meanAllocation(costs)
			s.message = fmt.Sprintf("%s, about %s at a time", what, unit.Bytes(size))
			return size >= least
		}
		sites = append(sites, s)
		return s
	}
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call := c.Node().(*ast.CallExpr)
		switch name := f.callee(call); name {
		case "make":
			slice, ok := f.typeOf(call).Underlying().(*types.Slice)
			if !ok || !hasInfo(slice.Elem(), types.IsNumeric|types.IsBoolean) || len(call.Args) < 2 {
				continue
			}
			var s *site
			if v := f.holder(c); v != nil && f.valueOf(call).SeemsReusable() {
				s = add(call, makingObject, largeBuffer, v.Name()+" is allocated for each use and then dropped",
					fmt.Sprintf("take %s from a sync.Pool, or keep one in the caller and pass it in", v.Name()))
				s.rewrite = func(r *rewriter) error { return r.poolBuffer(c) }
			} else if field := scratchField(c); field != "" && f.isConst(call.Args[len(call.Args)-1]) {
				s = add(call, makingObject, 4*largeBuffer, "every new value gets its own "+field,
					fmt.Sprintf("take %s from a sync.Pool and put it back when the value is done with, or start it small", field))
			} else if f.callTo(c.Parent().Node(), "io.CopyBuffer") != nil {
				s = add(call, makingObject, largeBuffer, "io.CopyBuffer gets a new buffer for each copy", "take the buffer from a sync.Pool")
			} else {
				continue
			}
			s.allocates = true
		case "bufio.NewReader", "bufio.NewReaderSize", "bufio.NewWriter", "bufio.NewWriterSize":
			add(call, calling("bufio.New"), largeBuffer, name+" allocates a new buffer for each use",
				"keep them in a sync.Pool and Reset one for each use, or choose a size that fits the data")
		case "io.Copy", "io.CopyN":
			add(call, allocatingToCopy, largeBuffer, name+" allocates a new buffer for each copy", "use io.CopyBuffer with a buffer from a sync.Pool")
		}
	}
	for _, v := range f.declaredLocals() {
		switch t := v.Type(); {
		case strings.TrimPrefix(t.String(), "*") == "bytes.Buffer" && f.startsAsNewBuffer(v) && f.memoryBehind(v).Deep().SeemsToStayInCall():
			s := add(v.def.Node(), through("bytes.(*Buffer).grow"), largeBuffer/4, v.Name()+" is a new bytes.Buffer that grows from nothing on each use",
				fmt.Sprintf("take %s from a sync.Pool and Reset it, and do not put back one that has grown very large", v.Name()))
			s.nodes = append(s.nodes, f.linesThatUse(v)...)
		case is[*types.Array](t.Underlying()) && f.bytesOf(t) >= largeBuffer && v.startsZero() && f.seemsReusable(v):
			add(v.def.Node(), makingObject, largeBuffer, v.Name()+" is moved to the heap on each use",
				fmt.Sprintf("take a *%s from a sync.Pool", f.typeLabel(t))).allocates = true
		}
	}
	return append(sites, findLargeObjects(f)...)
}

func allocatingToCopy(beneath []stack.Frame) bool {
	i := slices.IndexFunc(beneath, func(f stack.Frame) bool { return !strings.HasPrefix(f.Function, "io.Copy") })
	return i > 0 && beneath[i].Function == "io.copyBuffer" && (i+1 == len(beneath) || makingObject(beneath[i+1:]))
}

// scratchField returns the field that the value at c is for, if its name says that it is working memory.
func scratchField(c cursor) string {
	if c.ParentEdgeKind() != edge.KeyValueExpr_Value {
		return ""
	}
	name := types.ExprString(c.Parent().Node().(*ast.KeyValueExpr).Key)
	if lower := strings.ToLower(name); strings.HasSuffix(lower, "buf") || strings.HasSuffix(lower, "buffer") || lower == "scratch" {
		return name
	}
	return ""
}

// declaredLocals returns the variables that the function's statements declare, each alone.
func (f *function) declaredLocals() (locals []*variable) {
	for c := range f.Cursor.Preorder((*ast.Ident)(nil)) {
		if id := c.Node().(*ast.Ident); is[*types.Var](f.info.Defs[id]) {
			if _, _, alone := declaration(c); alone {
				if v := f.variable(id); v != nil {
					locals = append(locals, v)
				}
			}
		}
	}
	return locals
}

func (f *function) startsAsNewBuffer(v *variable) bool {
	_, value, _ := declaration(v.def)
	if address, ok := value.(*ast.UnaryExpr); ok {
		value = address.X
	}
	if call := f.callTo(value, "bytes.NewBuffer"); call != nil {
		return f.info.Types[call.Args[0]].IsNil() || is[*ast.CompositeLit](call.Args[0])
	}
	return !slices.ContainsFunc(v.uses, isWrite) && (value == nil || is[*ast.CompositeLit](value) || f.callTo(value, "new") != nil)
}

func (r *rewriter) poolBuffer(c cursor) error {
	call := c.Node().(*ast.CallExpr)
	if slices.ContainsFunc(call.Args[1:], func(e ast.Expr) bool { return !r.isConst(e) }) {
		return withhold("its size varies, so a pool needs a limit on what it keeps")
	}
	v, err := r.freshHolder(c, "buffer")
	if err != nil {
		return err
	}
	slice, ok := call.Args[0].(*ast.ArrayType)
	if !ok || has(slice, r.isLocal) {
		return withhold("its type is not a plain slice that package-level code can name")
	}
	array := fmt.Sprintf("[%s]%s", r.constantOutside(call.Args[len(call.Args)-1]), r.text(slice.Elt))
	function := lowerFirst(r.Decl.Name.Name)
	pool := r.declarePool(fmt.Sprintf(" return %s(%s) ", r.builtin("new", r.Decl.Pos()), array), function+upperFirst(v.Name())+"Pool")
	pooled, length := r.local("pooled", v.Name()+"Array"), ""
	if len(call.Args) == 3 {
		length = r.text(call.Args[1])
	}
	prepare := fmt.Sprintf("*%s = %s{}", pooled, array)
	if r.allows("go1.21") {
		prepare = fmt.Sprintf("%s(%s[:])", r.builtin("clear", call.Pos()), pooled)
	}
	if take, loops := takeFromPool(pooled, pool, "*"+array), loopsAround(c); len(loops) == 0 {
		prepare = take + "\n" + prepare
	} else if loop := withLabels(loops[len(loops)-1]); inList(loop) {
		r.before(loop.Node(), take)
	} else {
		return withhold("there is no place for a declaration in front of the loop")
	}
	r.before(c.Parent().Node(), prepare)
	r.replace(call, pooled+"[:"+length+"]")
	return r.done("take %s from a pool", v.Name())
}
