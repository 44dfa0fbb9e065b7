package proof

import (
	"fmt"
	"go/ast"
	"go/scanner"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// delta is how the declarations of two versions differ. They are matched by key, whatever their file.
type delta struct {
	programs [2]*source.Program
	decls    [2]map[string]*decl
	// moved holds the variables, constants, types and fields that differ, and the packages that are of another version.
	moved map[string]bool
	funcs []*changedFunc
	byKey map[string]*changedFunc
	shapes
}

// decl is one declaration at package level.
type decl struct {
	obj    types.Object
	node   ast.Node
	info   *types.Info
	file   string
	line   int
	fn     *source.Func // nil unless it is a function
	text   string       // without layout and comments
	uses   map[string]bool
	writes map[string]bool // the package variables that it assigns to
	calls  map[string]bool
	starts bool // it has a go statement
}

// keyOf names an object alike in both versions, or is "" for a local one. Fields, and the methods
// of interfaces, go by their name alone.
func keyOf(obj types.Object) string {
	if obj == nil || obj.Pkg() == nil {
		return ""
	}
	prefix := obj.Pkg().Path() + "."
	if v, ok := obj.(*types.Var); ok && v.IsField() {
		return prefix + "#" + obj.Name()
	}
	if fn, ok := obj.(*types.Func); ok && fn.Signature().Recv() != nil {
		if named := namedOf(fn.Signature().Recv().Type()); named != nil && !types.IsInterface(named) {
			return prefix + named.Obj().Name() + "." + obj.Name()
		}
		return prefix + "*." + obj.Name()
	}
	if obj.Parent() != obj.Pkg().Scope() {
		return ""
	}
	return prefix + obj.Name()
}

// namedOf returns the named type that t is or points to, or nil.
func namedOf(t types.Type) *types.Named {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	named, _ := types.Unalias(t).(*types.Named)
	return named
}

func objectOf(fn *source.Func) *types.Func { return fn.Package.Info.Defs[fn.Decl.Name].(*types.Func) }

func newDelta(old, changed *source.Program, packages, upgraded []*gotool.Package, files []string) (*delta, error) {
	d := &delta{programs: [2]*source.Program{old, changed}, decls: [2]map[string]*decl{{}, {}}, moved: map[string]bool{}, byKey: map[string]*changedFunc{}}
	roots := slices.Concat(packages, upgraded)
	for _, p := range upgraded {
		d.moved[p.ImportPath] = true
	}
	for _, p := range changed.Graph.Packages {
		near := p.Module != nil && p.ForTest == "" && p.Export != "" && slices.ContainsFunc(roots, func(root *gotool.Package) bool {
			editable := p.Module.Main || (root.Module != nil && p.Module.Path == root.Module.Path && !d.moved[root.ImportPath])
			return editable && changed.Graph.Imports([]string{p.ImportPath}, root.ImportPath)
		})
		if !near {
			continue
		}
		for side, program := range d.programs {
			if meta := program.Graph.Package(p.ImportPath); meta != nil && meta.Export != "" {
				pkg, err := program.Check(meta)
				if err != nil {
					return nil, err
				}
				d.index(side, pkg, files)
			}
		}
	}
	d.compareTypes()
	d.spread()
	d.findFunctions()
	return d, nil
}

func (d *delta) index(side int, pkg *source.Package, files []string) {
	inits := 0
	embedsChange := slices.ContainsFunc(pkg.Files(pkg.EmbedFiles), func(path string) bool { return slices.Contains(files, path) })
	for _, file := range pkg.Syntax {
		for _, node := range file.Syntax.Decls {
			switch node := node.(type) {
			case *ast.FuncDecl:
				obj := pkg.Info.Defs[node.Name]
				key := keyOf(obj)
				if node.Recv == nil && node.Name.Name == "init" {
					inits++
					key = fmt.Sprint(pkg.Path(), ".init.", inits)
				}
				if node.Body != nil && node.Name.Name != "_" && obj != nil {
					d.decls[side][key] = newDecl(pkg, file, node, obj)
					d.decls[side][key].fn = pkg.Func(obj)
				}
			case *ast.GenDecl:
				for _, spec := range node.Specs {
					for _, name := range declaredBy(spec) {
						if obj := pkg.Info.Defs[name]; keyOf(obj) != "" {
							d.decls[side][keyOf(obj)] = newDecl(pkg, file, spec, obj)
							if value, ok := spec.(*ast.ValueSpec); ok && embedsChange && (embeds(node.Doc) || embeds(value.Doc)) {
								d.moved[keyOf(obj)] = true
							}
						}
					}
				}
			}
		}
	}
}

func declaredBy(spec ast.Spec) []*ast.Ident {
	switch spec := spec.(type) {
	case *ast.ValueSpec:
		return spec.Names
	case *ast.TypeSpec:
		return []*ast.Ident{spec.Name}
	}
	return nil
}

func embeds(doc *ast.CommentGroup) bool {
	return doc != nil && slices.ContainsFunc(doc.List, func(c *ast.Comment) bool { return strings.HasPrefix(c.Text, "//go:embed") })
}

func newDecl(pkg *source.Package, file *source.File, node ast.Node, obj types.Object) *decl {
	d := &decl{
		obj: obj, node: node, info: pkg.Info, file: file.Path, line: file.Line(node.Pos()), text: tokens(file.Text(node)),
		uses: map[string]bool{}, writes: map[string]bool{}, calls: map[string]bool{},
	}
	write := func(targets ...ast.Expr) {
		for _, target := range targets {
			for n := range ast.Preorder(target) {
				if id, ok := n.(*ast.Ident); ok {
					d.writes[keyOf(pkg.Info.Uses[id])] = true
				}
			}
		}
	}
	for n := range ast.Preorder(node) {
		switch n := n.(type) {
		case *ast.Ident:
			if name, ok := pkg.Info.Uses[n].(*types.PkgName); ok {
				d.text += " " + name.Imported().Path() // one name can come to stand for another package
			} else if used := pkg.Info.Uses[n]; keyOf(used) != "" {
				d.uses[keyOf(used)], d.uses[used.Pkg().Path()] = true, true
			}
		case *ast.AssignStmt:
			write(n.Lhs...)
		case *ast.IncDecStmt:
			write(n.X)
		case *ast.CallExpr:
			d.calls[keyOf(typeutil.Callee(pkg.Info, n))] = true
		case *ast.GoStmt:
			d.starts = true
		}
	}
	if c, ok := obj.(*types.Const); ok {
		d.text = c.Val().ExactString() + " " + c.Type().String()
	}
	return d
}

func tokens(code string) string {
	var s scanner.Scanner
	var text strings.Builder
	s.Init(token.NewFileSet().AddFile("", -1, len(code)), []byte(code), nil, 0)
	for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
		text.WriteString(kind.String() + " " + strings.TrimSpace(literal) + " ")
	}
	return text.String()
}

