package workload

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/toolchain/gotool"
)

// shape is what a benchmark's source suggests may be wrong with it. Only a measurement says that it is.
type shape struct {
	file string
	// The lines on which each is, or 0.
	start  int
	count  int  // b.N is an argument of a call
	looped bool // and that call is in the loop over b.N
	index  int  // the loop's index is
	setup  int  // a call comes before the loop, with the timer running
}

// shapeOf looks at the function that declares a benchmark, with the sub-benchmarks that may be this one.
func shapeOf(p *gotool.Package, benchmark string) shape {
	name, _, _ := strings.Cut(benchmark, "/")
	fset := token.NewFileSet()
	for _, path := range p.Files(p.TestGoFiles, p.XTestGoFiles) {
		file, err := parser.ParseFile(fset, path, nil, parser.SkipObjectResolution)
		if err != nil {
			continue
		}
		for _, decl := range file.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && fn.Name.Name == name && fn.Recv == nil && fn.Body != nil {
				s := &shapeVisitor{fset: fset, benchmark: benchmark, shape: shape{file: path, start: fset.Position(fn.Pos()).Line}}
				ast.Inspect(fn, s.visit)
				return s.shape
			}
		}
	}
	return shape{}
}

// RunsAnother reports whether n starts a sub-benchmark whose name shows that it is no part of the named one.
func RunsAnother(n ast.Node, benchmark string) bool {
	call, ok := n.(*ast.CallExpr)
	if !ok || len(call.Args) != 2 || !strings.HasSuffix(types.ExprString(call.Fun), ".Run") {
		return false
	}
	if body, ok := call.Args[1].(*ast.FuncLit); !ok || body.Type.Params.NumFields() != 1 || !strings.HasSuffix(types.ExprString(body.Type.Params.List[0].Type), ".B") {
		return false
	}
	literal, ok := call.Args[0].(*ast.BasicLit)
	if !ok || strings.Contains(literal.Value, `\`) { // the testing package has its own spelling for such names
		return false
	}
	part := "/" + strings.ReplaceAll(strings.Trim(literal.Value, "\"`"), " ", "_")
	return !strings.Contains(benchmark+"/", part+"/") && !strings.Contains(benchmark, part+"#")
}

type shapeVisitor struct {
	shape
	fset      *token.FileSet
	benchmark string
	b         string // the *testing.B of the function at hand
}

func (s *shapeVisitor) visit(n ast.Node) bool {
	var signature *ast.FuncType
	var body *ast.BlockStmt
	switch n := n.(type) {
	case *ast.FuncDecl:
		signature, body = n.Type, n.Body
	case *ast.FuncLit:
		signature, body = n.Type, n.Body
	default:
		return !RunsAnother(n, s.benchmark)
	}
	if params := signature.Params.List; len(params) == 1 && len(params[0].Names) == 1 && strings.HasSuffix(types.ExprString(params[0].Type), ".B") {
		s.b = params[0].Names[0].Name
		s.body(body)
	}
	return true
}

func (s *shapeVisitor) body(body *ast.BlockStmt) {
	setup, stopped := 0, false
	for _, stmt := range body.List {
		index, counted := s.loop(stmt)
		if line := s.argument(stmt, s.b+".N"); line > 0 && (counted || s.count == 0) {
			s.count, s.looped = line, counted
		}
		switch text := s.called(stmt); {
		case counted:
			s.index, s.setup = max(s.index, s.argument(stmt, index)), max(s.setup, setup)
			return
		case text == s.b+".ResetTimer":
			setup = 0
		case text == s.b+".StopTimer", text == s.b+".StartTimer":
			stopped = text == s.b+".StopTimer"
		case text != "" && !strings.HasPrefix(text, s.b+".") && !stopped && setup == 0:
			setup = s.fset.Position(stmt.Pos()).Line
		}
	}
}

// loop reports whether a statement repeats b.N times, and names its index.
func (s *shapeVisitor) loop(stmt ast.Stmt) (index string, counted bool) {
	switch loop := stmt.(type) {
	case *ast.ForStmt:
		if cond, ok := loop.Cond.(*ast.BinaryExpr); ok && types.ExprString(cond.Y) == s.b+".N" {
			return types.ExprString(cond.X), true
		}
	case *ast.RangeStmt:
		if loop.Key != nil {
			index = types.ExprString(loop.Key)
		}
		return index, types.ExprString(loop.X) == s.b+".N"
	}
	return "", false
}

// calls yields those of a statement that can do work. It leaves out closures, and what is deferred.
func (s *shapeVisitor) calls(stmt ast.Stmt, each func(*ast.CallExpr, string)) {
	ast.Inspect(stmt, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit, *ast.DeferStmt:
			return false
		case *ast.CallExpr:
			if name := types.ExprString(n.Fun); !slices.Contains([]string{"len", "cap", "min", "max", "new", "make", "int", "int64", "uint64", "float64"}, name) {
				each(n, name)
			}
		}
		return true
	})
}

func (s *shapeVisitor) called(stmt ast.Stmt) (first string) {
	s.calls(stmt, func(_ *ast.CallExpr, name string) {
		if first == "" {
			first = name
		}
	})
	return first
}

// argument returns the line of a call that is given a value, perhaps converted, or 0.
func (s *shapeVisitor) argument(stmt ast.Stmt, value string) (line int) {
	s.calls(stmt, func(call *ast.CallExpr, name string) {
		for _, arg := range call.Args {
			if inner, ok := arg.(*ast.CallExpr); ok && len(inner.Args) == 1 && strings.Contains(types.ExprString(inner.Fun), "int") {
				arg = inner.Args[0]
			}
			if types.ExprString(arg) == value && !strings.HasPrefix(name, s.b+".") && !strings.HasSuffix(strings.ToLower(name), "intn") && !strings.HasSuffix(name, ".Add") {
				line = s.fset.Position(call.Pos()).Line
			}
		}
	})
	return line
}
