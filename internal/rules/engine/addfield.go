package engine

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/source"
)

// FieldName returns a name for a new field of t: the first of the choices that no selector, key or
// method in the package has, and that no other plan has taken.
func (r *Rewriter) FieldName(t *types.Named, choices ...string) string {
	return FirstFree(choices, func(name string) bool { return r.isPlanned(r.fieldKey(t, name)) || r.isMemberName(name) })
}

func (r *Rewriter) fieldKey(t *types.Named, name string) string {
	return r.Package.Dir + "/" + t.Obj().Name() + "." + name
}

// isMemberName reports whether any file of the package has a field or a method of this name. Through
// embedding, a new field could hide that of any type.
func (r *Rewriter) isMemberName(name string) bool {
	hasName := func(fields *ast.FieldList) bool {
		return slices.ContainsFunc(fields.List, func(f *ast.Field) bool {
			return len(f.Names) == 0 && query.Mentions(f.Type, name) || slices.ContainsFunc(f.Names, func(id *ast.Ident) bool { return id.Name == name })
		})
	}
	return slices.ContainsFunc(r.Package.Program.Siblings(r.Package.Dir), func(file *source.File) bool {
		return query.Has(file.Syntax, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.StructType:
				return hasName(n.Fields)
			case *ast.InterfaceType:
				return hasName(n.Methods)
			case *ast.FuncDecl:
				return n.Recv != nil && n.Name.Name == name
			}
			return false
		})
	})
}

// AddField adds private fields at the end of a struct of r's package. decl is their source, with any
// comments. Its qualifiers come from r.InFile(t.Obj().Pos()).Pkg. Plans that add the very same text share the fields.
//
// It refuses a struct that code could tell from the old one: by an unkeyed literal, a conversion, a
// comparison, a map's key, a copy or reflection. It looks in the package, and in those of the
// user's own that import it. Other importers cannot be seen, so nothing that is exported may lead to the struct.
func (r *Rewriter) AddField(t *types.Named, decl string) error {
	t = t.Origin()
	parsed, err := parser.ParseExpr("struct {\n" + decl + "\n}")
	if err != nil {
		return Withhold("the rewrite would not compile here: %v", err)
	}
	fields := parsed.(*ast.StructType).Fields.List
	spec := r.structOf(t)
	if spec == nil {
		return Withhold("%s is not a struct that this package declares, so it cannot get a field", t.Obj().Name())
	}
	if err := r.isHiddenFromImporters(t); err != nil {
		return err
	}
	if err := r.canGrow(t); err != nil {
		return err
	}
	for _, field := range fields {
		if len(field.Names) == 0 {
			return Withhold("an embedded field would add to the methods of %s", t.Obj().Name())
		}
		for _, id := range field.Names {
			key := r.fieldKey(t, id.Name)
			if id.IsExported() || r.isMemberName(id.Name) || r.isPlanned(key) && !r.isPlanned(key+"="+decl) {
				return Withhold("the rewrite needs a private field %s, and that name is not free", id.Name)
			}
			r.declares = append(r.declares, key, key+"="+decl)
		}
	}
	in := r.InFile(spec.Pos())
	at := in.File.Offset(spec.Fields.Closing)
	// The blank line keeps gofmt from realigning the fields above.
	text := "\n" + decl + "\n"
	if !in.startsLine(spec.Fields.Closing) && len(spec.Fields.List) > 0 {
		text = "\n" + text
	}
	in.fields = append(in.fields, edit.Edit{Start: at, End: at, New: text})
	return nil
}

// structOf returns the struct that a package-level type of r's package is declared as, or nil.
func (r *Rewriter) structOf(t *types.Named) *ast.StructType {
	if t.Obj().Parent() != r.Package.Types.Scope() {
		return nil
	}
	for c := range r.Package.Root.Preorder((*ast.TypeSpec)(nil)) {
		if spec := c.Node().(*ast.TypeSpec); r.Info.Defs[spec.Name] == t.Obj() {
			declared, _ := spec.Type.(*ast.StructType)
			return declared
		}
	}
	return nil
}

// isHiddenFromImporters checks that no other package can copy or compare the struct, alone or as part of another.
func (r *Rewriter) isHiddenFromImporters(t *types.Named) error {
	if r.Package.Name == "main" {
		return nil
	}
	scope, uses := r.Package.Types.Scope(), structUses{r.Info, t.Obj()}
	for _, name := range scope.Names() {
		if obj := scope.Lookup(name); obj.Exported() && uses.holds(obj.Type(), false) {
			return Withhold("importers can copy or compare a %s, and a new field would show", name)
		}
	}
	for _, name := range scope.Names() {
		if obj := scope.Lookup(name); obj.Exported() && uses.leadsTo(obj.Type(), map[types.Type]bool{}) {
			return Withhold("importers can reach a %s through %s, and a new field would show in reflect.DeepEqual or in print", t.Obj().Name(), name)
		}
	}
	return nil
}

