package memory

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
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/query"
)

var BufferNotPooled = &engine.Rule{
	Name:    "buffer-not-pooled",
	Message: "a large buffer is allocated for each use",
	Advice:  "reuse {variable}, or take it from a sync.Pool",
	Manual: engine.Manual{
		Mechanism: "Working memory that is allocated on each call and dropped at its end costs an allocation, and brings the next " +
			"collection nearer by its whole size, however little of it is used. io.Copy and bufio allocate such buffers too, and a " +
			"new bytes.Buffer grows through every size again. Memory that the function returns or keeps is not this fault.",
		Gain:   "31 times faster on a 32 KB buffer for a 15-byte read",
		Before: "buf := make([]byte, 32<<10)",
		After:  "pooled := bufPool.Get().(*[32 << 10]byte)\ndefer bufPool.Put(pooled)\nclear(pooled[:])\nbuf := pooled[:]",
		RewrittenWhen: "its use ends in the function that makes it, and it is a slice of numbers of a constant size, a bytes.Buffer, or the buffer " +
			"of io.Copy or of a bufio reader, writer or scanner. A slice, and room that a reader or a writer could see, is cleared, as a new one is. A bytes.Buffer of over 64 KB is not kept, " +
			"and bytes that the function returns from one are copied. One that cannot be pooled gets a first size.",
		WithheldWhen: []string{
			"the size of a slice varies: a pool would come to hold the largest, so it needs a limit that only you can choose",
			"it is passed to code that may keep it: two calls could come to share it",
			"the function waits for long or recurses after its last use, and there is no place to put it back before that",
			"the function, or code that may get a bytes.Buffer, can see its capacity, what is left in its spare room, or whether its bytes are nil",
			"a bufio reader or writer is made with a size, or the copy is by io.CopyN",
		},
	},
	SharesState:  true,
	IdleBranches: true,
	Find:         findBuffers,
}

// largeBuffer is the size from which a pool clearly beats an allocation.
const largeBuffer = 1024

func findBuffers(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	add := func(n ast.Node, m engine.Mechanism, least float64, what, advice string) *engine.Site {
		s := &engine.Site{Nodes: []ast.Node{n}, Mechanism: m, Advice: advice, Rewrite: engine.Refuse("it is part of a value or of a call whose end whet cannot see, so there is no place to put it back")}
		s.Confirm = func(costs []evidence.Cost) bool {
			size := engine.MeanAllocation(costs)
			s.Message = fmt.Sprintf("%s, about %s at a time", what, unit.Bytes(size))
			return size >= least
		}
		sites = append(sites, s)
		return s
	}
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call := c.Node().(*ast.CallExpr)
		switch name := f.Callee(call); name {
		case "make":
			slice, ok := f.TypeOf(call).Underlying().(*types.Slice)
			if !ok || !query.HasInfo(slice.Elem(), types.IsNumeric|types.IsBoolean) || len(call.Args) < 2 {
				continue
			}
			var s *engine.Site
			if v := f.Holder(c); v != nil && f.ValueOf(call).SeemsReusable() {
				s = add(call, engine.MakingObject, largeBuffer, v.Name()+" is allocated for each use and then dropped",
					fmt.Sprintf("take %s from a sync.Pool, or keep one in the caller and pass it in", v.Name()))
				s.Rewrite = func(r *engine.Rewriter) error { return poolBuffer(r, c) }
			} else if field := scratchField(c); field != "" && f.IsConst(call.Args[len(call.Args)-1]) {
				s = add(call, engine.MakingObject, 4*largeBuffer, "every new value gets its own "+field,
					fmt.Sprintf("take %s from a sync.Pool and put it back when the value is done with, or start it small", field))
			} else if f.CallTo(c.Parent().Node(), "io.CopyBuffer") != nil {
				s = add(call, engine.MakingObject, largeBuffer, "io.CopyBuffer gets a new buffer for each copy", "take the buffer from a sync.Pool")
			} else {
				continue
			}
			s.Allocates = true
		case "bufio.NewReader", "bufio.NewReaderSize", "bufio.NewWriter", "bufio.NewWriterSize":
			add(call, engine.Calling("bufio.New"), largeBuffer, name+" allocates a new buffer for each use",
				"in place of {call}, keep them in a sync.Pool and Reset one for each use, or choose a size that fits the data").
				Rewrite = func(r *engine.Rewriter) error { return poolBufio(r, c) }
		case "bufio.NewScanner":
			if v := f.Holder(c); v != nil && len(f.Calls("(*bufio.Scanner).Buffer")) == 0 {
				s := add(call, allocatingToScan, largeBuffer, v.Name()+" allocates a new buffer for each use", "give {variable} a buffer from a sync.Pool, with its Buffer method")
				s.Nodes = append(s.Nodes, engine.LinesThatUse(f, v)...)
				s.Rewrite = func(r *engine.Rewriter) error { return poolScanner(r, c) }
			}
		case "io.Copy", "io.CopyN":
			add(call, allocatingToCopy, largeBuffer, name+" allocates a new buffer for each copy", "use io.CopyBuffer with a buffer from a sync.Pool").
				Rewrite = func(r *engine.Rewriter) error { return poolCopy(r, call) }
		}
	}
	for _, v := range f.DeclaredLocals() {
		if t := v.Type(); query.Is[*types.Array](t.Underlying()) && f.BytesOf(t) >= largeBuffer && v.StartsZero() && guess.Reusable(f, v) {
			add(v.Def.Node(), engine.MakingObject, largeBuffer, v.Name()+" is moved to the heap on each use",
				fmt.Sprintf("take a *%s from a sync.Pool", f.TypeLabel(t))).Allocates = true
		}
	}
	return slices.Concat(sites, findLargeBuffers(f), findLargeObjects(f))
}

