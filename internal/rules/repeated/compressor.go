package repeated

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

var CompressorPerCall = &engine.Rule{
	Name:    "compressor-per-call",
	Message: "a new compressor or decompressor sets up its tables on every use",
	Advice:  "take the writer or reader that {function} uses from a sync.Pool and Reset it, and put it back after Close",
	Manual: engine.Manual{
		Mechanism: "A gzip, zlib or flate writer allocates and clears about 800 KB of tables, and a reader about 40 KB. On a small " +
			"input that costs more than the compression. gzip and zlib writers put it off until the first Write, so a profile " +
			"shows it there, often in another function. Reset makes a used one as good as new, and keeps the tables.",
		Gain:   "25 times faster on a 1,000-byte body",
		Before: "zw := gzip.NewWriter(w)\ndefer zw.Close()",
		After:  "zw := gzipWriters.Get().(*gzip.Writer)\ndefer gzipWriters.Put(zw)\nzw.Reset(w)\ndefer zw.Close()",
		RewrittenWhen: "it is a writer of a constant level, or a reader, whose use ends in the function that makes it. That includes " +
			"a middleware that hands it to the next handler inside a ResponseWriter, which net/http forbids a handler to use after it returns. " +
			"A PNG encoder gets a BufferPool.",
		WithheldWhen: []string{
			"it is returned, stored or passed to code that may keep it: two users could come to share it",
			"the level is not a constant, or there is a dictionary: Reset keeps both, so each needs a pool of its own",
			"the function waits for long or recurses after its last use, and there is no place to put it back before that",
			"it is a flate or zlib reader that is handed to anything but io.ReadAll and the like",
		},
	},
	SharesState:  true,
	IdleBranches: true,
	Find:         findCompressors,
	Signature:    buildingCompressor,
}

var compressorMakers = strings.Fields(`compress/gzip.NewWriter compress/gzip.NewWriterLevel compress/gzip.NewReader
	compress/zlib.NewWriter compress/zlib.NewWriterLevel compress/zlib.NewWriterLevelDict compress/zlib.NewReader compress/zlib.NewReaderDict
	compress/flate.NewWriter compress/flate.NewWriterDict compress/flate.NewReader compress/flate.NewReaderDict`)

// buildingCompressor leaves out the standard packages that make their own, which their caller cannot pool.
func buildingCompressor(beneath []stack.Frame) bool {
	return engine.Through("compress/flate.NewWriter", "compress/flate.NewReader")(beneath) &&
		!engine.Through("image/", "archive/zip.", "debug/", "runtime/pprof.", "net/http/pprof.")(beneath) &&
		!unzippingResponse(beneath)
}

// Until Go 1.26: http2gzipReader. Since Go 1.27: net/http/internal/http2. Until Go 1.27: net/http.(*gzipReader),
// net/http/internal/http2.(*gzipReader). Since Go 1.28: GzipReader.
var unzippingResponse = engine.Through("net/http.(*gzipReader)", "net/http.(*http2gzipReader)", "net/http/internal/http2.(*gzipReader)",
	"net/http/internal/httpcommon.(*GzipReader)")

func findCompressors(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, c := range f.Calls(compressorMakers...) {
		call := c.Node().(*ast.CallExpr)
		format, maker, _ := strings.Cut(strings.TrimPrefix(f.Callee(call), "compress/"), ".")
		role := "Writer"
		if strings.HasPrefix(maker, "NewReader") {
			role = "Reader"
		}
		s := &engine.Site{
			Nodes: []ast.Node{call}, Mechanism: buildingCompressor, Lifts: true, Yields: true,
			Message: fmt.Sprintf("%s.%s builds a new %s, with all its tables, on every call", format, maker, strings.ToLower(role)),
			Advice:  fmt.Sprintf("keep %s %ss in a sync.Pool: Reset one in place of %s, and put it back after Close", format, strings.ToLower(role), maker),
			Rewrite: func(r *engine.Rewriter) error { return poolCompressor(r, c, format, maker, role) },
		}
		if v := f.Holder(c); v != nil {
			s.Nodes = append(s.Nodes, engine.LinesThatUse(f, v)...)
		}
		// However a middleware wraps its writer, the next handler is what writes to it.
		for _, later := range query.Own[*ast.CallExpr](query.BodyOf(c)) {
			if next := later.Node().(*ast.CallExpr); next.Pos() > call.End() && len(next.Args) == 2 &&
				isResponseArgument(f, f.CursorOf(next.Args[0])) {
				s.Nodes = append(s.Nodes, next)
			}
		}
		sites = append(sites, s)
	}
	// A pool starts empty, and a burst of calls empties it again.
	for _, c := range f.Calls("(*compress/gzip.Writer).Reset", "(*compress/zlib.Writer).Reset") {
		if v := f.Variable(query.MethodOperand(c.Node().(*ast.CallExpr))); v != nil && isFromPool(f, v) {
			sites = append(sites, &engine.Site{Nodes: engine.LinesThatUse(f, v), Mechanism: buildingCompressor, Lifts: true, Yields: true, Mended: true})
		}
	}
	return append(sites, findPNGEncoders(f)...)
}

