package workload

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"go/version"
	"strings"

	"whet.example/whet/internal/toolchain/gotool"
)

// Starter writes a benchmark file that compiles, for the package's most promising function.
func Starter(p *gotool.Package) string {
	name, setup, call := "Work", "", "// Call the code that you want to make faster."
	if fn := busiest(p); fn != nil {
		var args []string
		for _, field := range fn.Type.Params.List {
			kind := types.ExprString(field.Type)
			spread := ""
			if element, ok := strings.CutPrefix(kind, "..."); ok {
				kind, spread = "[]"+element, "..."
			}
			for _, param := range field.Names {
				arg := param.Name
				if arg == "b" || arg == "i" || arg == "_" || arg == "testing" || arg == fn.Name.Name {
					arg = fmt.Sprintf("arg%d", len(args)+1)
				}
				setup += fmt.Sprintf("\tvar %s %s\n", arg, kind)
				args = append(args, arg+spread)
			}
		}
		letters := []rune(fn.Name.Name)
		name = strings.ToUpper(string(letters[0])) + string(letters[1:])
		call = fmt.Sprintf("%s(%s)", fn.Name.Name, strings.Join(args, ", "))
	}
	loop := "b.ResetTimer()\n\tfor i := 0; i < b.N; i++"
	if p.Module != nil && version.Compare("go"+p.Module.GoVersion, "go1.24") >= 0 {
		loop = "for b.Loop()"
	}
	return fmt.Sprintf(`package %s

import "testing"

func Benchmark%s(b *testing.B) {
	// Set up input like the real thing here. This part is not measured.
%s	%s {
		%s
	}
}
`, p.Name, name, setup, loop, call)
}

// busiest picks the longest function that can be called without an import, exported if possible.
func busiest(p *gotool.Package) *ast.FuncDecl {
	var best *ast.FuncDecl
	bestScore := 0
	for _, path := range p.Files(p.GoFiles) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			continue
		}
		for _, decl := range file.Decls {
			fn, ok := decl.(*ast.FuncDecl)
			if !ok || !callable(fn) {
				continue
			}
			score := int(fn.End() - fn.Pos())
			if fn.Name.IsExported() {
				score += 1 << 20
			}
			if score > bestScore {
				best, bestScore = fn, score
			}
		}
	}
	return best
}

func callable(fn *ast.FuncDecl) bool {
	if name := fn.Name.Name; fn.Recv != nil || fn.Type.TypeParams != nil || name == "main" || name == "init" || name == "_" || name == "b" || name == "i" {
		return false
	}
	for _, field := range fn.Type.Params.List {
		if len(field.Names) == 0 || strings.Contains(strings.TrimPrefix(types.ExprString(field.Type), "..."), ".") {
			return false
		}
	}
	return true
}
