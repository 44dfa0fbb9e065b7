package memory

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file takes the buffers of bufio and io.Copy from pools, for buffer-not-pooled.

// zeroingBufio has, for a Reader and a Writer, the function that makes a used buffer as blank as a new one. Code can see what
// is left in it by slicing a result past its length, or through a Read that reports bytes which it did not set.
var zeroingBufio = map[string]string{
	"Reader": `// zeroBufferedReader wipes what the last user left in the buffer of an idle reader.
func zeroBufferedReader(b *bufio.Reader) {
	room, _ := b.Peek(0)
	room = room[:cap(room)]
	for i := range room {
		room[i] = 0
	}
}`,
	"Writer": `var zerosForBufferedWriter [4096]byte

// zeroBufferedWriter wipes what the last user left in the buffer of an idle writer. The zeros fit, so nothing is flushed.
func zeroBufferedWriter(b *bufio.Writer) {
	_, _ = b.Write(zerosForBufferedWriter[:b.Available()])
}`,
}

// pooledBufio returns the helper for a Reader or a Writer.
func pooledBufio(kind string) engine.Helper {
	return engine.Helper{Name: "Buffered" + kind, Code: fmt.Sprintf(`var idleBuffered%[1]ss sync.Pool

// getBuffered%[1]s is bufio.New%[1]s with a reused buffer. Like that, it does not wrap a stream that has a buffer.
func getBuffered%[1]s(stream io.%[1]s) *bufio.%[1]s {
	if _, hasBuffer := stream.(*bufio.%[1]s); !hasBuffer {
		if b, ok := idleBuffered%[1]ss.Get().(*bufio.%[1]s); ok {
			zeroBuffered%[1]s(b)
			b.Reset(stream)
			return b
		}
	}
	return bufio.New%[1]s(stream)
}

// putBuffered%[1]s ends the use of what getBuffered%[1]s returned, unless that is the caller's own stream.
func putBuffered%[1]s(b *bufio.%[1]s, stream io.%[1]s) {
	if b != stream {
		b.Reset(nil)
		idleBuffered%[1]ss.Put(b)
	}
}

%[2]s`, kind, zeroingBufio[kind])}
}

var pooledScanning = engine.Helper{Name: "ScannerBuffer", Code: `var idleScannerBuffers sync.Pool

// lendScannerBuffer gives s a reused buffer of the size that it would allocate first. The caller puts it back.
func lendScannerBuffer(s *bufio.Scanner) *[4096]byte {
	buf, ok := idleScannerBuffers.Get().(*[4096]byte)
	if ok {
		*buf = [4096]byte{}
	} else {
		buf = new([4096]byte)
	}
	s.Buffer(buf[:], bufio.MaxScanTokenSize)
	return buf
}`}

var pooledCopy = engine.Helper{Name: "PooledBuffer", Code: `var idlePooledBuffers sync.Pool

// copyWithPooledBuffer is io.Copy with a reused buffer.
func copyWithPooledBuffer(dst io.Writer, src io.Reader) (int64, error) {
	buf, ok := idlePooledBuffers.Get().(*[32 << 10]byte)
	if ok {
		*buf = [32 << 10]byte{}
	} else {
		buf = new([32 << 10]byte)
	}
	defer idlePooledBuffers.Put(buf)
	return io.CopyBuffer(dst, src, buf[:])
}`}

// borrower returns the variable that a constructor's result is declared in, if it is never set again.
func borrower(r *engine.Rewriter, c query.Cursor) (*query.Variable, error) {
	call := c.Node().(*ast.CallExpr)
	v := r.Holder(c)
	if v == nil || !query.DeclaredIn(v, c.Parent().Node()) || !query.Is[*ast.AssignStmt](c.Parent().Node()) || query.HasGoto(c) {
		return nil, engine.Withhold("the result of %s is not given a variable by a := statement of its own, which the rewrite needs", r.Text(call.Fun))
	}
	if _, _, alone := query.Declaration(v.Def); !alone || !r.Private(v) || len(v.Writes()) > 0 {
		return nil, engine.Withhold("%s is also set elsewhere, so whet cannot tell which value it holds", v.Name())
	}
	return v, nil
}

