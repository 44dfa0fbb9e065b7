package query

import (
	"go/ast"
	"go/types"
	"slices"
)

// This file follows a regexp back to the calls that compile it, through the variables, fields and functions of one package.

// RegexpOrigin is one regexp that an expression can give.
type RegexpOrigin struct {
	Pattern string
	// IsPresumed is set if the pattern is made from a variable that -ldflags=-X can set, so that code has to test for it.
	IsPresumed bool
	Compile    *ast.CallExpr
	// Holder is the variable or field that it is best known by, or nil.
	Holder *types.Var
	// Global is an expression that gives this very regexp anywhere in the package, and has no other effect, or "".
	Global string
	// Passed is the call that hands it to the function in which it is used, or nil.
	Passed *ast.CallExpr
}

// RegexpOrigins is what is known of the regexps that an expression gives.
type RegexpOrigins struct {
	List []RegexpOrigin
	// Complete is set if it can give no others, apart from nil.
	Complete bool
	// NeverPOSIX is set if not even those others come from CompilePOSIX.
	NeverPOSIX bool
}

func (o RegexpOrigins) and(other RegexpOrigins) RegexpOrigins {
	return RegexpOrigins{slices.Concat(o.List, other.List), o.Complete && other.Complete, o.NeverPOSIX && other.NeverPOSIX}
}

var noRegexp = RegexpOrigins{Complete: true, NeverPOSIX: true}

// RegexpsOf returns the regexps with constant patterns that e can give.
func (p *PackageFlow) RegexpsOf(e ast.Expr) RegexpOrigins { return p.regexps(boundExpr{e, nil}, nil) }

// regexps treats a function that returns regexps, and a list of them, as the regexps themselves.
// It does not enter again the variables and functions on the path.
func (p *PackageFlow) regexps(e boundExpr, path []types.Object) RegexpOrigins {
	const longestPath = 8
	if len(path) > longestPath {
		return RegexpOrigins{}
	}
	all := func(list []ast.Expr) RegexpOrigins {
		found := noRegexp
		for _, each := range list {
			if pair, ok := each.(*ast.KeyValueExpr); ok {
				each = pair.Value
			}
			found = found.and(p.regexps(e.with(each), path))
		}
		return found
	}
	switch x := ast.Unparen(e.Expr).(type) {
	case *ast.CallExpr:
		return p.regexpsFromCall(x, e, path)
	case *ast.FuncLit:
		return all(p.returnedBy(x))
	case *ast.CompositeLit:
		// Elements can be set through any copy of a slice, so those that are seen need not be all.
		return RegexpOrigins{List: all(x.Elts).List}
	case *ast.IndexExpr:
		return RegexpOrigins{List: p.regexps(e.with(x.X), path).List}
	case *ast.Ident, *ast.SelectorExpr:
		if p.Info.Types[x].IsNil() {
			return noRegexp
		}
		if v := p.NamedBy(x); v != nil {
			return p.regexpsIn(v.Origin(), e, path)
		}
	}
	return RegexpOrigins{}
}

func (p *PackageFlow) regexpsFromCall(call *ast.CallExpr, e boundExpr, path []types.Object) RegexpOrigins {
	switch p.Callee(call) {
	case "regexp.MustCompile", "regexp.Compile":
		before := p.linkerReads
		if pattern, ok := p.text(e.with(call.Args[0]), 0); ok {
			return RegexpOrigins{[]RegexpOrigin{{Pattern: pattern, IsPresumed: p.linkerReads > before, Compile: call}}, true, true}
		}
		return RegexpOrigins{NeverPOSIX: true}
	case "sync.OnceValue":
		return p.regexps(e.with(call.Args[0]), path)
	}
	helper := p.CalledBy(call)
	if helper == nil {
		if len(call.Args) > 0 {
			return RegexpOrigins{}
		}
		return p.regexps(e.with(call.Fun), path)
	}
	object := p.Info.Defs[helper.Decl.Name]
	if slices.Contains(path, object) || p.Package.VariesByBuild(object) {
		return RegexpOrigins{}
	}
	found := noRegexp
	for _, result := range p.returnedBy(helper.Decl) {
		found = found.and(p.regexps(boundExpr{result, p.bind(call, e)}, append(slices.Clip(path), object)))
	}
	// A helper that compiles the pattern that it is given, and otherwise takes it from a cache, gives no other kind of regexp.
	if len(found.List) == 1 && len(call.Args) == 1 && !p.namesAnywhere("CompilePOSIX", "MustCompilePOSIX") {
		pattern, ok := p.text(e.with(call.Args[0]), 0)
		found.NeverPOSIX = found.NeverPOSIX || ok && pattern == found.List[0].Pattern
	}
	return found
}

