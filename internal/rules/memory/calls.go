package memory

import (
	"bytes"
	"go/ast"
	"go/types"
	"iter"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// This file follows static calls from one package to another. Each package is checked on its own, so a
// function is known across them by its full name.

// mentions reports whether one of a package's files has a text.
func mentions(program *source.Program, meta *gotool.Package, text string) bool {
	return slices.ContainsFunc(meta.Files(meta.GoFiles, meta.CgoFiles), func(path string) bool {
		content, _ := program.Files.Read(path) // a file that cannot be read mentions nothing
		return bytes.Contains(content, []byte(text))
	})
}

// callsIn yields each call in a package's functions.
func callsIn(pkg *source.Package) iter.Seq2[*query.Function, query.Cursor] {
	return func(yield func(*query.Function, query.Cursor) bool) {
		for decl := range pkg.Root.Preorder((*ast.FuncDecl)(nil)) {
			fn := pkg.Func(pkg.Info.Defs[decl.Node().(*ast.FuncDecl).Name])
			for c := range decl.Preorder((*ast.CallExpr)(nil)) {
				if fn != nil && !yield(query.NewFunction(fn), c) {
					return
				}
			}
		}
	}
}

// callersOf yields the calls of a function in its own package, and in those of the user's that import it.
func callersOf(f *query.Function) iter.Seq2[*query.Function, query.Cursor] {
	return func(yield func(*query.Function, query.Cursor) bool) {
		callee, ok := f.Info.Defs[f.Decl.Name].(*types.Func)
		if !ok {
			return
		}
		program, pkgs := f.Package.Program, []*source.Package{f.Package}
		for _, meta := range program.Graph.Packages {
			imports := slices.Contains(meta.Imports, f.Package.ImportPath)
			if !imports || !callee.Exported() || meta.Module == nil || !meta.Module.Main || !mentions(program, meta, callee.Name()) {
				continue
			}
			if pkg, err := program.Check(meta); err == nil {
				pkgs = append(pkgs, pkg)
			}
		}
		for _, pkg := range pkgs {
			for caller, c := range callsIn(pkg) {
				called := typeutil.StaticCallee(pkg.Info, c.Node().(*ast.CallExpr))
				if called != nil && called.Name() == callee.Name() && called.Origin().FullName() == callee.FullName() && !yield(caller, c) {
					return
				}
			}
		}
	}
}

// calledBy returns the function that a call is sure to run, if that is the user's own or in f's package.
func calledBy(f *query.Function, call *ast.CallExpr) *query.Function {
	callee := typeutil.StaticCallee(f.Info, call)
	if callee == nil || callee.Pkg() == nil {
		return nil
	}
	if fn := f.Package.Func(callee); fn != nil {
		return query.NewFunction(fn)
	}
	path := callee.Pkg().Path()
	if variant, ok := f.Package.ImportMap[path]; ok {
		path = variant
	}
	meta := f.Package.Program.Graph.Package(path)
	if meta == nil || meta.Module == nil || !meta.Module.Main {
		return nil
	}
	pkg, err := f.Package.Program.Check(meta)
	if err != nil {
		return nil
	}
	for decl := range pkg.Root.Preorder((*ast.FuncDecl)(nil)) {
		declared, _ := pkg.Info.Defs[decl.Node().(*ast.FuncDecl).Name].(*types.Func)
		if fn := pkg.Func(declared); fn != nil && declared.FullName() == callee.Origin().FullName() {
			return query.NewFunction(fn)
		}
	}
	return nil
}

// mayBeInlined reports whether a function is short enough that its work can show in its caller.
func mayBeInlined(f *query.Function) bool {
	const mostLines = 10
	return f.File.Line(f.Decl.End())-f.File.Line(f.Decl.Pos()) <= mostLines
}
