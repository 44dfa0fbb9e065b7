package sample

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// namer spells types, functions and variables as a test file of one package can, and collects that file's imports.
type namer struct {
	home     *source.Package
	taken    map[string]bool   // the names that the package and the file declare
	imports  map[string]string // names by path
	declared map[string]map[string]ast.Node
}

// newNamer returns a namer for a file of a package, which takes the place of any that is there.
func newNamer(home *source.Package, file string) *namer {
	n := &namer{home: home, taken: map[string]bool{}, imports: map[string]string{}, declared: map[string]map[string]ast.Node{}}
	for _, sibling := range home.Program.Siblings(home.Dir) {
		for name := range declarations(sibling) {
			n.taken[name] = n.taken[name] || sibling.Path != file
		}
	}
	return n
}

// declarations returns what a file declares in its package's scope.
func declarations(file *source.File) map[string]ast.Node {
	all := map[string]ast.Node{}
	for _, decl := range file.Syntax.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok && fn.Recv == nil {
			all[fn.Name.Name] = fn
		} else if general, ok := decl.(*ast.GenDecl); ok {
			for _, spec := range general.Specs {
				if t, ok := spec.(*ast.TypeSpec); ok {
					all[t.Name.Name] = t
				} else if v, ok := spec.(*ast.ValueSpec); ok {
					for _, name := range v.Names {
						all[name.Name] = v
					}
				}
			}
		}
	}
	return all
}

// qualifier returns what goes before a name of a package, and imports the package.
func (n *namer) qualifier(importPath, name string) string {
	if importPath == n.home.Path() {
		return ""
	}
	if n.imports[importPath] == "" {
		n.imports[importPath] = unique(name, n.taken)
	}
	return n.imports[importPath] + "."
}

func (n *namer) typeString(t types.Type) string {
	return types.TypeString(t, func(p *types.Package) string { return strings.TrimSuffix(n.qualifier(p.Path(), p.Name()), ".") })
}

// mayImport reports whether a test file of the home package may import another.
func (n *namer) mayImport(p *gotool.Package) bool {
	if i := strings.LastIndex("/"+p.Path()+"/", "/internal/"); i == 0 || (i > 0 && !strings.HasPrefix(n.home.Path()+"/", p.Path()[:i])) {
		return false
	}
	return p.Name != "main" && !strings.HasPrefix(p.Path(), "vendor/") && !n.home.Program.Graph.Imports([]string{p.Path()}, n.home.Path())
}

// lookUp returns the declaration of a name in a package, or nil if the file cannot refer to it.
func (n *namer) lookUp(importPath, name string) ast.Node {
	p := n.home.Program.Graph.Package(importPath)
	isHome := importPath == n.home.Path()
	if p == nil || (!isHome && (!token.IsExported(name) || !n.mayImport(p))) {
		return nil
	}
	if n.declared[importPath] == nil {
		n.declared[importPath] = map[string]ast.Node{}
		paths := p.Files(p.GoFiles, p.CgoFiles)
		if isHome {
			paths = append(paths, p.Files(p.TestGoFiles)...)
		}
		for _, path := range paths {
			if file, err := n.home.Program.Parse(path); err == nil {
				maps.Copy(n.declared[importPath], declarations(file))
			}
		}
	}
	return n.declared[importPath][name]
}

func (n *namer) spell(importPath, name string) string {
	return n.qualifier(importPath, n.home.Program.Graph.Package(importPath).Name) + name
}

var qualifiedName = regexp.MustCompile(`([\pL\d_./~-]+)\.([\pL\d_·]+)`)

// spellType turns one of replay's names of a type into Go, and reports whether the file can name that type.
func (n *namer) spellType(name string) (string, bool) {
	// In such a type, reflect gives packages without their paths.
	if strings.Contains(name, "{ ") || (strings.Contains(name, "(") && strings.Contains(name, ".")) {
		return "", false
	}
	for _, m := range qualifiedName.FindAllStringSubmatch(name, -1) {
		if _, isType := n.lookUp(m[1], m[2]).(*ast.TypeSpec); !isType {
			return "", false
		}
	}
	return qualifiedName.ReplaceAllStringFunc(strings.ReplaceAll(name, "interface {}", "any"), func(qualified string) string {
		m := qualifiedName.FindStringSubmatch(qualified)
		return n.spell(m[1], m[2])
	}), true
}

// spellFunc is spellType for the symbol of a function.
func (n *namer) spellFunc(symbol string) (string, bool) {
	importPath, name := stack.Split(symbol)
	if fn, ok := n.lookUp(importPath, name).(*ast.FuncDecl); !ok || fn.Type.TypeParams != nil {
		return "", false
	}
	return n.spell(importPath, name), true
}

// spellVariable spells one of the variables that the recorder was given.
func (n *namer) spellVariable(name string) string {
	if m := qualifiedName.FindStringSubmatch(name); m != nil {
		return n.spell(m[1], m[2])
	}
	return name
}

// linkers returns some functions that the file can name, and that make the linker keep a type that it cannot.
func (n *namer) linkers(typeName string) (spelled []string) {
	const most = 3
	if n.home.Name == "main" {
		return []string{"main"}
	}
	for _, m := range qualifiedName.FindAllStringSubmatch(typeName, -1) {
		meta := n.home.Program.Graph.Package(m[1])
		if meta == nil || !n.mayImport(meta) {
			continue
		}
		pkg, err := n.home.Program.Check(meta)
		if err != nil || pkg.Types.Scope().Lookup(m[2]) == nil {
			continue
		}
		var makers, others []string
		for _, user := range usesIn(pkg).reversed().from(pkg.Types.Scope().Lookup(m[2])) {
			fn, ok := user.(*types.Func)
			if !ok || !fn.Exported() || fn.Parent() != pkg.Types.Scope() || fn.Signature().TypeParams().Len() > 0 {
				continue
			}
			if strings.HasPrefix(fn.Name(), "New") {
				makers = append(makers, fn.Name())
			} else {
				others = append(others, fn.Name())
			}
		}
		names := append(makers, others...)
		for _, name := range names[:min(len(names), most)] {
			spelled = append(spelled, n.spell(m[1], name))
		}
	}
	return spelled
}

// importLines returns the file's imports, with those of the standard library in a group of their own.
func (n *namer) importLines() string {
	var standard, others string
	for _, importPath := range slices.Sorted(maps.Keys(n.imports)) {
		line := strconv.Quote(importPath) + "\n"
		if name := n.imports[importPath]; name != path.Base(importPath) {
			line = name + " " + line
		}
		if p := n.home.Program.Graph.Package(importPath); importPath == "testing" || importPath == "reflect" || (p != nil && p.Standard) {
			standard += line
		} else {
			others += line
		}
	}
	return standard + "\n" + others
}