// canGrow checks that no code in sight depends on which fields t has.
func (r *Rewriter) canGrow(t *types.Named) error {
	program := r.Package.Program
	pkgs := []*source.Package{r.Package}
	for _, meta := range program.Graph.Packages {
		isNear := meta.Module != nil && (meta.Module.Main || meta.Module.Path == r.Package.Module.Path)
		if !isNear || meta.ForTest != "" || !slices.Contains(meta.Imports, r.Package.Path()) {
			continue
		}
		pkg, err := program.Check(meta)
		if err != nil || pkg.Err != nil {
			return Withhold("package %s may use %s, and does not type-check", meta.Path(), t.Obj().Name())
		}
		pkgs = append(pkgs, pkg)
	}
	for _, pkg := range pkgs {
		uses := structUses{pkg.Info, t.Obj()}
		for c := range pkg.Root.Preorder() {
			if how := uses.dependence(c); how != "" {
				at := program.Fset.Position(c.Node().Pos())
				return Withhold("%s cannot get a field, because line %d of %s %s", t.Obj().Name(), at.Line, filepath.Base(at.Filename), how)
			}
		}
	}
	// Tests and files for other systems have no types here, so only their literals can be told.
	for _, file := range program.Siblings(r.Package.Dir) {
		if !slices.Contains(r.Package.Syntax, file) && query.Has(file.Syntax, func(n ast.Node) bool {
			literal, _ := n.(*ast.CompositeLit)
			return literal != nil && literal.Type != nil && types.ExprString(literal.Type) == t.Obj().Name() && isUnkeyed(literal)
		}) {
			return Withhold("%s cannot get a field, because a test or a file for another system lists its fields without names", t.Obj().Name())
		}
	}
	return nil
}

func isUnkeyed(literal *ast.CompositeLit) bool {
	return len(literal.Elts) > 0 && !query.Is[*ast.KeyValueExpr](literal.Elts[0])
}

// structUses reads how one package uses a struct, which may be another package's.
type structUses struct {
	info *types.Info
	name *types.TypeName
}

// is goes by name, since an importer has its own copy of the type.
func (u structUses) is(t types.Type) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && named.Obj().Name() == u.name.Name() && named.Obj().Pkg() != nil && named.Obj().Pkg().Path() == u.name.Pkg().Path()
}

// holds reports whether a value of t contains the struct. If deep is set, it also looks behind pointers, slices and maps.
func (u structUses) holds(t types.Type, deep bool) bool {
	seen := map[types.Type]bool{}
	var visit func(types.Type) bool
	visit = func(t types.Type) bool {
		if t == nil || seen[t] {
			return false
		}
		seen[t] = true
		switch inner := t.Underlying().(type) {
		case *types.Struct:
			return u.is(t) || slices.ContainsFunc(slices.Collect(inner.Fields()), func(f *types.Var) bool { return visit(f.Type()) })
		case *types.Tuple:
			return slices.ContainsFunc(slices.Collect(inner.Variables()), func(v *types.Var) bool { return visit(v.Type()) })
		case *types.Array:
			return visit(inner.Elem())
		case interface{ Elem() types.Type }:
			return deep && visit(inner.Elem())
		}
		return false
	}
	return visit(t)
}

