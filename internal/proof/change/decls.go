package change

import (
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/toolchain/source"
)

// Decl is one declaration at package level. Those of two versions are matched by key, whatever their file.
type Decl struct {
	Key    string
	Object types.Object
	Node   ast.Node // a FuncDecl, ValueSpec or TypeSpec
	Info   *types.Info
	File   *source.File
	Line   int
	Func   *source.Func // nil unless it is a function

	// Uses has the keys of all that it names, and the import paths of their packages.
	Uses map[string]bool
	// Writes has the keys of the package variables and fields that are named on the left of its assignments.
	Writes map[string]bool
	// Calls has the keys of what it calls by name.
	Calls map[string]bool
	// Starts is set if it has a go statement, or starts a goroutine through a sync.WaitGroup or an errgroup.Group.
	Starts bool

	digest     *[sha256.Size]byte // see spelling
	statements []string           // see statementTexts
	stored     map[ast.Node]bool  // see storedBodies
}

// Key names an object alike in both versions, or is "" for a local one. It is path.Name, or
// path.Type.Name for a method. A field is path.#name and a method of an interface is path.*.Name,
// whatever their type. In Decls, the init functions of a file are path.init.file.go.1 and so on.
func Key(obj types.Object) string {
	if obj == nil || obj.Pkg() == nil {
		return ""
	}
	prefix := obj.Pkg().Path() + "."
	if v, ok := obj.(*types.Var); ok && v.IsField() {
		return prefix + "#" + obj.Name()
	}
	if fn, ok := obj.(*types.Func); ok {
		receiver := fn.Signature().Recv()
		if receiver == nil {
			return prefix + obj.Name()
		}
		if named := NamedOf(receiver.Type()); named != nil && !types.IsInterface(named) {
			return prefix + named.Obj().Name() + "." + obj.Name()
		}
		return prefix + "*." + obj.Name()
	}
	if obj.Parent() != obj.Pkg().Scope() {
		return ""
	}
	return prefix + obj.Name()
}

// IsInit reports whether it is an init function.
func (d *Decl) IsInit() bool {
	return d.Func != nil && d.Func.Decl.Recv == nil && d.Func.Decl.Name.Name == "init"
}

func (d *Decl) isMethod() bool { return d.Func != nil && d.Func.Decl.Recv != nil }

// is reports whether a declaration is of one kind, such as *types.Var. It may be nil.
func is[T types.Object](d *Decl) bool {
	if d == nil {
		return false
	}
	_, ok := d.Object.(T)
	return ok
}

// Load type-checks one version of a package, and adds its declarations to Decls. It returns nil if
// that version has no such package.
func (c *Change) Load(side int, path string) (*source.Package, error) {
	if pkg := c.loaded[side][path]; pkg != nil {
		return pkg, nil
	}
	meta := c.Programs[side].Graph.Package(path)
	if meta == nil || meta.Export == "" {
		return nil, nil
	}
	pkg, err := c.Programs[side].Check(meta)
	if err != nil {
		return nil, err
	}
	c.loaded[side][path] = pkg
	clear(c.beneath[side])
	for _, d := range declsOf(pkg) {
		c.Decls[side][d.Key] = d
		for used := range d.Uses {
			c.users[side][used] = append(c.users[side][used], d.Key)
		}
	}
	return pkg, nil
}