// poolBufio replaces bufio.NewReader or bufio.NewWriter.
func poolBufio(r *engine.Rewriter, c query.Cursor) error {
	call := c.Node().(*ast.CallExpr)
	if len(call.Args) != 1 || strings.HasSuffix(r.Callee(call), "Size") {
		return engine.Withhold("it is made with a size, and each size needs a pool of its own")
	}
	v, err := borrower(r, c)
	if err != nil {
		return err
	}
	made := r.Analysis(call).MadeBy(call)
	if err := made.CanReuse(); err != nil {
		return engine.Withhold("%s cannot be reused, because %v", v.Name(), err)
	}
	helper := pooledBufio(strings.TrimPrefix(r.Callee(call), "bufio.New"))
	// The stream is compared with the result when that goes back. One of another type than theirs never equals it.
	stream := r.Builtin("nil", call.Pos())
	if t := r.TypeOf(call.Args[0]); types.IsInterface(t) || types.Identical(t, r.TypeOf(call)) {
		held := r.Variable(call.Args[0])
		if held == nil || !r.Private(held) || len(held.Writes()) > 0 {
			return engine.Withhold("%s may have a buffer already, and is not in a variable that is set once", query.ShortExpr(call.Args[0]))
		}
		if other := v.Parent().Lookup(held.Name()); other != nil && other != held.Var {
			return engine.Withhold("the name %s has two meanings in the block", held.Name())
		}
		stream = held.Name()
	}
	r.Need(helper, call.Pos())
	r.Replace(call.Fun, "get"+helper.Name)
	if err := r.GiveBack(c.Parent(), made, "put"+helper.Name+"("+v.Name()+", "+stream+")", v.Uses...); err != nil {
		return err
	}
	return r.Done("take the buffer of %s from a pool", v.Name())
}

// poolScanner lends a scanner its first buffer. A longer token makes it allocate a larger one, as before.
func poolScanner(r *engine.Rewriter, c query.Cursor) error {
	v, err := borrower(r, c)
	if err != nil {
		return err
	}
	call, buffer := c.Node().(*ast.CallExpr), r.Local("scanBuffer", v.Name()+"Buffer")
	if i := slices.IndexFunc(v.Uses, func(use query.Cursor) bool { return v.Captured(use) || !keepsNoToken(r.Function, use) }); i >= 0 {
		return engine.Withhold("the buffer of %s cannot be reused, because line %d may keep a part of it", v.Name(), r.File.Line(v.Uses[i].Node().Pos()))
	}
	if err := r.Analysis(call).CanLendTo("Read"); err != nil {
		return engine.Withhold("the buffer of %s cannot be reused, because %v", v.Name(), err)
	}
	uses := slices.Clone(v.Uses)
	for _, use := range v.Uses {
		if method := use.Parent().Parent(); r.CallTo(method.Node(), "(*bufio.Scanner).Bytes") != nil {
			uses = append(uses, r.ReadingOf(method).At...)
		}
	}
	r.Need(pooledScanning, call.Pos())
	r.After(c.Parent().Node(), buffer+" := lendScannerBuffer("+v.Name()+")")
	if err := r.GiveBack(c.Parent(), r.ValueOf(call).Deep(), "idleScannerBuffers.Put("+buffer+")", uses...); err != nil {
		return err
	}
	return r.Done("take the buffer of %s from a pool", v.Name())
}

// keepsNoToken reports whether a use of a scanner calls a method by which its buffer stays its own. The analysis of
// effects cannot tell, since it takes the function in a scanner's field to be any.
func keepsNoToken(f *query.Function, use query.Cursor) bool {
	call, ok := use.Parent().Parent().Node().(*ast.CallExpr)
	if !ok || call.Fun != use.Parent().Node() || query.IsPostponed(use.Parent().Parent()) {
		return false
	}
	switch query.LastName(f.Callee(call)) {
	case "Scan", "Text", "Err":
		return true
	case "Split":
		sel, _ := call.Args[0].(*ast.SelectorExpr)
		return sel != nil && f.Info.Uses[sel.Sel].Pkg().Path() == "bufio"
	case "Bytes":
		return readsOnlyBytes(f, use.Parent().Parent())
	}
	return false
}

func poolCopy(r *engine.Rewriter, call *ast.CallExpr) error {
	if r.Callee(call) != "io.Copy" {
		return engine.Withhold("io.CopyN has no form that takes a buffer")
	}
	for _, method := range []string{"Read", "Write"} {
		if err := r.Analysis(call).CanLendTo(method); err != nil {
			return engine.Withhold("the buffer cannot be reused, because %v", err)
		}
	}
	if err := r.CodeOf(call).CanRunDeeper(); err != nil {
		return engine.Withhold("the copy would run in a helper, and %v", err)
	}
	r.Need(pooledCopy, call.Pos())
	r.Replace(call.Fun, "copyWithPooledBuffer")
	return r.Done("copy through a buffer from a pool")
}
