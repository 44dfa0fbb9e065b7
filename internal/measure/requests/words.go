package requests

import (
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"strconv"
	"strings"

	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/traffic"
)

// pathWords returns the words that may name a route for which no router has a pattern: the parts of the paths in the
// service's own source, and the strings that it compares with. Any other part of a path may be a client's data.
func pathWords(packages []*gotool.Package, files gotool.Files) map[string]bool {
	words := map[string]bool{}
	for _, p := range packages {
		if isOwn := p.Name == "main" || (p.Module != nil && p.Module.Main); !isOwn {
			continue
		}
		for _, path := range p.Files(p.GoFiles, p.CgoFiles) {
			if content, err := files.Read(path); err == nil { // otherwise the build will fail, and say why
				addPathWords(words, content)
			}
		}
	}
	return words
}

var (
	// pathLiteral matches a path, a pattern or a regular expression for one, but no sentence.
	pathLiteral = regexp.MustCompile(`^([A-Z]+ +)?\S*/\S*$`)
	pathWord    = regexp.MustCompile(`[\pL\pN_.~-]+`)
)

func addPathWords(words map[string]bool, source []byte) {
	file, _ := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution) // what it could parse will do
	if file == nil {
		return
	}
	add := func(isCompared bool, nodes ...ast.Expr) {
		for _, n := range nodes {
			literal, ok := n.(*ast.BasicLit)
			if !ok || literal.Kind != token.STRING {
				continue
			}
			text, _ := strconv.Unquote(literal.Value) // the parser has checked it
			if !pathLiteral.MatchString(text) && (!isCompared || strings.Contains(text, " ")) {
				continue
			}
			for _, word := range pathWord.FindAllString(text, -1) {
				if !traffic.IsID(word) {
					words[word] = true
				}
			}
		}
	}
	for n := range ast.Preorder(file) {
		switch n := n.(type) {
		case *ast.BasicLit:
			add(false, n)
		case *ast.CaseClause:
			add(true, n.List...)
		case *ast.BinaryExpr:
			if n.Op == token.EQL || n.Op == token.NEQ {
				add(true, n.X, n.Y)
			}
		case *ast.KeyValueExpr:
			// A table of handlers has functions for values, and a table of data has literals.
			switch n.Value.(type) {
			case *ast.Ident, *ast.SelectorExpr, *ast.FuncLit:
				add(true, n.Key)
			}
		}
	}
}