// edited reports whether a declaration is new, or its own text differs.
func (d *delta) edited(key string) bool {
	before, now := d.decls[oldSide][key], d.decls[newSide][key]
	return now != nil && (before == nil || before.text != now.text)
}

// spread marks the constants and variables that differ, and the variables that changed code initializes.
func (d *delta) spread() {
	tainted := maps.Clone(d.moved)
	for more := true; more; {
		more = false
		for key, now := range d.decls[newSide] {
			_, isType := now.obj.(*types.TypeName)
			_, isConst := now.obj.(*types.Const)
			if tainted[key] || isType || (!d.edited(key) && (isConst || !d.runsAny(now, tainted))) {
				continue
			}
			tainted[key], more = true, true
			if now.fn == nil {
				d.moved[key] = true
			} else if isInit(key) {
				for written := range now.writes {
					if d.decls[newSide][written] != nil {
						tainted[written], d.moved[written] = true, true
					}
				}
			}
		}
	}
}

func isInit(key string) bool { return strings.Contains(key, ".init.") }

// runsAny is usesAny without the functions that are only stored, as in a table. Those are compared themselves.
func (d *delta) runsAny(user *decl, keys map[string]bool) bool {
	for key := range user.uses {
		if used := d.decls[newSide][key]; keys[key] && (used == nil || used.fn == nil || user.calls[key]) {
			return true
		}
	}
	return false
}

func usesAny(d *decl, keys map[string]bool) bool {
	for key := range d.uses {
		if keys[key] {
			return true
		}
	}
	return false
}

