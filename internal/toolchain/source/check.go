package source

import (
	"cmp"
	"go/ast"
	"go/types"
	"os"
	"strings"

	"golang.org/x/tools/go/ast/inspector"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/toolchain/gotool"
)

// Package is a type-checked package.
type Package struct {
	*gotool.Package
	Program *Program
	Syntax  []*File // in the order that the compiler sees them
	Types   *types.Package
	Info    *types.Info
	Sizes   types.Sizes
	Root    inspector.Cursor
	// Err is the first type error. With one, Info has holes and nothing may be rewritten.
	Err error
	// Memo is for a reader to keep what it has worked out about the package.
	Memo any

	decls map[types.Object]*Func
	// These are filled by the questions in builds.go and buildtypes.go.
	varying      map[types.Object]bool
	varyingTypes map[types.Object]types.Object
	elsewhere    map[string]bool
}

// Func is a declared function with a body, or a function literal that a package variable stores.
type Func struct {
	Package *Package
	File    *File
	Decl    *ast.FuncDecl
	Cursor  inspector.Cursor
	// Stored is set for such a literal. It is called through its variable, so its callers are not known.
	Stored *Stored
}

// Check type-checks a package. It fails if a file cannot be read or parsed, but not for a type error.
func (p *Program) Check(meta *gotool.Package) (*Package, error) {
	if p.grown {
		meta = cmp.Or(p.Graph.Package(meta.ImportPath), meta)
	}
	if pkg, ok := p.packages[meta]; ok {
		return pkg, nil
	}
	pkg := &Package{Package: meta, Program: p, Sizes: types.SizesFor("gc", p.Tool.Env.GOARCH), Info: &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
		Implicits: map[ast.Node]types.Object{}, Selections: map[*ast.SelectorExpr]*types.Selection{},
		Scopes: map[ast.Node]*types.Scope{}, FileVersions: map[*ast.File]string{}, Instances: map[*ast.Ident]types.Instance{},
	}}
	var syntax []*ast.File
	for _, path := range meta.Files(meta.GoFiles, meta.CgoFiles) {
		f, err := p.Parse(path)
		if err != nil {
			return nil, err
		}
		capLanguage(f.Syntax)
		pkg.Syntax, syntax = append(pkg.Syntax, f), append(syntax, f.Syntax)
	}
	imports := p.imports
	if meta.ForTest != "" {
		imports = p.newImporter(meta.ImportMap)
	}
	config := types.Config{
		Sizes: pkg.Sizes, FakeImportC: true,
		Importer: imports.from(meta),
		Error:    func(err error) { pkg.Err = cmp.Or(pkg.Err, err) },
	}
	if meta.Module != nil {
		config.GoVersion = "go" + cmp.Or(meta.Module.GoVersion, "1.16") // the go command's default
	}
	// A type error is in pkg.Err. This one is a panic of the type checker.
	if err := fault.Catch(func() { pkg.Types, _ = config.Check(meta.Path(), p.Fset, syntax, pkg.Info) }); err != nil {
		return nil, err
	}
	pkg.Root = inspector.New(syntax).Root()
	pkg.index()
	p.packages[meta] = pkg
	return pkg, nil
}

func (pkg *Package) index() {
	pkg.decls, pkg.varying = map[types.Object]*Func{}, map[types.Object]bool{}
	pkg.varyingTypes = map[types.Object]types.Object{}
	i := 0
	for file := range pkg.Root.Children() {
		for c := range file.Children() {
			if decl, ok := c.Node().(*ast.FuncDecl); ok && decl.Body != nil {
				pkg.decls[pkg.Info.Defs[decl.Name]] = &Func{Package: pkg, File: pkg.Syntax[i], Decl: decl, Cursor: c}
			}
		}
		pkg.indexStored(pkg.Syntax[i])
		i++
	}
}

// Func returns the declaration of one of the package's own functions, or nil.
func (pkg *Package) Func(obj types.Object) *Func {
	if fn, ok := obj.(*types.Func); ok && fn != nil {
		return pkg.decls[fn.Origin()]
	}
	return nil
}

// FuncAt returns the function around a line, or nil if there is none.
func (p *Program) FuncAt(place Place, line int) (*Func, error) {
	if place.Package == nil || place.NoSource || place.Untyped || !strings.HasSuffix(place.File, ".go") {
		return nil, nil
	}
	pkg, err := p.Check(place.Package)
	if err != nil {
		return nil, err
	}
	for _, f := range pkg.Syntax {
		if decl := f.FuncDeclAt(line); f.Path == place.File && decl != nil {
			return pkg.Func(pkg.Info.Defs[decl.Name]), nil
		}
	}
	return nil, nil
}

func goFilesIn(dir string) []string {
	entries, _ := os.ReadDir(dir) // an unreadable folder has no files to offer
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".go") && name[0] != '_' && name[0] != '.' {
			names = append(names, name)
		}
	}
	return names
}
