package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/types/typeutil"
)

// This file judges whether work is the same every time, well enough to name it as a cause. A rewrite asks for more.

// computingPrefixes name functions whose result depends only on their arguments, which they do not change.
var computingPrefixes = strings.Fields(`strings. strconv. math. math/bits. unicode. unicode/utf8. path. html. net/url. bytes. fmt.Sprint fmt.Errorf errors.New
	path/filepath.Join path/filepath.Clean path/filepath.Base path/filepath.Dir path/filepath.Ext path/filepath.Match net.Parse net/netip. mime.Parse
	time.Parse time.Date time.Unix (time.Time). (time.Duration). (*regexp.Regexp). (*strings.Replacer).Replace (*net/url.URL).String (*net/url.URL).Query
	crypto/sha256.Sum crypto/sha1.Sum crypto/sha512.Sum crypto/md5.Sum hash/crc32.Checksum hash/crc32.MakeTable hash/crc64.MakeTable
	encoding/hex.EncodeToString encoding/hex.DecodeString (*encoding/base64.Encoding).EncodeToString (*encoding/base64.Encoding).DecodeString
	net/http.CanonicalHeaderKey net/textproto.CanonicalMIMEHeaderKey slices.Max slices.Min slices.Contains slices.Index slices.Equal`)

func startsWithAny(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// isRepeatable reports whether the call itself gives equal results for equal arguments, and does nothing else.
func (f *function) isRepeatable(call *ast.CallExpr, depth int) bool {
	name := f.callee(call)
	if f.conversion(call) != nil || slices.Contains([]string{"len", "cap", "min", "max", "make", "new", "append", "panic"}, name) {
		return true
	}
	helper := f.calledBy(call)
	if helper == nil {
		// A reader, a buffer or an iterator is used up, so each use needs its own.
		return startsWithAny(name, computingPrefixes...) && !startsWithAny(name, "strings.New", "bytes.New", "strconv.Append", "unicode/utf8.Encode", "unicode/utf8.Append") &&
			!strings.HasSuffix(name, "Seq")
	}
	return depth < deepestHelper && !has(helper.Decl.Body, func(n ast.Node) bool { return !helper.staysInside(n, depth+1) })
}

// staysInside reports whether the node itself changes only what its function made, and reads nothing that others change.
func (f *function) staysInside(n ast.Node, depth int) bool {
	made := func(e ast.Expr) bool {
		v := f.startOf(e)
		if v == nil || v.Kind() != types.LocalVar {
			return f.variable(e) != nil || types.ExprString(e) == "_"
		}
		def, _ := f.references(v)
		if !def.Valid() {
			return false
		}
		_, value, _ := declaration(def)
		return f.variable(e) != nil || (value == nil && def.ParentEdgeKind() == edge.ValueSpec_Names) || f.callTo(value, "make") != nil || is[*ast.CompositeLit](value)
	}
	switch n := n.(type) {
	case *ast.CallExpr:
		name := f.callee(n)
		if strings.HasPrefix(name, "(*strings.Builder).") {
			return made(methodOperand(n))
		}
		if name == "copy" || name == "append" || startsWithAny(name, "sort.", "slices.Sort") {
			return made(n.Args[0]) && (f.startOf(n.Args[0]) == nil || f.startOf(n.Args[0]).Kind() != types.ParamVar)
		}
		return f.isRepeatable(n, depth)
	case *ast.AssignStmt:
		return !slices.ContainsFunc(n.Lhs, func(e ast.Expr) bool { return !made(e) })
	case *ast.IncDecStmt:
		return made(n.X)
	case *ast.Ident:
		v, ok := f.info.Uses[n].(*types.Var)
		return !ok || v.Kind() != types.PackageVar || f.setOnce(v)
	}
	return !f.writesOutside(n) && !f.hasEffect(n)
}

// setOnce reports whether a package's variable, or a field of one of its types, is assigned only by code that sets things up.
func (f *function) setOnce(v *types.Var) bool {
	if v.Pkg() != f.Package.Types {
		return v.Kind() == types.PackageVar && !strings.Contains(v.Pkg().Path(), ".")
	}
	for c := range f.Package.Root.Preorder((*ast.Ident)(nil)) {
		id := c.Node().(*ast.Ident)
		if id.Name != v.Name() {
			continue
		}
		if used, ok := f.info.Uses[id].(*types.Var); !ok || used.Origin() != v.Origin() || c.ParentEdgeKind() == edge.KeyValueExpr_Key {
			continue
		}
		if c.ParentEdgeKind() == edge.SelectorExpr_Sel {
			c = c.Parent()
		}
		addressed := f.isAddressed(c)
		for c.ParentEdgeKind() == edge.IndexExpr_X || c.ParentEdgeKind() == edge.SelectorExpr_X {
			c = c.Parent()
		}
		if !addressed && !isWrite(c) {
			continue
		}
		for decl := range c.Enclosing((*ast.FuncDecl)(nil)) {
			fn := decl.Node().(*ast.FuncDecl)
			name := lowerFirst(fn.Name.Name)
			setsUp := startsWithAny(name, "init", "with", "configure") || (fn.Recv == nil && startsWithAny(name, "new", "main")) ||
				(!isImmutable(v.Type()) && startsWithAny(name, "add", "register"))
			if fn == f.Decl || !setsUp {
				return false
			}
		}
	}
	return true
}

// sameEachTurn reports whether e has one value on all of a loop's turns.
func (f *function) sameEachTurn(e ast.Expr, loop cursor) bool {
	if f.followsLoop(e, loop.Node()) {
		return false
	}
	acts := func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		return (ok && !f.isRepeatable(call, 0)) || (!ok && f.hasEffect(n))
	}
	if has(e, acts) || has(e, func(n ast.Node) bool { return is[*ast.FuncLit](n) }) {
		return false
	}
	// What the loop's calls and stores can reach has to be of a kind that nothing sets again.
	quiet := !has(loop.Node(), acts) && !slices.ContainsFunc(f.assignedIn(loop.Node()), func(target ast.Expr) bool {
		return f.variable(target) == nil && f.readsVar(e, func(v *types.Var) bool { return !is[*types.Basic](v.Type().Underlying()) })
	})
	for c := range f.cursorOf(e).Preorder((*ast.Ident)(nil)) {
		id := c.Node().(*ast.Ident)
		v, ok := f.info.Uses[id].(*types.Var)
		if !ok || quiet {
			continue
		}
		if local := f.variable(id); (local != nil && !f.private(local) && c.ParentEdgeKind() != edge.SelectorExpr_X) || (local == nil && !f.setOnce(v)) {
			return false
		}
		if c.ParentEdgeKind() == edge.SelectorExpr_Sel {
			c = c.Parent()
		}
		if selected, ok := c.Parent().Node().(*ast.SelectorExpr); ok && is[*types.Var](f.info.Uses[selected.Sel]) {
			continue // the field is judged in its turn
		}
		if !isImmutable(v.Type()) && !f.onlyReadIn(loop, c.Node().(ast.Expr)) {
			return false
		}
	}
	return true
}

