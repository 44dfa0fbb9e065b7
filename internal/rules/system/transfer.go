package system

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/rules/query"
)

// This file finds the reads and writes that the source shows to be small.

// Up to these many bytes, a transfer is a field, and a record.
const (
	tinyTransfer  = 16
	smallTransfer = 512
)

// transfer is a call that reads or writes.
type transfer struct {
	query.Cursor
	stream ast.Expr // nil for the standard streams that fmt.Print and fmt.Scan imply
	reads  bool
	size   int64     // in bytes, or 0 for an item of unknown size
	via    *handover // if the call is of a helper that does it
}

func (t transfer) call() *ast.CallExpr { return t.Node().(*ast.CallExpr) }

// ignored reports whether nothing looks at the call's results.
func (t transfer) ignored() bool {
	assign, ok := t.Parent().Node().(*ast.AssignStmt)
	return query.Is[*ast.ExprStmt](t.Parent().Node()) ||
		(ok && !slices.ContainsFunc(assign.Lhs, func(e ast.Expr) bool { return types.ExprString(e) != "_" }))
}

func (t transfer) streamName() string {
	switch {
	case t.stream != nil:
		return types.ExprString(t.stream)
	case t.reads:
		return "os.Stdin"
	}
	return "os.Stdout"
}

func (t transfer) amount() string {
	if t.size == 0 {
		return "a few bytes"
	}
	return unit.Plural(int(t.size), "byte")
}

// isStandardStream reports whether a transfer reads os.Stdin or writes os.Stdout.
func isStandardStream(f *query.Function, t transfer) bool {
	if t.stream == nil {
		return true
	}
	name := "Stdout"
	if t.reads {
		name = "Stdin"
	}
	v := f.NamedBy(t.stream)
	return v != nil && v.Pkg().Path() == "os" && v.Name() == name
}

// loopsKeeping returns the loops around a transfer in which its stream stays the same, innermost first.
func loopsKeeping(f *query.Function, t transfer) []query.Cursor {
	return slices.DeleteFunc(query.LoopsAround(t.Cursor), func(loop query.Cursor) bool {
		return f.Root(t.stream) != nil && query.DeclaredIn(f.Root(t.stream), loop.Node())
	})
}

// opens returns the call by which the function opened a stream, or nil.
func opens(f *query.Function, stream ast.Expr) *ast.CallExpr {
	return f.CallTo(f.InitialValue(stream), "os.Open", "os.Create", "os.CreateTemp", "os.OpenFile", "io/ioutil.TempFile", "net.Dial", "net.DialTimeout")
}

// smallTransfers groups them by stream, direction and outermost loop.
func smallTransfers(f *query.Function) (groups [][]transfer) {
	scope := func(t transfer) query.Cursor {
		if t.via != nil && len(loopsKeeping(f, t)) == 0 {
			return t.Cursor
		}
		if loops := f.WorkLoops(t.Cursor); len(loops) > 0 {
			return loops[len(loops)-1]
		}
		return query.BodyOf(t.Cursor)
	}
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		t, small := transferThrough(f, c, 0)
		if !small || (t.via != nil && !answersFor(f, t)) ||
			(t.stream != nil && slices.Contains(bufferedStreams, f.TypeOf(t.stream).String())) {
			continue
		}
		i := slices.IndexFunc(groups, func(g []transfer) bool {
			return g[0].reads == t.reads && g[0].streamName() == t.streamName() && scope(g[0]) == scope(t) &&
				(t.stream == nil || g[0].stream == nil || f.Root(g[0].stream) == f.Root(t.stream))
		})
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], t)
	}
	return groups
}

// bufferedStreams make no system call for a small transfer, or must make one for each: a datagram cannot be merged.
var bufferedStreams = strings.Fields(`*bufio.Writer *bufio.Reader *bufio.ReadWriter *bytes.Buffer *bytes.Reader *strings.Builder
	*strings.Reader net/http.ResponseWriter hash.Hash *net.UDPConn *net.IPConn`)