// isFromPool reports whether v is taken from a sync.Pool, to which the function also puts something back.
func isFromPool(f *query.Function, v *query.Variable) bool {
	_, value, _ := query.Declaration(v.Def)
	assertion, ok := value.(*ast.TypeAssertExpr)
	return ok && f.CallTo(assertion.X, "(*sync.Pool).Get") != nil && len(f.Calls("(*sync.Pool).Put")) > 0
}

// poolCompressor borrows the writer or reader. A deferred Put comes
// before any deferred Close, and so runs after it.
func poolCompressor(r *engine.Rewriter, c query.Cursor, format, maker, role string) error {
	call := c.Node().(*ast.CallExpr)
	if strings.HasSuffix(maker, "Dict") {
		return engine.Withhold("Reset keeps the dictionary, which can differ from call to call")
	}
	if role == "Reader" && format != "gzip" {
		return poolDecompressor(r, c, format)
	}
	v, err := r.FreshHolder(c, strings.ToLower(role))
	if err != nil {
		return err
	}
	if slices.ContainsFunc(v.Uses, func(use query.Cursor) bool { return query.IsWrite(use) || r.IsAddressed(use) }) {
		return engine.Withhold("%s is also set elsewhere, so whet cannot tell which value it holds", v.Name())
	}
	if query.Is[*types.Tuple](r.TypeOf(call.Args[0])) {
		return engine.Withhold("its arguments come from one call")
	}
	stmt, qualifier := c.Parent().Node().(*ast.AssignStmt), strings.TrimSuffix(r.Text(call.Fun), maker)
	fresh, reset := fmt.Sprintf(" return %s(%s) ", r.Text(call.Fun), r.Builtin("nil", r.Decl.Pos())), v.Name()+".Reset("
	switch {
	case role == "Reader":
		if !r.LeavesOnError(c.Parent(), v) {
			return engine.Withhold("%s is nil after an error, and the function does not return at once on one", v.Name())
		}
		op := " = "
		if id, ok := stmt.Lhs[1].(*ast.Ident); ok && r.Info.Defs[id] != nil {
			op = " := "
		}
		fresh, reset = fmt.Sprintf(" return %s(%sReader) ", r.Builtin("new", r.Decl.Pos()), qualifier), r.Text(stmt.Lhs[1])+op+reset
	case len(call.Args) == 2:
		if level, ok := r.PortableInt(call.Args[1]); !ok || level < -2 || level > 9 {
			return engine.Withhold("the level is not a valid constant, and Reset keeps a writer's level, so the fix needs a pool for each")
		}
		check, err := r.DeadErrorCheck(c)
		if err != nil {
			return err
		}
		if check != nil {
			r.Remove(check, check)
		}
		fresh = fmt.Sprintf("\nw, _ := %s(nil, %s) // the level is valid\nreturn w\n", r.Text(call.Fun), r.ConstantOutside(call.Args[1]))
	}
	pool := r.DeclarePool(fresh, format+role+"s", query.LowerFirst(r.Decl.Name.Name)+role+"s")
	take, around, err := r.TakeFromPool(c, v.Name(), pool, "*"+qualifier+role)
	if err != nil {
		return err
	}
	if around.Valid() {
		loop, err := r.LoopToLeave(v, around)
		if err != nil {
			return err
		}
		r.Before(loop, take)
	} else {
		reset = take + "\n" + reset
	}
	r.Replace(stmt, reset, call.Args[0], ")")
	r.Warn("a pooled %s refers to its last stream until it is reused or collected", strings.ToLower(role))
	return r.Done("reuse %s from a pool", format+" "+strings.ToLower(role)+"s")
}

// isResponseArgument reports whether the value at c is the ResponseWriter of a call to a handler that is waited for.
func isResponseArgument(f *query.Function, c query.Cursor) bool {
	if c.ParentEdgeKind() != edge.CallExpr_Args || c.ParentEdgeIndex() != 0 || c.Parent().ParentEdgeKind() != edge.ExprStmt_X {
		return false
	}
	s, ok := f.TypeOf(c.Parent().Node().(*ast.CallExpr).Fun).Underlying().(*types.Signature)
	return ok && s.Params().Len() == 2 && s.Results().Len() == 0 &&
		s.Params().At(0).Type().String() == "net/http.ResponseWriter" && s.Params().At(1).Type().String() == "*net/http.Request"
}
