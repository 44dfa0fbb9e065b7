// Package paths follows the paths through a function's source. The rules for hangs, leaks and spins use it to
// say which return skips a release, what is held on a line, and whether a loop can turn without working.
//
// It works on syntax, because its answers name statements, and because it must serve for packages that use cgo.
// Its answers explain what was measured. They never show that a rewrite is safe.
package paths

import (
	"cmp"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/cfg"
	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/source"
)

// Body is a declared function or a function literal, without the literals inside it.
type Body struct {
	*query.Function // that is, or is around, this one
	At              query.Cursor
	Type            *ast.FuncType
	Block           *ast.BlockStmt

	bodies *Bodies
	graph  *cfg.CFG
}

// Bodies finds the bodies of a program, and returns the same one each time.
type Bodies struct {
	Program *source.Program
	known   map[ast.Node]*Body
}

// In returns the bodies of a program.
func In(program *source.Program) *Bodies {
	return &Bodies{Program: program, known: map[ast.Node]*Body{}}
}

// Around returns the innermost body that is, or is around, a node of a function.
func (bs *Bodies) Around(fn *source.Func, c query.Cursor) *Body {
	at := query.BodyOf(c)
	if b := bs.known[at.Node()]; b != nil {
		return b
	}
	b := &Body{Function: query.NewFunction(fn), At: at, Type: fn.Decl.Type, Block: fn.Decl.Body, bodies: bs}
	if literal, ok := at.Node().(*ast.FuncLit); ok {
		b.Type, b.Block = literal.Type, literal.Body
	}
	bs.known[at.Node()] = b
	return b
}

// Of returns every body of a package.
func (bs *Bodies) Of(pkg *source.Package) (all []*Body) {
	for _, file := range pkg.Syntax {
		for _, decl := range file.FuncDecls() {
			fn := pkg.Func(pkg.Info.Defs[decl.Name])
			if fn == nil {
				continue
			}
			for c := range fn.Cursor.Preorder((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil)) {
				all = append(all, bs.Around(fn, c))
			}
		}
	}
	return all
}

// At returns the body that a frame runs in, or nil if its source is not at hand.
func (bs *Bodies) At(f stack.Frame) *Body {
	fn, _ := bs.Program.FuncAt(bs.Program.Locate(f), f.Line) // the diagnosis names a package that cannot be read
	if fn == nil {
		return nil
	}
	at, inLiteral := fn.Cursor, stack.Owner(f.Function) != stack.Plain(f.Function)
	for c := range fn.Cursor.Preorder((*ast.FuncLit)(nil)) {
		// The line on which a longer literal starts is that of the call which takes it.
		first, last := fn.File.Line(c.Node().Pos()), fn.File.Line(c.Node().End())
		if inLiteral && f.Line <= last && (first < f.Line || (first == f.Line && first == last)) {
			at = c
		}
	}
	return bs.Around(fn, at)
}

// Inner returns the body of a literal inside this one.
func (b *Body) Inner(literal *ast.FuncLit) *Body { return b.bodies.Around(b.Func, b.CursorOf(literal)) }

// Name is the declared function as a message names it, as in "Cache.Get".
func (b *Body) Name() string {
	return strings.NewReplacer("(*", "", ")", "").Replace(source.DeclName(b.Decl))
}

// Frame is a line of the body as a profile would have it.
func (b *Body) Frame(n ast.Node) stack.Frame {
	pkg := b.Package.Path()
	if b.Package.Name == "main" {
		pkg = "main"
	}
	return stack.Frame{Function: stack.Symbol(pkg, source.DeclName(b.Decl)), File: b.File.Path, Line: b.File.Line(n.Pos())}
}

// Target returns the body that a function value stands for, or nil. It does not look into the standard library.
// A method of an interface stands for the package's own method of that name, if there is just one that fits.
func (b *Body) Target(e ast.Expr) *Body {
	e = ast.Unparen(e)
	if literal, ok := e.(*ast.FuncLit); ok {
		return b.Inner(literal)
	}
	switch obj := typeutil.Callee(b.Info, &ast.CallExpr{Fun: e}).(type) {
	case *types.Var:
		if literal, ok := b.InitialValue(e).(*ast.FuncLit); ok {
			return b.Inner(literal)
		}
	case *types.Func:
		if fn := b.declaration(obj.Origin()); fn != nil {
			return b.bodies.Around(fn, fn.Cursor)
		}
	}
	return nil
}