// transferAt also reports whether the transfer is small. Its cursor is not valid if the call is no transfer.
func transferAt(f *query.Function, c query.Cursor) (t transfer, small bool) {
	call := c.Node().(*ast.CallExpr)
	method, _ := typeutil.Callee(f.Info, call).(*types.Func)
	if method == nil || (len(call.Args) == 1 && query.Is[*types.Tuple](f.TypeOf(call.Args[0])) &&
		!strings.HasPrefix(method.FullName(), "fmt.Print")) {
		return t, false
	}
	t.Cursor, t.reads = c, strings.HasPrefix(method.Name(), "Read") || strings.Contains(strings.ToLower(method.Name()), "scan")
	switch name := method.FullName(); name {
	case "fmt.Print", "fmt.Printf", "fmt.Println", "fmt.Scan", "fmt.Scanf", "fmt.Scanln":
		return t, true
	case "fmt.Fprint", "fmt.Fprintf", "fmt.Fprintln", "fmt.Fscan", "fmt.Fscanf", "fmt.Fscanln":
		t.stream = call.Args[0]
		return t, true
	case "encoding/binary.Read", "encoding/binary.Write":
		value := f.TypeOf(call.Args[2]).Underlying()
		if pointer, ok := value.(*types.Pointer); ok {
			value = pointer.Elem().Underlying()
		}
		t.stream, t.size = call.Args[0], f.BytesOf(value)
		return t, !query.Is[*types.Slice](value) && !query.Is[*types.Interface](value) && t.size <= smallTransfer
	case "io.ReadFull", "io.ReadAtLeast", "io.WriteString":
		t.stream = call.Args[0]
		t.size, small = payload(f, call.Args[1], t.reads, 0)
		return t, small
	case "(*encoding/json.Encoder).Encode", "(*encoding/gob.Encoder).Encode":
		maker, ok := f.InitialValue(query.MethodOperand(call)).(*ast.CallExpr)
		if !ok || !strings.HasSuffix(f.Callee(maker), ".NewEncoder") {
			return transfer{}, false
		}
		t.stream = maker.Args[0]
		return t, len(f.WorkLoops(c)) > 0
	}
	plain := (query.IsTransfer(method) && !strings.HasSuffix(method.Name(), "At")) ||
		(method.Name() == "WriteString" && method.Signature().Recv() != nil)
	t.stream = query.MethodOperand(call)
	if !plain || t.stream == nil || len(call.Args) != 1 {
		return transfer{}, false
	}
	t.size, small = payload(f, call.Args[0], t.reads, 0)
	if t.reads && t.size == 0 && usesOnlyFirstByte(f, call.Args[0]) {
		t.size, small = 1, true
	}
	return t, small && (t.size > 0 || !t.reads)
}

// usesOnlyFirstByte tells the size of a buffer that is made elsewhere, such as a field, by what is taken from it.
func usesOnlyFirstByte(f *query.Function, buffer ast.Expr) (used bool) {
	for c := range f.Cursor.Preorder((*ast.Ident)(nil), (*ast.SelectorExpr)(nil)) {
		e := c.Node().(ast.Expr)
		if e == buffer || !f.Same(e, buffer) || query.Is[*ast.Field](c.Parent().Node()) {
			continue
		}
		if index, known := f.ConstInt(f.ElementRead(c)); !known || index != 0 {
			return false
		}
		used = true
	}
	return used
}

// payload returns the size of some bytes, if that is a constant, and whether they are a record or less.
func payload(f *query.Function, e ast.Expr, reads bool, depth int) (size int64, small bool) {
	known := func(n int64) (int64, bool) { return n, n > 0 && n <= smallTransfer }
	if text, ok := f.ConstString(e); ok {
		return known(int64(len(text)))
	}
	if array := query.ArrayOf(f.TypeOf(e)); array != nil {
		return known(array.Len())
	}
	if operand := f.Conversion(e); operand != nil {
		return payload(f, operand, reads, depth)
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.CompositeLit:
		return known(int64(len(e.Elts)))
	case *ast.BinaryExpr, *ast.IndexExpr:
		return 0, !reads
	case *ast.SliceExpr:
		if high, ok := f.ConstInt(e.High); ok {
			low, _ := f.ConstInt(e.Low)
			return known(high - low)
		}
		size, small = payload(f, e.X, reads, depth)
		if e.Low != nil || e.High != nil {
			small, size = small && size > 0, 0
		}
		return size, small
	case *ast.CallExpr:
		name := f.Callee(e)
		if name == "make" {
			n, _ := f.ConstInt(e.Args[1])
			return known(n)
		}
		if name == "append" && e.Ellipsis.IsValid() {
			return payload(f, e.Args[1], reads, depth)
		}
		return 0, !reads && slices.ContainsFunc([]string{"append", "fmt.", "strconv.", "encoding/json.Marshal", "(*bufio.Scanner)."}, func(p string) bool { return strings.HasPrefix(name, p) })
	case *ast.Ident:
		v := f.Variable(e)
		if v == nil || depth == query.DeepestHelper {
			return 0, false
		}
		if loop, ok := v.Def.Parent().Node().(*ast.RangeStmt); ok { // of lines, and not of blocks
			return 0, !reads && query.HasInfo(v.Type(), types.IsString) && query.Inside(e, loop)
		}
		value := query.DeclaredWith(v)
		for _, use := range v.UsesBetween(v.Pos(), e.Pos()) {
			if left, right, _ := query.Single(use.Parent().Node()); query.IsWrite(use) && !query.Inside(e, use.Parent().Node()) {
				value = right
				if left == nil ||
					(f.CallTo(right, "append") != nil &&
						!slices.Equal(query.LoopsAround(use), query.LoopsAround(f.CursorOf(e)))) {
					return 0, false // a batch is being collected
				}
			}
		}
		if value != nil && everyTurnOrNoLoop(f.CursorOf(e)) {
			return payload(f, value, reads, depth+1)
		} else if value != nil && f.CallTo(value, "append") == nil && !slices.ContainsFunc(v.Uses, query.IsWrite) {
			return payload(f, value, reads, depth+1)
		}
	}
	return 0, false
}

// everyTurnOrNoLoop tells a buffer that is written for each item from one that is written when it is full.
func everyTurnOrNoLoop(c query.Cursor) bool {
	loops := query.LoopsAround(c)
	return len(loops) == 0 || query.EveryTurn(c, loops[0])
}
