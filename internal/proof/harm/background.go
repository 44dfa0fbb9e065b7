package harm

import (
	"go/ast"
	"go/token"
	"go/types"

	"whet.example/whet/internal/toolchain/source"
)

// A variable of plain data can still carry made-up inputs outside: a goroutine that an initializer
// has started may flush it to a file. Such a variable brings in that initialization, as one that
// holds code does.

// background is what the initialization of one package leads to, within its own module.
type background struct {
	starts    bool            // a goroutine or a timer
	variables map[string]bool // by path and name
}

// sharedWithBackground lists the packages whose initialization names v and starts a goroutine or a timer.
func (s *search) sharedWithBackground(v *types.Var) (paths []string) {
	home := s.program.Graph.Package(v.Pkg().Path())
	for _, p := range s.program.Graph.Packages {
		if p.ForTest != "" || p.Module == nil || home.Module == nil || p.Module.Path != home.Module.Path || len(p.CgoFiles) > 0 {
			continue
		}
		if !s.program.Graph.Imports([]string{s.root.ImportPath}, p.ImportPath) || !s.program.Graph.Imports([]string{p.ImportPath}, home.ImportPath) {
			continue
		}
		if b := s.backgroundOf(p.ImportPath); b.starts && b.variables[v.Pkg().Path()+"."+v.Name()] {
			paths = append(paths, p.ImportPath)
		}
	}
	return paths
}

func (s *search) backgroundOf(path string) *background {
	if b := s.backgrounds[path]; b != nil {
		return b
	}
	b := &background{variables: map[string]bool{}}
	s.backgrounds[path] = b
	pkg := s.load(path)
	if pkg == nil {
		return b
	}
	queue, seen := initializers(pkg, ""), map[string]bool{}
	for i := 0; i < len(queue); i++ {
		for n := range ast.Preorder(queue[i].node) {
			if _, ok := n.(*ast.GoStmt); ok {
				b.starts = true
			}
			id, ok := n.(*ast.Ident)
			if !ok {
				continue
			}
			switch obj := queue[i].pkg.Info.Uses[id].(type) {
			case *types.Var:
				if obj.Pkg() != nil && obj.Parent() == obj.Pkg().Scope() {
					b.variables[obj.Pkg().Path()+"."+obj.Name()] = true
				}
			case *types.Func:
				b.starts = b.starts || obj.FullName() == "time.AfterFunc"
				if seen[obj.FullName()] || !s.inModuleOf(pkg, obj) {
					continue
				}
				seen[obj.FullName()] = true
				if owner, decl := s.declaration(obj.Origin()); decl != nil {
					queue = append(queue, body{pkg: owner, node: decl.Decl})
				}
			}
		}
	}
	return b
}

func (s *search) inModuleOf(pkg *source.Package, fn *types.Func) bool {
	if fn.Pkg() == nil {
		return false
	}
	p := s.program.Graph.Package(fn.Pkg().Path())
	return p != nil && p.Module != nil && p.Module.Path == pkg.Module.Path && len(p.CgoFiles) == 0
}

// initializers lists a package's init functions and variable declarations, under one name.
func initializers(pkg *source.Package, name string) (bodies []body) {
	for _, file := range pkg.Syntax {
		for _, decl := range file.Syntax.Decls {
			fn, isFunc := decl.(*ast.FuncDecl)
			gen, isGen := decl.(*ast.GenDecl)
			if (isFunc && fn.Recv == nil && fn.Name.Name == "init") || (isGen && gen.Tok == token.VAR) {
				bodies = append(bodies, body{pkg, decl, name})
			}
		}
	}
	return bodies
}