func (p *PackageFlow) regexpsIn(v *types.Var, e boundExpr, path []types.Object) RegexpOrigins {
	if argument, ok := e.arguments[v]; ok {
		return p.regexps(argument, path)
	}
	if slices.Contains(path, types.Object(v)) {
		return RegexpOrigins{}
	}
	// What outlives a call can have been set by another call, with other arguments.
	if v.IsField() || v.Kind() == types.PackageVar {
		e.arguments = nil
	}
	stores, complete := p.storesTo(v)
	found := RegexpOrigins{Complete: complete, NeverPOSIX: complete}
	for _, store := range stores {
		more := p.regexps(e.with(store.value), append(slices.Clip(path), v))
		for i := range more.List {
			if store.call != nil {
				more.List[i].Passed = store.call
			}
		}
		found = found.and(more)
	}
	if len(found.List) == 1 && (v.Parent() == p.Package.Types.Scope() || found.List[0].Holder == nil || v.IsField() && found.List[0].Global == "") {
		found.List[0].Holder = v
	}
	isGlobal := v.Parent() == p.Package.Types.Scope() && p.Package.AlwaysDeclares(v)
	if isGlobal && len(found.List) == 1 && found.Complete && len(stores) == 1 && p.runsAtStart(stores[0].value) {
		if IsRegexp(v.Type()) {
			found.List[0].Global = v.Name()
		} else if p.isPlainGetter(stores[0].value) {
			found.List[0].Global = v.Name() + "()"
		}
	}
	return found
}

// IsRegexp reports whether t is *regexp.Regexp.
func IsRegexp(t types.Type) bool { return types.Unalias(t).String() == "*regexp.Regexp" }

// isPlainGetter reports whether e makes a function that only compiles a regexp and keeps it to itself, so that a
// call more or less changes nothing.
func (p *PackageFlow) isPlainGetter(e ast.Expr) bool {
	var code ast.Node = e
	if helper := p.CalledBy(e); helper != nil {
		code = helper.Decl.Body
	}
	return Is[*types.Signature](p.TypeOf(e).Underlying()) && !Has(code, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.CallExpr:
			return p.CallTo(n, "regexp.MustCompile", "sync.OnceValue", "(*sync.Once).Do", "fmt.Sprintf") == nil
		case *ast.Ident:
			v, ok := p.Info.Uses[n].(*types.Var)
			return ok && !DeclaredIn(v, code) && v.Kind() != types.ParamVar
		case *ast.StarExpr:
			return !p.Info.Types[n].IsType()
		}
		return Is[*ast.SendStmt](n) || IsReceive(n) || Is[*ast.IndexExpr](n)
	})
}

// StaysAsCompiled reports whether nothing can change the regexp that a call makes, as Longest does. That is so if
// it never leaves the package, which only calls its other methods.
func (p *PackageFlow) StaysAsCompiled(compile *ast.CallExpr) bool {
	if p.MentionedOutsideBuild("Longest") {
		return false
	}
	return p.isConfined(p.cursorOf(compile), map[types.Object]bool{}, func(method string) bool {
		return method != "Longest" && method != "UnmarshalText"
	})
}
