package source

import (
	"bytes"
	"cmp"
	"go/ast"
	"go/build"
	"go/token"
	"go/types"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
)

// This file says what could differ in a build for another system, or with other tags. A rewrite has to be right there too.

// IsAlwaysBuilt reports whether neither a file's name nor a constraint limits it to some builds.
func (f *File) IsAlwaysBuilt() bool {
	nowhere := build.Context{GOOS: "none", GOARCH: "none", OpenFile: func(string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader("package p")), nil
	}}
	anyName, _ := nowhere.MatchFile("", filepath.Base(f.Path))
	header := f.Content[:f.Offset(f.Syntax.Package)]
	return anyName && !bytes.Contains(header, []byte("go:build")) && !bytes.Contains(header, []byte("+build"))
}

// AlwaysDeclares reports whether one of the package's own objects is declared in every build.
func (pkg *Package) AlwaysDeclares(obj types.Object) bool {
	return slices.ContainsFunc(pkg.Syntax, func(f *File) bool { return f.Token == pkg.Program.Fset.File(obj.Pos()) && f.IsAlwaysBuilt() })
}

// LinkerCanSet reports whether -ldflags=-X can replace the value that a package variable is declared with.
func (pkg *Package) LinkerCanSet(v *types.Var, value ast.Expr) bool {
	return types.Identical(v.Type(), types.Typ[types.String]) && pkg.Info.Types[value].Value != nil
}

// systemPackages are those of the standard library whose constants describe the system, as os.PathSeparator does.
var systemPackages = []string{"os", "path/filepath", "runtime", "syscall"}

// wordConstants are those of other standard packages that depend on the size of an int.
var wordConstants = []string{"math.MaxInt", "math.MinInt", "math.MaxUint", "math/bits.UintSize", "strconv.IntSize"}

// VaryingConstant returns the name by which a constant in some code may get another value in another build.
// The length of any array in the code counts as a constant. It returns nil if there is none.
func (pkg *Package) VaryingConstant(code ast.Node) types.Object {
	for n := range ast.Preorder(code) {
		if obj := pkg.varyingAt(n); obj != nil {
			return obj
		}
	}
	return nil
}

// varyingAt is VaryingConstant for one node.
func (pkg *Package) varyingAt(n ast.Node) types.Object {
	e, ok := n.(ast.Expr)
	if !ok {
		return nil
	}
	if pkg.Info.Types[e].Value == nil && !isConstant(pkg.Info.Uses[identOf(n)]) {
		return pkg.varyingLength(e)
	}
	switch n := n.(type) {
	case *ast.Ident:
		if constant := pkg.Info.Uses[n]; pkg.VariesByBuild(constant) {
			return constant
		}
	case *ast.UnaryExpr:
		// ^uint(0) has as many bits as a word.
		if t, ok := pkg.Info.TypeOf(n).Underlying().(*types.Basic); ok && n.Op == token.XOR && (t.Kind() == types.Uint || t.Kind() == types.Uintptr) {
			return types.Universe.Lookup(t.Name())
		}
	case *ast.CallExpr:
		// This finds unsafe.Sizeof and its like.
		for part := range ast.Preorder(n) {
			if obj := pkg.Info.Uses[identOf(part)]; obj != nil && obj.Pkg() == types.Unsafe {
				return obj
			}
		}
	}
	return nil
}

func identOf(n ast.Node) *ast.Ident {
	id, _ := n.(*ast.Ident)
	return id
}

func isConstant(obj types.Object) bool {
	_, ok := obj.(*types.Const)
	return ok
}

// VariesByBuild reports whether another build may give a constant another value, or a function outside the standard
// library another body.
func (pkg *Package) VariesByBuild(obj types.Object) bool {
	varies, known := pkg.varying[obj]
	if !known {
		varies = pkg.findVariation(obj)
		pkg.varying[obj] = varies
	}
	return varies
}

// BodyVariesFor reports whether the code at a position may, in another build, call another body under the name of one of the package's functions.
func (pkg *Package) BodyVariesFor(fn types.Object, at token.Pos) bool {
	return fn != nil && fn.Pkg() == pkg.Types && pkg.isRedeclared(fn, at)
}

func (pkg *Package) findVariation(obj types.Object) bool {
	if obj == nil || obj.Pkg() == nil {
		return false
	}
	home := pkg
	if path := obj.Pkg().Path(); obj.Pkg() != pkg.Types {
		meta := pkg.Program.Graph.Package(cmp.Or(pkg.ImportMap[path], path))
		if meta == nil {
			return true
		}
		if meta.Standard {
			return isConstant(obj) && (slices.Contains(systemPackages, path) || slices.Contains(wordConstants, path+"."+obj.Name()))
		}
		var err error
		if home, err = pkg.Program.Check(meta); err != nil || home.Types == nil {
			return true
		}
	}
	if home.declaredElsewhere()[obj.Name()] {
		return true
	}
	if !isConstant(obj) {
		return false
	}
	if home != pkg {
		return home.VariesByBuild(home.Types.Scope().Lookup(obj.Name()))
	}
	return slices.ContainsFunc(pkg.valuesOf(obj), func(value ast.Expr) bool { return pkg.VaryingConstant(value) != nil })
}

// valuesOf returns the expressions on a constant's line, or on the line above that it repeats.
func (pkg *Package) valuesOf(constant types.Object) []ast.Expr {
	name, ok := pkg.Root.FindByPos(constant.Pos(), constant.Pos()+1)
	if !ok || name.ParentEdgeKind() != edge.ValueSpec_Names {
		return nil
	}
	for spec := name.Parent(); ok; spec, ok = spec.PrevSibling() {
		if line, isSpec := spec.Node().(*ast.ValueSpec); isSpec && len(line.Values) > 0 {
			return line.Values
		}
	}
	return nil
}

// declaredElsewhere returns the names that the package's files for other builds declare, those of methods too.
func (pkg *Package) declaredElsewhere() map[string]bool {
	if pkg.elsewhere != nil {
		return pkg.elsewhere
	}
	pkg.elsewhere = map[string]bool{}
	for _, file := range pkg.Program.Siblings(pkg.Dir) {
		if slices.Contains(pkg.Syntax, file) || strings.HasSuffix(file.Path, "_test.go") || file.Syntax.Name.Name != pkg.Name {
			continue
		}
		ast.Inspect(file.Syntax, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.FuncDecl:
				pkg.elsewhere[n.Name.Name] = true
				return false
			case *ast.TypeSpec:
				pkg.elsewhere[n.Name.Name] = true
				return false
			case *ast.ValueSpec:
				for _, name := range n.Names {
					pkg.elsewhere[name.Name] = true
				}
				return false
			}
			return true
		})
	}
	return pkg.elsewhere
}