func (b *Body) declaration(obj *types.Func) *source.Func {
	if obj.Pkg() == nil {
		return nil
	}
	receiver := obj.Signature().Recv()
	if receiver != nil && types.IsInterface(receiver.Type()) {
		return b.onlyImplementation(obj)
	}
	if obj.Pkg() == b.Package.Types {
		return b.Package.Func(obj)
	}
	program := b.bodies.Program
	meta := program.Graph.Package(cmp.Or(b.Package.ImportMap[obj.Pkg().Path()], obj.Pkg().Path()))
	if meta == nil || meta.Module == nil || !meta.Module.Main {
		return nil
	}
	pkg, err := program.Check(meta)
	if err != nil {
		return nil
	}
	// The types that an importer knows are not those of the package's own source, so the function is found by name.
	found := pkg.Types.Scope().Lookup(obj.Name())
	if receiver != nil {
		named := pkg.Types.Scope().Lookup(bareName(receiver.Type()))
		if named == nil {
			return nil
		}
		found, _, _ = types.LookupFieldOrMethod(named.Type(), true, pkg.Types, obj.Name())
	}
	return pkg.Func(found)
}

func (b *Body) onlyImplementation(method *types.Func) *source.Func {
	if method.Pkg() != b.Package.Types {
		return nil
	}
	wanted, _ := method.Signature().Recv().Type().Underlying().(*types.Interface)
	var found []*source.Func
	for _, name := range b.Package.Types.Scope().Names() {
		named, ok := b.Package.Types.Scope().Lookup(name).(*types.TypeName)
		if ok && wanted != nil && types.Implements(types.NewPointer(named.Type()), wanted) {
			obj, _, _ := types.LookupFieldOrMethod(named.Type(), true, b.Package.Types, method.Name())
			found = append(found, b.Package.Func(obj))
		}
	}
	if len(found) != 1 {
		return nil
	}
	return found[0]
}

func bareName(t types.Type) string {
	name := TypeName(t)
	return name[strings.LastIndexByte(name, '.')+1:]
}

// TypeName names the type that t is or points to, with its import path, or returns "".
func TypeName(t types.Type) string {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || named.Obj().Pkg() == nil {
		return ""
	}
	return named.Obj().Pkg().Path() + "." + named.Obj().Name()
}

// Parameters returns the body's parameters, in order. One that has no name is nil.
func (b *Body) Parameters() (params []*types.Var) {
	for _, field := range b.Type.Params.List {
		if len(field.Names) == 0 {
			params = append(params, nil)
		}
		for _, name := range field.Names {
			v, _ := b.Info.Defs[name].(*types.Var)
			params = append(params, v)
		}
	}
	return params
}

// Each yields the nodes of type T in n that run with it, and so not those in its function literals.
func Each[T ast.Node](n ast.Node) (found []T) {
	ast.Inspect(n, func(inner ast.Node) bool {
		if match, ok := inner.(T); ok {
			found = append(found, match)
		}
		return !query.Is[*ast.FuncLit](inner)
	})
	return found
}

var endsProgram = []string{"panic", "os.Exit", "runtime.Goexit"}

// Graph returns the body's control-flow graph.
func (b *Body) Graph() *cfg.CFG {
	if b.graph == nil {
		b.graph = cfg.New(b.Block, func(call *ast.CallExpr) bool {
			callee := b.Callee(call)
			return !slices.Contains(endsProgram, callee) && !query.StartsWithAny(query.LastName(callee), "Fatal", "Panic")
		})
	}
	return b.graph
}

// NodesOn returns the nodes of the graph that run on a line. A select runs its cases on its first line.
func (b *Body) NodesOn(line int) (nodes []ast.Node) {
	for _, choice := range Each[*ast.SelectStmt](b.Block) {
		if b.File.Line(choice.Pos()) == line {
			for _, clause := range choice.Body.List {
				if comm := clause.(*ast.CommClause).Comm; comm != nil {
					nodes = append(nodes, comm)
				}
			}
		}
	}
	for _, block := range b.Graph().Blocks {
		for _, n := range block.Nodes {
			// The return that ends a function of one line is not where that line waits.
			if b.File.Covers(n, line) && (n.Pos() != b.Block.Rbrace || len(nodes) == 0) {
				nodes = append(nodes, n)
			}
		}
	}
	return nodes
}
