package change

import (
	"go/ast"
	"strings"

	"golang.org/x/tools/go/ast/astutil"
)

// Condition says in words what has to hold for a site to run, as far as the innermost branch around
// it tells. It is "" for a site that is in none.
func (s Site) Condition() string {
	quote := func(n ast.Node) string { return "`" + strings.Join(strings.Fields(s.File.Text(n)), " ") + "`" }
	path, _ := astutil.PathEnclosingInterval(s.File.Syntax, s.Pos, s.Pos)
	for _, n := range path {
		switch n := n.(type) {
		case *ast.IfStmt:
			if n.Body.Lbrace < s.Pos && s.Pos <= n.Body.Rbrace {
				return quote(n.Cond) + " is true"
			}
			if s.Pos > n.Body.Rbrace {
				return quote(n.Cond) + " is false"
			}
		case *ast.CaseClause:
			if s.Pos > n.Colon && len(n.List) == 0 {
				return "no case of the switch applies"
			}
			if s.Pos > n.Colon {
				return "the case " + quote(n.List[0]) + " applies"
			}
		case *ast.FuncLit, *ast.FuncDecl:
			return ""
		}
	}
	return ""
}
