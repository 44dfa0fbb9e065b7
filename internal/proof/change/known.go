package change

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/toolchain/source"
)

// This file says what is known of the value of an expression, for reach.

// deepestCall is how many calls are followed to learn what a function returns.
const deepestCall = 4

// analysis keeps what reach has worked out about one version.
type analysis struct {
	change *Change
	side   int
	walks  map[*Decl]*reach // nil while it is being walked
	depth  int
	enums  map[string][]constant.Value
}

func (c *Change) reachOf(side int, d *Decl) *reach {
	if c.analyses[side] == nil {
		c.analyses[side] = &analysis{change: c, side: side, walks: map[*Decl]*reach{}, enums: map[string][]constant.Value{}}
	}
	// The walk is not taken from those of callees, which may have been cut short by deepestCall.
	return c.analyses[side].walk(d)
}

// callee returns the walk of the function that is called, or nil if its returns do not tell what it returns.
func (a *analysis) callee(info *types.Info, call *ast.CallExpr) *reach {
	fn := typeutil.StaticCallee(info, call)
	if fn == nil {
		return nil
	}
	d := a.change.Decls[a.side][Key(fn)]
	if d == nil || d.Func == nil {
		return nil
	}
	if r, ok := a.walks[d]; ok || a.depth >= deepestCall {
		return r
	}
	a.walks[d] = nil
	if !defersOwnCode(d) {
		a.depth++
		a.walks[d] = a.walk(d)
		a.depth--
	}
	return a.walks[d]
}

// defersOwnCode reports whether a function defers a call that could recover or change its results.
func defersOwnCode(d *Decl) bool {
	for n := range ast.Preorder(d.Node) {
		stmt, ok := n.(*ast.DeferStmt)
		if !ok {
			continue
		}
		key := Key(typeutil.Callee(d.Info, stmt.Call))
		if key != "sync.Mutex.Unlock" && key != "sync.RWMutex.Unlock" && key != "sync.RWMutex.RUnlock" {
			return true
		}
	}
	return false
}

func (a *analysis) mayReturn(info *types.Info, call *ast.CallExpr) bool {
	if builtinOf(info, call) == "panic" || endsGoroutine(Key(typeutil.Callee(info, call))) {
		return false
	}
	callee := a.callee(info, call)
	return callee == nil || callee.returns
}

func endsGoroutine(key string) bool {
	switch strings.Replace(key, "log.Logger.", "log.", 1) {
	case "os.Exit", "runtime.Goexit", "log.Fatal", "log.Fatalf", "log.Fatalln", "log.Panic", "log.Panicf", "log.Panicln":
		return true
	}
	return false
}

// argumentsOf returns what is known of each argument of a private function from all its calls, or nil.
func (a *analysis) argumentsOf(d *Decl) []knowledge {
	c, signature := a.change, d.Object.(*types.Func).Signature()
	if d.Object.Exported() || signature.Variadic() || signature.Params().Len() == 0 {
		return nil
	}
	if d.isMethod() && len(c.users[a.side][interfaceKey(d.Object)]) > 0 {
		return nil
	}
	if namedInBlank(c.loaded[a.side][d.Object.Pkg().Path()], d.Object) {
		return nil
	}
	var wanted []types.Type
	for v := range signature.Params().Variables() {
		wanted = append(wanted, v.Type())
	}
	var all []knowledge
	// No facts about the caller's variables are used, so its statements need no walk.
	caller := &reach{analysis: a, info: d.Info}
	for _, user := range c.users[a.side][d.Key] {
		mentions := 0
		for n := range ast.Preorder(c.Decls[a.side][user].Node) {
			if id, ok := n.(*ast.Ident); ok && id.Name == d.Object.Name() && Key(d.Info.Uses[id]) == d.Key {
				mentions++
			}
			call, ok := n.(*ast.CallExpr)
			if !ok || Key(typeutil.Callee(d.Info, call)) != d.Key || isMethodExpr(d.Info, call.Fun) {
				continue
			}
			mentions--
			arguments := caller.knownAs(nil, call.Args, wanted)
			for i := range all {
				arguments[i] = arguments[i].or(all[i])
			}
			all = arguments
		}
		if mentions != 0 {
			return nil // it is also used as a value
		}
	}
	return all
}