// onlyReadIn reports whether e is a slice or a map of plain values that a loop hands to no code that could change it.
func (f *function) onlyReadIn(loop cursor, e ast.Expr) bool {
	container, ok := f.typeOf(e).Underlying().(interface{ Elem() types.Type })
	if !ok || !isImmutable(container.Elem()) || is[*types.Pointer](container) || isBytes(f.typeOf(e)) {
		return false
	}
	return !has(loop.Node(), func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		return ok && f.readsVar(call, func(v *types.Var) bool { return v == f.startOf(e) }) && !f.isRepeatable(call, 0)
	})
}

// isImmutable reports whether a copy of such a value is as good as a new one.
func isImmutable(t types.Type) bool {
	if array, ok := t.Underlying().(*types.Array); ok {
		return isImmutable(array.Elem())
	}
	return (is[*types.Basic](t.Underlying()) && !isKind(t, types.Invalid, types.UnsafePointer)) ||
		slices.Contains([]string{"time.Time", "net/netip.Addr", "net/netip.Prefix", "net/netip.AddrPort", "*regexp.Regexp", "*time.Location"}, t.String())
}

// invariantLoops returns the loops around a call, innermost first, that it could move out of.
func (f *function) invariantLoops(c cursor, inputs []ast.Expr) (loops []cursor) {
	for _, loop := range f.workLoops(c) {
		if f.endsLoop(c, loop) || slices.ContainsFunc(inputs, func(e ast.Expr) bool { return !f.sameEachTurn(e, loop) }) {
			break
		}
		loops = append(loops, loop)
	}
	return loops
}