func declsOf(pkg *source.Package) []*Decl {
	var decls []*Decl
	for _, file := range pkg.Syntax {
		inits := 0
		for _, node := range file.Syntax.Decls {
			switch node := node.(type) {
			case *ast.FuncDecl:
				obj := pkg.Info.Defs[node.Name]
				if obj == nil || node.Body == nil || node.Name.Name == "_" {
					continue
				}
				d := newDecl(pkg, file, node, obj)
				if d.IsInit() {
					inits++
					d.Key = fmt.Sprint(d.Key, ".", filepath.Base(file.Path), ".", inits)
				}
				decls = append(decls, d)
			case *ast.GenDecl:
				for _, spec := range node.Specs {
					for _, name := range declaredBy(spec) {
						if obj := pkg.Info.Defs[name]; Key(obj) != "" {
							decls = append(decls, newDecl(pkg, file, spec, obj))
						}
					}
				}
			}
		}
	}
	return decls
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

func newDecl(pkg *source.Package, file *source.File, node ast.Node, obj types.Object) *Decl {
	d := &Decl{
		Key: Key(obj), Object: obj, Node: node, Info: pkg.Info, File: file, Line: file.Line(node.Pos()), Func: pkg.Func(obj),
		Uses: map[string]bool{}, Writes: map[string]bool{}, Calls: map[string]bool{},
	}
	for n := range ast.Preorder(node) {
		switch n := n.(type) {
		case *ast.Ident:
			used := pkg.Info.Uses[n]
			if key := Key(used); key != "" {
				d.Uses[key], d.Uses[used.Pkg().Path()] = true, true
			}
		case *ast.AssignStmt:
			d.addWrites(n.Lhs...)
		case *ast.IncDecStmt:
			d.addWrites(n.X)
		case *ast.CallExpr:
			if key := Key(typeutil.Callee(pkg.Info, n)); key != "" {
				d.Calls[key] = true
				d.Starts = d.Starts || strings.HasSuffix(key, "Group.Go") || strings.HasSuffix(key, "Group.TryGo")
			}
		case *ast.GoStmt:
			d.Starts = true
		}
	}
	return d
}

func (d *Decl) addWrites(targets ...ast.Expr) {
	for _, target := range targets {
		for n := range ast.Preorder(target) {
			if id, ok := n.(*ast.Ident); ok && Key(d.Info.Uses[id]) != "" {
				d.Writes[Key(d.Info.Uses[id])] = true
			}
		}
	}
}

// spelling is a digest of what the declaration says. That of a constant is of its value and type.
func (d *Decl) spelling() [sha256.Size]byte {
	if d.digest == nil {
		var text string
		if constant, ok := d.Object.(*types.Const); ok {
			text = constant.Val().ExactString() + " " + typeText(constant.Type())
		} else {
			text = spellWhole(d.Info, d.Node, nil)
		}
		d.digest = new(sha256.Sum256([]byte(text)))
	}
	return *d.digest
}

// hasStatements reports whether it is a function, or the first variable of a declaration that has
// a function literal.
func (d *Decl) hasStatements() bool {
	spec, ok := d.Node.(*ast.ValueSpec)
	if !ok {
		return d.Func != nil
	}
	first := slices.IndexFunc(spec.Names, func(id *ast.Ident) bool { return !isBlank(id) })
	if d.Object.Name() != spec.Names[first].Name {
		return false
	}
	for n := range ast.Preorder(spec) {
		if isNode[*ast.FuncLit](n) {
			return true
		}
	}
	return false
}

// Edited reports whether a declaration is new, or its own code differs. Layout, comments and
// local names do not count, and the value of a constant does.
func (c *Change) Edited(key string) bool {
	before, now := c.Decls[Old][key], c.Decls[New][key]
	if now == nil {
		return false
	}
	if before == nil {
		return c.isCompared(now)
	}
	return before.spelling() != now.spelling()
}

// isCompared reports whether the old version of a declaration's package is in Decls, if there is one.
func (c *Change) isCompared(d *Decl) bool {
	path := d.Object.Pkg().Path()
	before := c.Programs[Old].Graph.Package(path)
	return before == nil || before.Export == "" || c.loaded[Old][path] != nil
}

// Moved reports whether a variable, constant, type or field differs, or a package is of another version.
func (c *Change) Moved(key string) bool { return c.moved[key] }

// Users lists, sorted, the declarations of one version that name a key.
func (c *Change) Users(side int, key string) []string {
	slices.Sort(c.users[side][key])
	return slices.Clip(c.users[side][key])
}

// Callers lists, sorted, the other declarations of the new version that name one. For a method that
// includes those that name a method of that name in an interface of its package, and if it has
// changed, those that hand its receiver to code that may look for it. For an init function it lists
// those that name what it sets.
func (c *Change) Callers(key string) []string {
	keys := slices.Clone(c.users[New][key])
	switch callee := c.Decls[New][key]; {
	case callee == nil:
	case callee.IsInit():
		for written := range callee.Writes {
			keys = append(keys, c.users[New][written]...)
		}
	case callee.isMethod():
		keys = append(keys, c.users[New][interfaceKey(callee.Object)]...)
		keys = append(keys, c.findersOf(callee)...)
	}
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(other string) bool { return other == key })
}

// interfaceKey is the key of the methods with this one's name in the interfaces of its package.
func interfaceKey(method types.Object) string { return method.Pkg().Path() + ".*." + method.Name() }

// Beneath lists a declaration and all those that it leads to in one version, the nearest first.
// The caller must not modify the list.
func (c *Change) Beneath(side int, key string) []string {
	if keys, ok := c.beneath[side][key]; ok {
		return keys
	}
	keys, seen := []string{key}, map[string]bool{key: true}
	for i := 0; i < len(keys) && c.Decls[side][key] != nil; i++ {
		known := len(keys)
		for used := range c.Decls[side][keys[i]].Uses {
			if !seen[used] && c.Decls[side][used] != nil {
				keys, seen[used] = append(keys, used), true
			}
		}
		slices.Sort(keys[known:])
	}
	c.beneath[side][key] = slices.Clip(keys)
	return c.beneath[side][key]
}

// Exported reports whether code that whet cannot see may use a declaration.
func Exported(obj types.Object) bool {
	fn, isFunc := obj.(*types.Func)
	isMethod := isFunc && fn.Signature().Recv() != nil
	return obj.Exported() && (obj.Pkg().Name() != "main" || isMethod)
}

// Confined reports whether only the module's own code can name an exported declaration.
func Confined(obj types.Object) bool {
	if fn, ok := obj.(*types.Func); ok && fn.Signature().Recv() != nil {
		if named := NamedOf(fn.Signature().Recv().Type()); named != nil && !named.Obj().Exported() {
			return true
		}
	}
	return obj.Pkg().Name() == "main" || strings.Contains(obj.Pkg().Path()+"/", "/internal/")
}