// namedInBlank reports whether the initializer of a blank variable, which is not in Decls, names an object.
func namedInBlank(pkg *source.Package, obj types.Object) bool {
	for _, file := range pkg.Syntax {
		for _, decl := range file.Syntax.Decls {
			gen, ok := decl.(*ast.GenDecl)
			if !ok {
				continue
			}
			for _, spec := range gen.Specs {
				if names := declaredBy(spec); len(names) == 0 || !isBlank(names[0]) {
					continue
				}
				for n := range ast.Preorder(spec) {
					if id, ok := n.(*ast.Ident); ok && Key(pkg.Info.Uses[id]) == Key(obj) {
						return true
					}
				}
			}
		}
	}
	return false
}

func isMethodExpr(info *types.Info, e ast.Expr) bool {
	selector, _ := ast.Unparen(e).(*ast.SelectorExpr)
	return info.Selections[selector] != nil && info.Selections[selector].Kind() == types.MethodExpr
}

// knownAs returns what is known of some values once they have been assigned to variables of the
// wanted types. With no expressions, the values are zero.
func (r *reach) knownAs(f facts, sources []ast.Expr, wanted []types.Type) []knowledge {
	all := make([]knowledge, len(wanted))
	switch {
	case len(sources) == 0:
		for i, t := range wanted {
			all[i] = zeroOf(t)
		}
	case len(sources) == len(wanted):
		for i, e := range sources {
			all[i] = converted(r.known(f, e), typeOf(r.info, e), wanted[i])
		}
	default:
		call, isCall := ast.Unparen(sources[0]).(*ast.CallExpr)
		tuple, ok := typeOf(r.info, sources[0]).(*types.Tuple)
		if !isCall || !ok || tuple.Len() != len(wanted) {
			break
		}
		for i, k := range r.resultsOf(f, call, tuple.Len()) {
			all[i] = converted(k, tuple.At(i).Type(), wanted[i])
		}
	}
	return all
}

func zeroOf(t types.Type) (k knowledge) {
	switch {
	case isTypeParam(t):
	case isBasic(t, types.IsInteger):
		k[itself] = exactly(constant.MakeInt64(0))
	case isBasic(t, types.IsString):
		k[itself] = exactly(constant.MakeString(""))
	case isBasic(t, types.IsBoolean):
		k[itself] = truth(false)
	default:
		k[isNil] = truth(true)
	}
	return k
}

// converted is what is known of a value after an assignment to another type.
func converted(k knowledge, from, to types.Type) knowledge {
	switch {
	case isTypeParam(from) || isTypeParam(to) || from == types.Typ[types.Invalid]:
		return knowledge{}
	case types.IsInterface(to) && !types.IsInterface(from) && from != types.Typ[types.UntypedNil]:
		// An interface that holds a nil pointer is not nil.
		return knowledge{isNil: truth(false), neverFails: k[neverFails]}
	}
	return k
}

// known returns what is known of the value of an expression.
func (r *reach) known(f facts, e ast.Expr) (k knowledge) {
	e = ast.Unparen(e)
	t := typeOf(r.info, e)
	if c := constantOf(r.info, e); c != nil {
		if isBasic(t, types.IsInteger) {
			c = constant.ToInt(c)
		}
		if isDiscrete(t) && c.Kind() != constant.Unknown {
			k[itself] = exactly(c)
		}
		return k
	}
	if r.info.Types[e].IsNil() {
		k[isNil] = truth(true)
		return k
	}
	switch e := e.(type) {
	case *ast.Ident:
		for i := range k {
			k[i] = f[subject{term: term{r.tracked(e), aspect(i)}}]
		}
	case *ast.CompositeLit, *ast.FuncLit:
		k[isNil] = truth(false)
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			k[isNil] = truth(false)
		}
	case *ast.BinaryExpr:
		k[itself] = r.arithmetic(f, e)
	case *ast.CallExpr:
		k = r.resultsOf(f, e, 1)[0]
	}
	if isTypeParam(t) {
		return knowledge{}
	}
	if isBasic(t, types.IsUnsigned) {
		k[itself] = k[itself].where(token.GEQ, constant.MakeInt64(0))
	}
	if constants := r.analysis.enumOf(t); constants != nil && k[itself].among == nil {
		disallowed := func(c constant.Value) bool { return !k[itself].allows(c) }
		k[itself] = values{among: slices.DeleteFunc(slices.Clone(constants), disallowed)}
	}
	if isSafeWriter(t) {
		k[neverFails] = truth(true)
	}
	return k
}