// leadsTo reports whether another package that has a value of t may get at the struct: by reflection, or from a function or a method.
func (u structUses) leadsTo(t types.Type, seen map[types.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	if u.is(t) || u.mayBeBehind(t) {
		return true
	}
	var parts []types.Type
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() == u.name.Pkg() {
		for method := range named.Origin().Methods() {
			if method.Exported() {
				parts = append(parts, method.Type())
			}
		}
	}
	switch inner := t.Underlying().(type) {
	case *types.Struct:
		for field := range inner.Fields() {
			parts = append(parts, field.Type())
		}
	case *types.Signature:
		for result := range inner.Results().Variables() {
			parts = append(parts, result.Type())
		}
	case *types.Map:
		parts = append(parts, inner.Key(), inner.Elem())
	case interface{ Elem() types.Type }:
		parts = append(parts, inner.Elem())
	}
	return slices.ContainsFunc(parts, func(part types.Type) bool { return u.leadsTo(part, seen) })
}

// mayBeBehind reports whether t is an interface with methods that a pointer to the struct has, or a list or a map of such.
// An empty interface is left out, since nearly all that it holds is data.
func (u structUses) mayBeBehind(t types.Type) bool {
	if list, ok := t.Underlying().(interface{ Elem() types.Type }); ok {
		t = list.Elem()
	}
	methods, ok := t.Underlying().(*types.Interface)
	return ok && methods.NumMethods() > 0 && types.Implements(types.NewPointer(u.name.Type()), methods)
}

// dependence says how a node depends on the struct's fields, or returns "".
func (u structUses) dependence(c query.Cursor) string {
	switch n := c.Node().(type) {
	case *ast.TypeSpec:
		if !n.Assign.IsValid() && u.is(u.info.TypeOf(n.Type)) {
			return "declares another type with its fields"
		}
	case *ast.Ident:
		for argument := range u.info.Instances[n].TypeArgs.Types() {
			if u.holds(argument, false) {
				return "gives it to generic code, which may copy or compare it"
			}
		}
	case *ast.MapType:
		if u.holds(u.info.TypeOf(n.Key), false) {
			return "makes it a map's key"
		}
	case *ast.FuncDecl:
		if n.Recv != nil && u.holds(u.info.TypeOf(n.Recv.List[0].Type), false) {
			return "copies it into a receiver"
		}
	case *ast.RangeStmt:
		if n.Value != nil && u.holds(u.info.TypeOf(n.Value), false) {
			return "copies it"
		}
	case *ast.BinaryExpr:
		if u.holds(u.info.TypeOf(n.X), false) {
			return "compares it"
		}
	case *ast.CompositeLit:
		if u.is(pointee(u.info.TypeOf(n))) && isUnkeyed(n) {
			return "lists its fields without names"
		}
		return "" // a new value is no copy
	case *ast.CallExpr:
		if how := u.inCall(n); how != "" {
			return how
		}
	}
	if e, ok := c.Node().(ast.Expr); ok && u.info.Types[e].IsValue() && u.holds(u.info.TypeOf(e), false) && !usesInPlace(c) {
		return "copies it"
	}
	return ""
}

func pointee(t types.Type) types.Type {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		return p.Elem()
	}
	return t
}

// usesInPlace reports whether an expression only leads to a part of its value, or to its address, or is overwritten.
func usesInPlace(c query.Cursor) bool {
	switch c.ParentEdgeKind() {
	case edge.SelectorExpr_X, edge.IndexExpr_X, edge.SliceExpr_X, edge.ParenExpr_X, edge.AssignStmt_Lhs:
		return true
	case edge.UnaryExpr_X:
		return c.Parent().Node().(*ast.UnaryExpr).Op == token.AND
	}
	return false
}

// inCall is dependence for a conversion, and for a call that reads private fields by reflection.
func (u structUses) inCall(call *ast.CallExpr) string {
	if to := u.info.Types[call.Fun]; to.IsType() && len(call.Args) == 1 {
		from := u.info.Types[call.Args[0]]
		if !from.IsNil() && !types.IsInterface(to.Type) && u.is(pointee(to.Type)) != u.is(pointee(from.Type)) {
			return "converts it"
		}
		return ""
	}
	callee := typeutil.Callee(u.info, call)
	if callee == nil || callee.Pkg() == nil || !slices.Contains([]string{"reflect", "unsafe", "fmt", "log", "encoding/binary"}, callee.Pkg().Path()) {
		return u.passedAsAny(call)
	}
	prints := callee.Pkg().Path() == "fmt" || callee.Pkg().Path() == "log"
	for _, arg := range call.Args {
		t := u.info.TypeOf(arg)
		if prints && slices.ContainsFunc([]string{"String", "Error", "Format"}, func(method string) bool { return types.NewMethodSet(t).Lookup(nil, method) != nil }) {
			continue
		}
		if u.holds(t, true) || (callee.Name() == "DeepEqual" && u.mayBeBehind(t)) {
			return "hands it to package " + callee.Pkg().Name() + ", which sees private fields"
		}
	}
	return ""
}

// passedAsAny is dependence for a call that takes any value, and so may print or compare it in its turn.
func (u structUses) passedAsAny(call *ast.CallExpr) string {
	signature, ok := u.info.TypeOf(call.Fun).Underlying().(*types.Signature)
	if !ok || signature.Params().Len() == 0 {
		return ""
	}
	last := signature.Params().Len() - 1
	for i, arg := range call.Args {
		t := signature.Params().At(min(i, last)).Type()
		if list, ok := t.(*types.Slice); ok && signature.Variadic() && i >= last {
			t = list.Elem()
		}
		if methods, ok := t.Underlying().(*types.Interface); ok && methods.Empty() && u.holds(u.info.TypeOf(arg), true) {
			return "passes it as an any, which may be printed or compared"
		}
	}
	return ""
}