func (d *delta) findFunctions() {
	for _, key := range slices.Sorted(maps.Keys(d.decls[newSide])) {
		now := d.decls[newSide][key]
		if now.fn == nil || (!d.edited(key) && !usesAny(now, d.moved)) {
			continue
		}
		fn := now.fn
		f := &changedFunc{new: fn, FuncReport: &FuncReport{
			File: fn.File.Path, Name: source.DeclName(fn.Decl), Package: fn.Package.Path(), Line: fn.File.Line(fn.Decl.Pos()),
		}}
		if before := d.decls[oldSide][key]; before != nil {
			f.old = before.fn
		}
		for n := range ast.Preorder(fn.Decl.Body) {
			if id, ok := n.(*ast.Ident); ok {
				if used := fn.Package.Info.Uses[id]; keyOf(used) != "" && (d.moved[keyOf(used)] || d.moved[used.Pkg().Path()]) {
					f.uses = append(f.uses, fn.File.Line(id.Pos()))
				}
			}
		}
		d.funcs, d.byKey[key] = append(d.funcs, f), f
	}
}

// callers lists the declarations of the new version that use one, or for init, what it sets.
func (d *delta) callers(key string) (keys []string) {
	callee := d.decls[newSide][key]
	wanted := map[string]bool{key: true}
	if isInit(key) {
		wanted = callee.writes
	} else if callee.fn != nil && callee.fn.Decl.Recv != nil {
		wanted[callee.obj.Pkg().Path()+".*."+callee.obj.Name()] = true
	}
	for _, other := range slices.Sorted(maps.Keys(d.decls[newSide])) {
		if other != key && usesAny(d.decls[newSide][other], wanted) {
			keys = append(keys, other)
		}
	}
	return keys
}

// beneath lists a function and all that it leads to, in one version.
func (d *delta) beneath(side int, key string) []string {
	keys, seen := []string{key}, map[string]bool{key: true}
	for i := 0; i < len(keys) && d.decls[side][key] != nil; i++ {
		for _, used := range slices.Sorted(maps.Keys(d.decls[side][keys[i]].uses)) {
			if !seen[used] && d.decls[side][used] != nil {
				keys, seen[used] = append(keys, used), true
			}
		}
	}
	return keys
}

// exported reports whether code that whet cannot see may use a declaration.
func exported(obj types.Object) bool {
	fn, isFunc := obj.(*types.Func)
	return obj.Exported() && (obj.Pkg().Name() != "main" || (isFunc && fn.Signature().Recv() != nil))
}

// public reports whether a function answers for itself. Any other may change its ways, so long
// as its callers do not.
func (d *delta) public(key string) bool {
	now := d.decls[newSide][key]
	if now == nil {
		return true // of a package that the patch does not touch
	}
	callers := d.callers(key)
	if slices.ContainsFunc(callers, d.edited) {
		return exported(now.obj) && !confined(now.obj)
	}
	return exported(now.obj) || len(callers) == 0 || d.testsName(now.obj)
}

// confined reports whether only the module's own code can name an exported function.
func confined(obj types.Object) bool {
	if fn, ok := obj.(*types.Func); ok && fn.Signature().Recv() != nil {
		if named := namedOf(fn.Signature().Recv().Type()); named != nil && !named.Obj().Exported() {
			return true
		}
	}
	return obj.Pkg().Name() == "main" || strings.Contains(obj.Pkg().Path()+"/", "/internal/")
}

// testsName reports whether the package's own tests mention a name.
func (d *delta) testsName(obj types.Object) bool {
	old := d.programs[oldSide]
	p := old.Graph.Package(obj.Pkg().Path())
	return p != nil && slices.ContainsFunc(p.Files(p.TestGoFiles), func(path string) bool {
		file, err := old.Parse(path)
		if err != nil {
			return false
		}
		for n := range ast.Preorder(file.Syntax) {
			if id, ok := n.(*ast.Ident); ok && id.Name == obj.Name() {
				return true
			}
		}
		return false
	})
}

// sharesState reports whether any changed function among keys touches a package variable, a new field, a lock or a goroutine.
func (d *delta) sharesState(keys []string) bool {
	for _, key := range keys {
		for side, decls := range d.decls {
			fn := decls[key]
			if fn == nil || d.byKey[key] == nil {
				continue
			}
			if fn.starts || fn.uses["sync"] || fn.uses["sync/atomic"] {
				return true
			}
			for used := range fn.uses {
				v := decls[used]
				if side == newSide && ((v != nil && isVar(v.obj) && (d.moved[used] || fn.writes[used])) || d.addedFields[used]) {
					return true
				}
			}
		}
	}
	return false
}

func isVar(obj types.Object) bool {
	_, ok := obj.(*types.Var)
	return ok
}
