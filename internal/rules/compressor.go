package rules

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/formats/stack"
)

var compressorPerCall = &Rule{
	Name:    "compressor-per-call",
	Message: "a new compressor or decompressor sets up its tables on every use",
	Advice:  "where the writer or reader is made, take it from a sync.Pool and Reset it, and put it back after Close",
	Manual: Manual{
		Mechanism: "A gzip, zlib or flate writer allocates and clears about 800 KB of tables, and a reader about 40 KB. On a small " +
			"input that costs more than the compression. gzip and zlib writers put it off until the first Write, so a profile " +
			"shows it there, often in another function. Reset makes a used one as good as new, and keeps the tables.",
		Gain:   "25 times faster on a 1,000-byte body",
		Before: "zw := gzip.NewWriter(w)\ndefer zw.Close()",
		After:  "zw := gzipWriters.Get().(*gzip.Writer)\ndefer gzipWriters.Put(zw)\nzw.Reset(w)\ndefer zw.Close()",
		RewrittenWhen: "it is a writer of a constant level, or a gzip reader, whose use ends in the function that makes it. That includes " +
			"a middleware that hands it to the next handler inside a ResponseWriter, which net/http forbids a handler to use after it returns.",
		WithheldWhen: []string{
			"it is returned, stored or passed to code that may keep it: two users could come to share it",
			"the level is not a constant, or there is a dictionary: Reset keeps both, so each needs a pool of its own",
			"it is a flate or zlib reader, which is reset through an interface",
		},
	},
	SharesState: true,
	find:        findCompressors,
	signature:   buildingCompressor,
}

var compressorMakers = strings.Fields(`compress/gzip.NewWriter compress/gzip.NewWriterLevel compress/gzip.NewReader
	compress/zlib.NewWriter compress/zlib.NewWriterLevel compress/zlib.NewWriterLevelDict compress/zlib.NewReader compress/zlib.NewReaderDict
	compress/flate.NewWriter compress/flate.NewWriterDict compress/flate.NewReader compress/flate.NewReaderDict`)

// buildingCompressor leaves out the standard packages that make their own, which their caller cannot pool.
func buildingCompressor(beneath []stack.Frame) bool {
	return through("compress/flate.NewWriter", "compress/flate.NewReader")(beneath) &&
		!through("image/", "archive/zip.", "debug/", "runtime/pprof.", "net/http/pprof.")(beneath) && !unzippingResponse(beneath)
}

// Until Go 1.26: http2gzipReader. Since Go 1.27: net/http/internal/http2. Until Go 1.27: net/http.(*gzipReader),
// net/http/internal/http2.(*gzipReader). Since Go 1.28: GzipReader.
var unzippingResponse = through("net/http.(*gzipReader)", "net/http.(*http2gzipReader)", "net/http/internal/http2.(*gzipReader)",
	"net/http/internal/httpcommon.(*GzipReader)")

func findCompressors(f *function) []*site {
	var sites []*site
	for _, c := range f.calls(compressorMakers...) {
		call := c.Node().(*ast.CallExpr)
		format, maker, _ := strings.Cut(strings.TrimPrefix(f.callee(call), "compress/"), ".")
		role := "Writer"
		if strings.HasPrefix(maker, "NewReader") {
			role = "Reader"
		}
		s := &site{
			nodes: []ast.Node{call}, mechanism: buildingCompressor, lifts: true, yields: true,
			message: fmt.Sprintf("%s.%s builds a new %s, with all its tables, on every call", format, maker, strings.ToLower(role)),
			advice:  fmt.Sprintf("keep %s %ss in a sync.Pool: Reset one in place of %s, and put it back after Close", format, strings.ToLower(role), maker),
			rewrite: func(r *rewriter) error { return r.poolCompressor(c, format, maker, role) },
		}
		if v := f.holder(c); v != nil {
			s.nodes = append(s.nodes, f.linesThatUse(v)...)
		}
		// However a middleware wraps its writer, the next handler is what writes to it.
		for _, later := range own[*ast.CallExpr](bodyOf(c)) {
			if next := later.Node().(*ast.CallExpr); next.Pos() > call.End() && len(next.Args) == 2 && f.isResponseArgument(f.cursorOf(next.Args[0])) {
				s.nodes = append(s.nodes, next)
			}
		}
		sites = append(sites, s)
	}
	// A pool starts empty, and a burst of calls empties it again.
	for _, c := range f.calls("(*compress/gzip.Writer).Reset", "(*compress/zlib.Writer).Reset") {
		if v := f.variable(methodOperand(c.Node().(*ast.CallExpr))); v != nil && f.isFromPool(v) {
			sites = append(sites, &site{nodes: f.linesThatUse(v), mechanism: buildingCompressor, lifts: true, yields: true, mended: true})
		}
	}
	return sites
}

// isFromPool reports whether v is taken from a sync.Pool, to which the function also puts something back.
func (f *function) isFromPool(v *variable) bool {
	_, value, _ := declaration(v.def)
	assertion, ok := value.(*ast.TypeAssertExpr)
	return ok && f.callTo(assertion.X, "(*sync.Pool).Get") != nil && len(f.calls("(*sync.Pool).Put")) > 0
}