// endsLoop reports whether c is in a block of the loop that always leaves it, and so runs once.
func (f *function) endsLoop(c, loop cursor) bool {
	for ; c != loop; c = c.Parent() {
		if !inList(c) {
			continue
		}
		last, _ := c.Parent().LastChild()
		if jump, ok := last.Node().(*ast.BranchStmt); is[*ast.ReturnStmt](last.Node()) || (ok && jump.Tok == token.BREAK && inside(loop.Node(), f.target(last))) {
			return true
		}
	}
	return false
}

// inputsOf returns a call's arguments, and its receiver if it has one.
func (f *function) inputsOf(call *ast.CallExpr) []ast.Expr {
	if sel, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && f.info.Selections[sel] != nil {
		return append([]ast.Expr{sel.X}, call.Args...)
	}
	return call.Args
}

// settled reports whether e is the same on every call of the function around it. With fields, what the
// receiver was set up with counts, and so does what a request's handler captures.
func (f *function) settled(e ast.Expr, fields bool) bool {
	e = ast.Unparen(e)
	if f.isConst(e) {
		return true
	}
	switch e := e.(type) {
	case *ast.BinaryExpr:
		return f.settled(e.X, fields) && f.settled(e.Y, fields)
	case *ast.CallExpr:
		return f.isRepeatable(e, 0) && f.callTo(e, "make", "new", "append") == nil &&
			!slices.ContainsFunc(f.inputsOf(e), func(input ast.Expr) bool {
				t := f.typeOf(input) // what a map or a pointer holds can change without an assignment to it
				return !f.settled(input, fields) || (!isImmutable(t) && t.Underlying().String() != "[]string" && !is[*ast.CallExpr](input))
			})
	case *ast.SelectorExpr:
		v, ok := f.info.Uses[e.Sel].(*types.Var)
		if ok && v.IsField() && f.root(e.X) != nil && f.root(e.X).Kind() == types.RecvVar && is[*ast.Ident](e.X) {
			return fields && f.ownSignature().Params().Len() > 0 && f.setOnce(v)
		}
		return ok && (!v.IsField() || f.settled(e.X, fields)) && f.setOnce(v)
	case *ast.Ident:
		v := f.variable(e)
		if v == nil {
			global := f.root(e)
			return global != nil && global.Kind() == types.PackageVar && f.setOnce(global)
		}
		if use := f.cursorOf(e); fields && v.captured(use) && f.takesRequest(bodyOf(use)) && !f.takesRequest(bodyOf(v.def)) {
			return !slices.ContainsFunc(v.usesIn(bodyOf(use).Node()), isWrite)
		}
		if !f.private(v) || slices.ContainsFunc(v.uses, isWrite) {
			return false
		}
		if ranging, ok := v.def.Parent().Node().(*ast.RangeStmt); ok {
			return fields && f.settled(ranging.X, fields)
		}
		_, value, _ := declaration(v.def)
		return value != nil && isImmutable(v.Type()) && f.settled(value, fields)
	}
	return false
}

// takesRequest reports whether a function or a closure handles an HTTP request.
func (f *function) takesRequest(fn cursor) bool {
	signature := f.ownSignature()
	if closure, ok := fn.Node().(*ast.FuncLit); ok {
		signature, _ = f.typeOf(closure).(*types.Signature)
	}
	return signature != nil && slices.ContainsFunc(slices.Collect(signature.Params().Variables()), func(p *types.Var) bool { return p.Type().String() == "*net/http.Request" })
}

// runsOnce reports whether c is in code that is meant to run once: set-up, or a sync.Once's function. A test counts too, since it repeats calls on purpose.
func (f *function) runsOnce(c cursor) bool {
	if strings.HasSuffix(f.File.Path, "_test.go") {
		return true
	}
	if body := bodyOf(c); is[*ast.FuncLit](body.Node()) {
		call, ok := body.Parent().Node().(*ast.CallExpr)
		return ok && startsWithAny(f.callee(call), "sync.Once", "(*sync.Once).")
	}
	return f.Decl.Name.Name == "init" || f.Decl.Name.Name == "main"
}

// calleeName is the bare name of what a call is sure to run, or "".
func (f *function) calleeName(call *ast.CallExpr) string {
	if callee := typeutil.StaticCallee(f.info, call); callee != nil {
		return callee.Name()
	}
	return ""
}