func allocatingToCopy(beneath []stack.Frame) bool {
	i := slices.IndexFunc(beneath, func(f stack.Frame) bool { return !strings.HasPrefix(f.Function, "io.Copy") })
	return i > 0 && beneath[i].Function == "io.copyBuffer" && (i+1 == len(beneath) || engine.MakingObject(beneath[i+1:]))
}

func allocatingToScan(beneath []stack.Frame) bool {
	return engine.Calling("bufio.(*Scanner).Scan")(beneath) && (len(beneath) == 1 || engine.MakingObject(beneath[1:]))
}

// scratchField returns the field that the value at c is for, if its name says that it is working memory.
func scratchField(c query.Cursor) string {
	if c.ParentEdgeKind() != edge.KeyValueExpr_Value {
		return ""
	}
	name := types.ExprString(c.Parent().Node().(*ast.KeyValueExpr).Key)
	if lower := strings.ToLower(name); strings.HasSuffix(lower, "buf") || strings.HasSuffix(lower, "buffer") ||
		lower == "scratch" {
		return name
	}
	return ""
}

func poolBuffer(r *engine.Rewriter, c query.Cursor) error {
	call := c.Node().(*ast.CallExpr)
	if slices.ContainsFunc(call.Args[1:], func(e ast.Expr) bool { return !r.IsConst(e) }) {
		return engine.Withhold("its size varies, so a pool needs a limit on what it keeps")
	}
	v, err := r.FreshHolder(c, "buffer")
	if err != nil {
		return err
	}
	slice, ok := call.Args[0].(*ast.ArrayType)
	if !ok || query.Has(slice, r.IsLocal) {
		return engine.Withhold("its type is not a plain slice that package-level code can name")
	}
	array := fmt.Sprintf("[%s]%s", r.ConstantOutside(call.Args[len(call.Args)-1]), r.Text(slice.Elt))
	function := query.LowerFirst(r.Decl.Name.Name)
	pool := r.DeclarePool(fmt.Sprintf(" return %s(%s) ", r.Builtin("new", r.Decl.Pos()), array), function+query.UpperFirst(v.Name())+"Pool")
	pooled, length := r.Local("pooled", v.Name()+"Array"), ""
	if len(call.Args) == 3 {
		length = r.Text(call.Args[1])
	}
	prepare := fmt.Sprintf("*%s = %s{}", pooled, array)
	if r.Allows("go1.21") {
		prepare = fmt.Sprintf("%s(%s[:])", r.Builtin("clear", call.Pos()), pooled)
	}
	take, around, err := r.TakeFromPool(c, pooled, pool, "*"+array)
	if err != nil {
		return err
	}
	if !around.Valid() {
		prepare = take + "\n" + prepare
	} else if loop := query.WithLabels(around); query.InList(loop) {
		r.Before(loop.Node(), take)
	} else {
		return engine.Withhold("there is no place for a declaration in front of the loop")
	}
	r.Before(c.Parent().Node(), prepare)
	r.Replace(call, pooled+"[:"+length+"]")
	return r.Done("take %s from a pool", v.Name())
}