// arithmetic bounds a masked integer, and a remainder.
func (r *reach) arithmetic(f facts, e *ast.BinaryExpr) values {
	operand := r.info.Types[e.Y].Value
	if operand == nil || operand.Kind() != constant.Int || !isBasic(typeOf(r.info, e), types.IsInteger) {
		return values{}
	}
	n, exact := constant.Int64Val(operand)
	switch {
	case !exact || n <= 0:
	case e.Op == token.AND:
		return between(0, n)
	case e.Op == token.REM && r.known(f, e.X)[itself].where(token.LSS, constant.MakeInt64(0)).isImpossible():
		return between(0, n-1)
	case e.Op == token.REM:
		return between(1-n, n-1)
	}
	return values{}
}

// lengthOf returns x if e is len(x) of a string or a slice, whose length only an assignment changes.
func (r *reach) lengthOf(e ast.Expr) ast.Expr {
	call, ok := ast.Unparen(e).(*ast.CallExpr)
	if !ok || builtinOf(r.info, call) != "len" {
		return nil
	}
	if t := typeOf(r.info, call.Args[0]); hasKind[*types.Slice](t) || isBasic(t, types.IsString) {
		return call.Args[0]
	}
	return nil
}

// isSafeWriter reports whether the Write methods of a type are documented to return no error.
func isSafeWriter(t types.Type) bool {
	named := NamedOf(t)
	if named == nil {
		return false
	}
	switch Key(named.Obj()) {
	case "bytes.Buffer", "strings.Builder", "hash.Hash", "hash.Hash32", "hash.Hash64", "hash/maphash.Hash":
		return true
	}
	return false
}

// resultsOf returns what is known of each of the results of a call.
func (r *reach) resultsOf(f facts, call *ast.CallExpr, count int) []knowledge {
	results := make([]knowledge, count)
	last := &results[count-1]
	switch builtinOf(r.info, call) {
	case "new", "make":
		last[isNil] = truth(false)
	case "len", "cap":
		last[itself] = f[subject{term: term{r.tracked(r.lengthOf(call)), length}}].where(token.GEQ, constant.MakeInt64(0))
	}
	switch Key(typeutil.Callee(r.info, call)) {
	case "errors.New", "fmt.Errorf":
		last[isNil] = truth(false)
	case "cmp.Compare", "strings.Compare", "bytes.Compare":
		last[itself] = between(-1, 1)
	}
	if writer := writerOf(r.info, call); writer != nil && r.known(f, writer)[neverFails].is(true) {
		last[isNil] = truth(true)
	}
	// Without facts, this is an argument that argumentsOf looks at, and calls are not followed.
	if f != nil {
		if callee := r.analysis.callee(r.info, call); callee != nil && len(callee.results) == count {
			copy(results, callee.results)
		}
	}
	return results
}

// writerOf returns the writer of a call whose last result is that writer's error, or nil.
func writerOf(info *types.Info, call *ast.CallExpr) ast.Expr {
	callee := typeutil.Callee(info, call)
	switch Key(callee) {
	case "fmt.Fprint", "fmt.Fprintf", "fmt.Fprintln", "io.WriteString":
		return call.Args[0]
	}
	selector, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr)
	if !ok || info.Selections[selector] == nil {
		return nil
	}
	if slices.Contains([]string{"Write", "WriteString", "WriteByte", "WriteRune"}, selector.Sel.Name) {
		return selector.X
	}
	return nil
}
