package repeated

import (
	"go/ast"
	"go/token"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file pools the compressors that code has no direct hold of: the one inside a PNG encoder, and the
// readers of flate and zlib, which are behind an interface.

var pngBuffers = engine.Helper{Name: "ngBuffer", Code: `// pngBufferPool lets PNG encoders reuse their compressor, which takes over 800 KB.
type pngBufferPool struct{ idle sync.Pool }

var pngBuffers pngBufferPool

func (p *pngBufferPool) Get() *png.EncoderBuffer {
	b, _ := p.idle.Get().(*png.EncoderBuffer)
	return b
}

func (p *pngBufferPool) Put(b *png.EncoderBuffer) { p.idle.Put(b) }`}

func preparingPNG(beneath []stack.Frame) bool {
	return engine.Calling("image/png.")(beneath) && engine.Through("compress/flate.NewWriter", "compress/zlib.NewWriter", "bufio.NewWriter")(beneath)
}

func findPNGEncoders(f *query.Function) (sites []*engine.Site) {
	for _, c := range f.Calls("image/png.Encode", "(*image/png.Encoder).Encode") {
		call := c.Node().(*ast.CallExpr)
		literal := encoderLiteral(f, call)
		if f.Callee(call) != "image/png.Encode" && (literal == nil || query.Mentions(literal, "BufferPool")) {
			continue
		}
		sites = append(sites, &engine.Site{
			Nodes: []ast.Node{call}, Mechanism: preparingPNG,
			Message: "the PNG encoder builds a new compressor, with all its tables, for every image",
			Advice:  "for {call}, use a png.Encoder that has a BufferPool",
			Rewrite: func(r *engine.Rewriter) error { return poolPNG(r, call, literal) },
		})
	}
	return sites
}

// encoderLiteral returns the literal that makes the receiver of a call of Encode, if the function does nothing else with that.
func encoderLiteral(f *query.Function, call *ast.CallExpr) *ast.CompositeLit {
	if f.Callee(call) == "image/png.Encode" || len(f.InputsOf(call)) != 3 {
		return nil
	}
	made := ast.Unparen(query.MethodOperand(call))
	if v := f.Variable(made); v != nil {
		if slices.ContainsFunc(v.Uses, func(use query.Cursor) bool {
			return use.ParentEdgeKind() != edge.SelectorExpr_X || use.Parent().Node().(*ast.SelectorExpr).Sel.Name == "BufferPool"
		}) {
			return nil
		}
		made = query.DeclaredWith(v)
	}
	if address, ok := made.(*ast.UnaryExpr); ok && address.Op == token.AND {
		made = address.X
	}
	literal, ok := made.(*ast.CompositeLit)
	if !ok || f.TypeOf(literal).String() != "image/png.Encoder" || (len(literal.Elts) > 0 && !query.Is[*ast.KeyValueExpr](literal.Elts[0])) {
		return nil
	}
	return literal
}

func poolPNG(r *engine.Rewriter, call *ast.CallExpr, literal *ast.CompositeLit) error {
	if err := r.Analysis(call).CanLendTo("Write"); err != nil {
		return engine.Withhold("the encoder's buffers cannot be reused, because %v", err)
	}
	r.Need(pngBuffers, call.Pos())
	switch {
	case literal == nil:
		r.Replace(call.Fun, r.Fill("(&png.Encoder{BufferPool: &pngBuffers}).Encode", call.Pos(), nil))
	case len(literal.Elts) == 0:
		r.Splice(literal.Rbrace, literal.Rbrace, "BufferPool: &pngBuffers")
	default:
		last := literal.Elts[len(literal.Elts)-1].End()
		separator := ", "
		if r.File.Line(last) < r.File.Line(literal.Rbrace) {
			separator = ",\n"
		}
		r.Splice(last, last, separator+"BufferPool: &pngBuffers")
	}
	r.Warn("a pooled %s refers to its last image and stream until it is reused or collected", "PNG encoder")
	return r.Done("reuse %s from a pool", "the PNG encoder's compressor")
}

var pooledDecompressors = map[string]engine.Helper{
	"flate": {Name: "FlateReader", Code: `var idleFlateReaders sync.Pool

// getFlateReader is flate.NewReader with reused tables. The caller puts the reader in idleFlateReaders.
func getFlateReader(r io.Reader) io.ReadCloser {
	if zr, ok := idleFlateReaders.Get().(io.ReadCloser); ok && zr.(flate.Resetter).Reset(r, nil) == nil {
		return zr
	}
	return flate.NewReader(r)
}`},
	"zlib": {Name: "ZlibReader", Code: `var idleZlibReaders sync.Pool

// getZlibReader is zlib.NewReader with reused tables. The caller puts the reader in idleZlibReaders.
func getZlibReader(r io.Reader) (io.ReadCloser, error) {
	zr, ok := idleZlibReaders.Get().(io.ReadCloser)
	if !ok {
		return zlib.NewReader(r)
	}
	if err := zr.(zlib.Resetter).Reset(r, nil); err != nil {
		return nil, err
	}
	return zr, nil
}`},
}

// poolDecompressor borrows a flate or zlib reader. After an error that is nil, which a pool ignores.
func poolDecompressor(r *engine.Rewriter, c query.Cursor, format string) error {
	call := c.Node().(*ast.CallExpr)
	stmt, ok := c.Parent().Node().(*ast.AssignStmt)
	if !ok || len(stmt.Rhs) != 1 || !query.InList(c.Parent()) || query.HasGoto(c) {
		return engine.Withhold("the reader is not given a variable by a := statement of its own, which the rewrite needs")
	}
	v := r.Variable(stmt.Lhs[0])
	if v == nil || !query.DeclaredIn(v, stmt) {
		return engine.Withhold("the reader is not given a variable by a := statement of its own, which the rewrite needs")
	}
	if i := slices.IndexFunc(v.Uses, func(use query.Cursor) bool { return v.Captured(use) || !onlyReadsStream(r.Function, use) }); i >= 0 {
		return engine.Withhold("the reader cannot be reused, because line %d may keep it", r.File.Line(v.Uses[i].Node().Pos()))
	}
	isDeferred := func(use query.Cursor) bool { return use.Parent().Parent().ParentEdgeKind() == edge.DeferStmt_Call }
	if len(query.LoopsAround(c)) > 0 && slices.ContainsFunc(v.Uses, isDeferred) {
		return engine.Withhold("the reader is closed only when the function returns, after the next one is made")
	}
	helper := pooledDecompressors[format]
	r.Need(helper, call.Pos())
	r.Replace(call.Fun, "get"+helper.Name)
	if err := r.GiveBack(c.Parent(), r.ValueOf(call).New(), "idle"+helper.Name+"s.Put("+v.Name()+")", v.Uses...); err != nil {
		return err
	}
	r.Warn("a pooled %s refers to its last stream until it is reused or collected", "reader")
	return r.Done("reuse %s from a pool", format+" readers")
}

// onlyReadsStream reports whether a use of a reader calls its methods, or hands it to a standard function that is done with it when it returns.
func onlyReadsStream(f *query.Function, use query.Cursor) bool {
	if use.ParentEdgeKind() == edge.SelectorExpr_X {
		return use.Parent().ParentEdgeKind() == edge.CallExpr_Fun && use.Parent().Parent().ParentEdgeKind() != edge.GoStmt_Call
	}
	if query.IsPostponed(use.Parent()) {
		return false
	}
	// Copy hands its source to the ReadFrom of its destination.
	if copying := f.ArgumentOf(use, "io.Copy", "io.CopyN"); copying != nil {
		return slices.Contains([]string{"*bytes.Buffer", "*strings.Builder", "*os.File"}, f.TypeOf(copying.Args[0]).String())
	}
	return f.ArgumentOf(use, "io.ReadAll", "io/ioutil.ReadAll", "io.ReadFull", "io.ReadAtLeast", "(*bytes.Buffer).ReadFrom") != nil
}