// linesThatUse returns where a writer can be written to: its uses, and those of the locals that wrap it.
func (f *function) linesThatUse(v *variable) (nodes []ast.Node) {
	for _, use := range v.uses {
		nodes = append(nodes, wholeExpr(use))
		for deferred := range use.Enclosing((*ast.DeferStmt)(nil)) { // it runs on the line that returns
			body := bodyOf(deferred)
			nodes = append(nodes, &ast.Ident{NamePos: body.Node().End() - 1, Name: "}"})
			for _, ret := range own[*ast.ReturnStmt](body) {
				nodes = append(nodes, ret.Node())
			}
		}
		outer, _ := f.literalAround(use)
		if call, ok := use.Parent().Node().(*ast.CallExpr); ok && strings.HasPrefix(f.calleeName(call), "New") {
			outer = use.Parent()
		}
		if outer.Valid() {
			if wrapper := f.holder(outer); wrapper != nil && wrapper.Pos() > v.Pos() {
				nodes = append(nodes, f.linesThatUse(wrapper)...)
			}
		}
	}
	return nodes
}

// poolCompressor borrows the writer or reader until the function returns. The deferred Put comes
// before any deferred Close, and so runs after it.
func (r *rewriter) poolCompressor(c cursor, format, maker, role string) error {
	call := c.Node().(*ast.CallExpr)
	if strings.HasSuffix(maker, "Dict") {
		return withhold("Reset keeps the dictionary, which can differ from call to call")
	}
	if role == "Reader" && format != "gzip" {
		return withhold("a %s reader is reset through %[1]s.Resetter, which whet leaves to you", format)
	}
	v, err := r.freshHolder(c, strings.ToLower(role))
	if err != nil {
		return err
	}
	if slices.ContainsFunc(v.uses, func(use cursor) bool { return isWrite(use) || r.isAddressed(use) }) {
		return withhold("%s is also set elsewhere", v.Name())
	}
	if is[*types.Tuple](r.typeOf(call.Args[0])) {
		return withhold("its arguments come from one call")
	}
	stmt, qualifier := c.Parent().Node().(*ast.AssignStmt), strings.TrimSuffix(r.text(call.Fun), maker)
	fresh, reset := fmt.Sprintf(" return %s(%s) ", r.text(call.Fun), r.builtin("nil", r.Decl.Pos())), v.Name()+".Reset("
	switch {
	case role == "Reader":
		if !r.leavesOnError(c.Parent(), v) {
			return withhold("%s is nil after an error, and the function does not return at once on one", v.Name())
		}
		op := " = "
		if id, ok := stmt.Lhs[1].(*ast.Ident); ok && r.info.Defs[id] != nil {
			op = " := "
		}
		fresh, reset = fmt.Sprintf(" return %s(%sReader) ", r.builtin("new", r.Decl.Pos()), qualifier), r.text(stmt.Lhs[1])+op+reset
	case len(call.Args) == 2:
		if level, ok := r.constInt(call.Args[1]); !ok || level < -2 || level > 9 {
			return withhold("the level is not a valid constant, and Reset keeps a writer's level: it takes a pool for each")
		}
		check, err := r.deadErrorCheck(c)
		if err != nil {
			return err
		}
		if check != nil {
			r.remove(check, check)
		}
		fresh = fmt.Sprintf("\nw, _ := %s(nil, %s) // the level is valid\nreturn w\n", r.text(call.Fun), r.constantOutside(call.Args[1]))
	}
	pool := r.declarePool(fresh, format+role+"s", lowerFirst(r.Decl.Name.Name)+role+"s")
	take := takeFromPool(v.Name(), pool, "*"+qualifier+role)
	if loops := loopsAround(c); len(loops) > 0 {
		loop, err := r.loopToLeave(v, loops[len(loops)-1])
		if err != nil {
			return err
		}
		r.before(loop, take)
	} else {
		reset = take + "\n" + reset
	}
	r.replace(stmt, reset, call.Args[0], ")")
	r.warn("a pooled %s refers to its last stream until it is reused or collected", strings.ToLower(role))
	return r.done("reuse %s from a pool", format+" "+strings.ToLower(role)+"s")
}

// isResponseArgument reports whether the value at c is the ResponseWriter of a call to a handler that is waited for.
func (f *function) isResponseArgument(c cursor) bool {
	if c.ParentEdgeKind() != edge.CallExpr_Args || c.ParentEdgeIndex() != 0 || c.Parent().ParentEdgeKind() != edge.ExprStmt_X {
		return false
	}
	s, ok := f.typeOf(c.Parent().Node().(*ast.CallExpr).Fun).Underlying().(*types.Signature)
	return ok && s.Params().Len() == 2 && s.Results().Len() == 0 &&
		s.Params().At(0).Type().String() == "net/http.ResponseWriter" && s.Params().At(1).Type().String() == "*net/http.Request"
}
