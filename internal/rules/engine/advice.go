package engine

import (
	"fmt"
	"go/ast"
	"strings"

	"whet.example/whet/internal/rules/query"
)

// Advice may have placeholders, which a finding fills from its site:
//
//	{call}      the site's call, with its arguments if they are short
//	{code}      the site's expression
//	{variable}  what its result is assigned to
//	{loop}      the innermost loop around it
//	{function}  the function that it is in
var generalWords = []string{"{call}", "the call", "{code}", "the value", "{variable}", "it", "{loop}", "the loop", "{function}", "the function"}

// General fills the placeholders of some advice with words that fit any code.
func General(advice string) string { return strings.NewReplacer(generalWords...).Replace(advice) }

// Particular fills the placeholders of some advice from a site, which is in f.
func (s *Site) Particular(advice string, f *query.Function) string {
	words := []string{"{function}", f.Decl.Name.Name}
	if f.Stored != nil {
		words[1] = f.Stored.Label
	}
	if len(s.Nodes) > 0 {
		node := s.Nodes[0]
		if call := firstCall(node); call != nil {
			words = append(words, "{call}", query.ShortExpr(call))
		}
		if e, ok := node.(ast.Expr); ok {
			words = append(words, "{code}", query.ShortExpr(e))
		}
		variable, loop := surroundings(f.Decl, node)
		if variable != nil {
			words = append(words, "{variable}", query.ShortExpr(variable))
		}
		if loop != nil {
			words = append(words, "{loop}", fmt.Sprint("the loop on line ", f.File.Line(loop.Pos())))
		}
	}
	// The earlier of two pairs with one placeholder wins.
	return strings.NewReplacer(append(words, generalWords...)...).Replace(advice)
}

func firstCall(node ast.Node) *ast.CallExpr {
	for n := range ast.Preorder(node) {
		if call, ok := n.(*ast.CallExpr); ok {
			return call
		}
	}
	return nil
}

// surroundings returns the target of the innermost assignment that is or holds a node, and the innermost such loop.
func surroundings(decl *ast.FuncDecl, node ast.Node) (variable ast.Expr, loop ast.Node) {
	for n := range ast.Preorder(decl) {
		if n.Pos() > node.Pos() || n.End() < node.End() {
			continue
		}
		switch n := n.(type) {
		case *ast.AssignStmt:
			variable = n.Lhs[0]
		case *ast.ValueSpec:
			variable = n.Names[0]
		case *ast.FuncLit:
			variable = nil
		case *ast.ForStmt, *ast.RangeStmt:
			loop = n
		}
	}
	return variable, loop
}
